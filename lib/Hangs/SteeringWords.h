//===- SteeringWords.h - The words of shared memory that steer a run ------===//

#ifndef KOPT_LIB_HANGS_STEERINGWORDS_H
#define KOPT_LIB_HANGS_STEERINGWORDS_H

#include "Hangs/PhaseOrder.h"
#include "Hangs/SlotTerms.h"

namespace kopt::exec {

/// Follows the words that all lanes of a warp read, such as a count that one
/// thread has left for the others. Any other load has an unknown result.
class SteeringWords : public Observer {
public:
  struct Word {
    unsigned bytes = 0;
    /// It may be read again after a pause. Any other is forgotten once it is
    /// read, so that a stale number does not multiply the states.
    bool isKept = false;
  };
  /// By the keys of their places.
  using Places = std::map<uint32_t, Word>;

  SteeringWords(Run &run, LaunchTerms &launch, SlotTerms &slots,
                PhaseOrder &order, Places &places);

  void onSharedAccess(const SharedAccess &access) override;
  /// Sets the results of a load, or the words that a store has written.
  /// `makeVariable` stands for contents that have no term yet.
  void afterEvent(const Step &step, llvm::function_ref<Term()> makeVariable);

  void forgetWhatWasRead();
  void restart() { wereRead.clear(); }

  /// In the order of their places. None for unknown contents.
  llvm::SmallVector<Term, 4> values;
  /// A load has changed the places, so the proof has to start again.
  bool needsRestart = false;

  /// A word has had a term in it, and not only numbers.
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
  /// Of the event in hand: the place that all its lanes read, and the words
  /// that the hardware has written.
  std::optional<uint32_t> broadcast;
  llvm::SmallVector<uint32_t, 1> allocated;
  /// Since the last pause, and ever.
  llvm::SmallVector<uint32_t> wereRead;
  llvm::DenseSet<uint32_t> wereForgotten;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_STEERINGWORDS_H
