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

  /// Where the warps are, and how far apart. States with equal words here have
  /// the same registers, and share an invariant.
  StateWords position;
  /// All its other numbers, such as the stage and the parity of each ring.
  StateWords numbers;
  /// The registers are the phis and the results of events that hold terms, and
  /// then the words of shared memory that do.
  symbolic::State state;
  llvm::SmallVector<symbolic::Register> registers;
  std::vector<SlotLanes> slotsOfRegisters;
  /// The slots with numbers, and those whose terms follow from the registers.
  std::vector<SlotLanes> known, computed;
};

/// All that is needed to go on from a pause, but for the terms.
class Snapshot {
public:
  Snapshot(SymbolicRun &symbolic, const Description &description);

  /// With these values for its registers.
  void restore(SymbolicRun &symbolic, llvm::ArrayRef<Term> values) const;
  /// For a run that has come to these numbers by itself.
  void restoreTerms(SymbolicRun &symbolic, llvm::ArrayRef<Term> values) const;

private:
  struct KnownSlot {
    SlotLanes slot;
    /// One, if the lanes agree, or else one for each lane of the warp.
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
