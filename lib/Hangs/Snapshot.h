//===- Snapshot.h - The state of a symbolic run, at a pause ---------------===//

#ifndef KOPT_LIB_HANGS_SNAPSHOT_H
#define KOPT_LIB_HANGS_SNAPSHOT_H

#include "Hangs/SymbolicRun.h"

namespace kopt::exec {

/// Some lanes of one slot of one warp.
struct SlotLanes {
  unsigned warp;
  Ref ref;
  Lanes lanes;
};

/// A paused run, taken apart into numbers and terms.
struct Description {
  explicit Description(SymbolicRun &symbolic);

  /// Where the warps are, and how far apart. States with the same position have
  /// the same registers, and share an invariant.
  StateWords position;
  /// All other numbers of the state, such as the stage and the parity of each
  /// ring.
  StateWords numbers;
  /// The values of the registers. Here the *registers* are the phis and the
  /// results of events that hold terms, followed by the words of shared memory
  /// that hold terms.
  symbolic::State state;
  llvm::SmallVector<symbolic::Register> registers;
  std::vector<SlotLanes> slotsOfRegisters;
  /// The slots with numbers, and those whose terms follow from the registers.
  std::vector<SlotLanes> known, computed;
};

/// All that is needed to resume a run from a pause, except the terms.
class Snapshot {
public:
  Snapshot(SymbolicRun &symbolic, const Description &description);

  /// Puts the run into this state, with these values in its registers.
  void restore(SymbolicRun &symbolic, llvm::ArrayRef<Term> values) const;
  /// Restores only the terms, in a run that has reached this state's numbers by
  /// itself.
  void restoreTerms(SymbolicRun &symbolic, llvm::ArrayRef<Term> values) const;

private:
  struct KnownSlot {
    SlotLanes slot;
    /// One value if the lanes agree, or else one for each lane of the warp.
    llvm::SmallVector<uint64_t, 1> values;
  };

  std::vector<WarpControl> controls;
  std::vector<Lanes> liveLanes;
  std::vector<Block> blocks;
  ClusterBarrier clusterBarrier;
  std::vector<MBarrier> mbarriers;
  std::vector<Pacing::Stage> stages;
  std::vector<Pacing::Rounds> rounds;
  llvm::SmallVector<Term, 4> words;
  symbolic::Facts launchBranches;
  std::vector<KnownSlot> known;
  std::vector<SlotLanes> slotsOfRegisters, computed;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_SNAPSHOT_H
