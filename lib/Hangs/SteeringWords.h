//===- SteeringWords.h - Shared memory words that a run depends on --------===//

#ifndef KOPT_LIB_HANGS_STEERINGWORDS_H
#define KOPT_LIB_HANGS_STEERINGWORDS_H

#include "Hangs/PhaseOrder.h"
#include "Hangs/SlotTerms.h"

namespace kopt::exec {

/// Follows the *steering words*: the words of shared memory that all lanes of a
/// warp read, such as a count that one thread has stored for the others. Any
/// other load has an unknown result.
class SteeringWords : public Observer {
public:
  struct Word {
    unsigned bytes = 0;
    /// The word may be read again after a pause. Any other word is forgotten
    /// once it is read, so that a stale number does not multiply the states.
    bool isKept = false;
  };
  /// The words to follow, by `Place::key`.
  using Places = std::map<uint32_t, Word>;

  SteeringWords(Run &run, LaunchTerms &launch, SlotTerms &slots,
                PhaseOrder &order, Places &places);

  void onSharedAccess(const SharedAccess &access) override;
  /// Sets the results of a load, or the words that a store has written.
  /// `makeVariable` gives a term to contents that have none yet.
  void afterEvent(const Step &step, llvm::function_ref<Term()> makeVariable);

  void forgetWhatWasRead();
  void restart() { wereRead.clear(); }

  /// The contents of the words, in the order of `places`. A term is empty if
  /// the contents are unknown.
  llvm::SmallVector<Term, 4> values;
  /// A load has changed the places, so the proof has to start again.
  bool needsRestart = false;

  /// Some word has held a term that is not a constant.
  bool hasHeldTerm = false;

  const Places &places() const { return followed; }

private:
  /// Null if the word is not followed yet.
  Term *find(uint32_t key, unsigned bytes);
  Term storedAt(const Step &step, unsigned lane, unsigned element);
  void setResults(const Step &step, llvm::function_ref<Term()> makeVariable);

  Run &run;
  LaunchTerms &launch;
  SlotTerms &slots;
  PhaseOrder &order;
  const Places followed;
  Places &wanted;
  /// For the current event: the word that all its lanes read, and the words to
  /// which an allocation of tensor memory has written its address.
  std::optional<uint32_t> broadcast;
  llvm::SmallVector<uint32_t, 1> allocated;
  /// The words that were read since the last pause, and those that were ever
  /// forgotten.
  llvm::SmallVector<uint32_t> wereRead;
  llvm::DenseSet<uint32_t> wereForgotten;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_STEERINGWORDS_H
