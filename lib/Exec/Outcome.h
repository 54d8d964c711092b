//===- Outcome.h - How a run ended, and how far it got --------------------===//

#ifndef KOPT_LIB_EXEC_OUTCOME_H
#define KOPT_LIB_EXEC_OUTCOME_H

#include "Exec/TensorSizes.h"

namespace kopt::exec {

/// After this many phases, a barrier has had both parities and then the first
/// again, so its ring has reused a stage.
inline constexpr unsigned kPhasesToReuseStage = 3;

/// Identifies a barrier of any kind, with the same key in every block. The key
/// of an mbarrier is its address.
using BarrierKey = uint64_t;
inline BarrierKey keyOfNamedBarrier(unsigned id) {
  return (uint64_t(1) << kRankShift) + id;
}
inline constexpr BarrierKey kClusterBarrierKey = uint64_t(2) << kRankShift;

/// Why a run proves nothing: something that it could not follow or decide.
struct Unproven {
  /// Where it is: either `event`, or the location in `branch`.
  const Event *event = nullptr;
  SourceLocation branch = {};
  std::string what = {};
  /// The launch inputs that it depends on.
  Taint taint = 0;
  /// `what` already names the option that would resolve it.
  bool namesOption = false;
};

/// How much of the kernel a run has exercised. Counts stop at
/// `kPhasesToReuseStage`.
struct Coverage {
  /// For each event of the model, the most times that one warp completed it.
  std::vector<uint8_t> passes;
  /// The most phases that each barrier has ended.
  std::map<BarrierKey, unsigned> phases;
  /// The mbarriers that a loop waits on.
  std::set<uint32_t> ringBarriers;
  /// Grows with each branch side that is taken, and with each phase that ends.
  uint64_t score = 0;
  /// Like `score`, but counts each branch side and each parity only once.
  uint64_t reach = 0;
  /// The total number of branches taken. This count has no limit.
  uint64_t branches = 0;
  /// For each launch input (a bit of a taint), how many branches depend on it
  /// and have a side that was taken fewer than `kPhasesToReuseStage` times.
  std::array<uint16_t, 64> underexploredBranches = {};
};

/// What a warp waits for in a deadlock.
struct BlockedWait {
  const Event *event = nullptr;
  /// How often the warp has completed the event before.
  unsigned passes = 0;
  /// For an mbarrier, its key and the phase that does not end.
  std::optional<std::pair<BarrierKey, unsigned>> phase = {};
};

struct Outcome {
  enum End {
    Finished,
    Deadlocked,
    /// The device has refused something that the PTX ISA leaves undefined.
    Undefined,
    /// Stopped at a trap, or at an assert or a `kopt.require` that fails.
    Trapped,
    /// Stopped at something that kopt cannot follow, which `unproven` names.
    Lost,
    OutOfWork,
    /// With values: stopped in a loop that can never end.
    Endless,
    /// With values: the launch no longer needs this cluster.
    Abandoned,
  };
  End end = Finished;
  /// The first reason why a run without faults proves nothing.
  std::optional<Unproven> unproven;
  std::vector<BlockedWait> waits;
  /// With values: the last warp to finish a loop iteration.
  Actor lastLoop;
  /// With values: the warp and the lane that trapped.
  Actor trappingWarp;
  unsigned trappingLane = 0;
  /// After a trap: the `Require`, if any, and the inputs that caused the trap.
  const Event *failedRequirement = nullptr;
  Taint trapTaint = 0;
  /// How many distinct trap checks the run has passed.
  unsigned checksPassed = 0;

  /// The inputs that any branch, address or operand depended on.
  Taint used = 0;
  /// The cost of the run. A unit takes about ten nanoseconds.
  uint64_t work = 0;
  Coverage coverage;
  TensorCopies tensorCopies;
  bool followedAllAccesses = true;
  /// The run has addressed a block that the cluster does not have.
  bool leftCluster = false;
  /// With values: an unknown index into local memory, a parameter or a module
  /// variable was assumed to be in bounds.
  bool trustsOwnIndices = false;

  bool isStuck() const { return end == Deadlocked || end == Undefined; }
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_OUTCOME_H
