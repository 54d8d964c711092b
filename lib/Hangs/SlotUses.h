//===- SlotUses.h - What a program does with each of its slots ------------===//

#ifndef KOPT_LIB_HANGS_SLOTUSES_H
#define KOPT_LIB_HANGS_SLOTUSES_H

#include "Hangs/CountedLoops.h"

#include "llvm/ADT/BitVector.h"

namespace kopt::exec {

/// The slots that an op reads.
llvm::ArrayRef<Ref> inputsOf(const Op &op);

class SlotUses {
public:
  /// Describes a slot that is not invariant.
  struct Use {
    /// Null for the result of an event, and for a phi.
    const Op *definition = nullptr;
    /// The instruction, and the place in the code that first writes it.
    const llvm::Instruction *source = nullptr;
    unsigned writtenAt = UINT_MAX;
    /// The address, the parity or a count of some barrier is computed from the
    /// slot.
    bool steersBarrier = false;
    /// The slot is a phi that holds a term even when its value is known, so
    /// that one state can represent many iterations.
    bool isSymbolic = false;
    /// For a phi that is not symbolic: states that differ in it are never
    /// joined.
    bool separatesStates = false;

    /// Whether its value follows from those of its inputs.
    bool isComputed() const {
      return definition && definition->code != Op::Shuffle &&
             definition->code != Op::Reduce;
    }
  };

  SlotUses(const Program &program, const CountedLoops &loops);

  const Use &operator[](Ref ref) const { return uses[ref.index]; }
  /// The op that computes the slot, or null if the slot is not invariant.
  const Op *invariantIn(Ref ref) const;
  /// The slots that lanes at that place may read before they write them.
  const llvm::BitVector &liveAt(unsigned place) const { return live[place]; }

private:
  void findDefinitions();
  void findLiveSlots();
  /// The slots that the inputs of those events come from.
  llvm::BitVector
  findSourcesOf(llvm::function_ref<bool(const Event &)> isWanted) const;

  const Program &program;
  std::vector<Use> uses;
  /// For each phi, the slots that are copied into it.
  std::vector<llvm::SmallVector<Ref, 2>> copied;
  std::vector<llvm::BitVector> live;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_SLOTUSES_H
