//===- Outcome.h - How a run ended, and how far it got --------------------===//

#ifndef KOPT_LIB_EXEC_OUTCOME_H
#define KOPT_LIB_EXEC_OUTCOME_H

#include "Exec/TensorSizes.h"

namespace kopt::exec {

/// A ring has wrapped once a barrier has had both parities, and the first
/// again.
inline constexpr unsigned kPhasesThatWrap = 3;

/// Names a barrier of any kind, and is the same for its twins in other blocks.
/// That of an mbarrier is its address.
using BarrierKey = uint64_t;
inline BarrierKey keyOfNamedBarrier(unsigned id) {
  return (uint64_t(1) << kRankShift) + id;
}
inline constexpr BarrierKey kClusterBarrierKey = uint64_t(2) << kRankShift;

/// Something that a run could not follow.
struct Doubt {
  /// Either an event, or the place of a branch.
  const Event *event = nullptr;
  SourceLocation branch = {};
  std::string what = {};
  /// The inputs of the launch that have a part in it.
  Taint taint = 0;
  /// `what` already says which option would settle it.
  bool namesOption = false;
};

/// How much of the kernel a run has exercised. Counts stop at
/// `kPhasesThatWrap`.
struct Coverage {
  /// For each event of the model, the most times that one warp got past it.
  std::vector<uint8_t> passes;
  /// The most phases that each barrier has ended.
  std::map<BarrierKey, unsigned> phases;
  /// The mbarriers that a loop waits on.
  std::set<uint32_t> ringBarriers;
  /// It grows with each side of a branch that is taken, and with each phase.
  uint64_t score = 0;
  /// The part of the score that is for taking a branch, or a parity, at all.
  uint64_t reach = 0;
  /// How many branches its warps have taken, without any limit.
  uint64_t branches = 0;
  /// For each bit of a taint, how many branches that depend on it have a side
  /// which is not yet well trodden.
  std::array<uint16_t, 64> promise = {};
};

/// What a warp waits for in a deadlock.
struct BlockedWait {
  const Event *event = nullptr;
  /// How often the warp has got past the event before.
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
    /// At a trap, an assert or a `kopt.require` that fails.
    Trapped,
    /// At something that cannot be followed, which `doubt` names.
    Lost,
    OutOfWork,
    /// With values: in a loop that nothing can end.
    Endless,
    /// With values: the launch has no more use for it.
    Abandoned,
  };
  End end = Finished;
  /// The first reason why a run without faults proves nothing.
  std::optional<Doubt> doubt;
  std::vector<BlockedWait> waits;
  /// With values: the last warp to go round a loop.
  Actor lastLoop;
  /// With values: the thread that has trapped, in the warp of the actor.
  Actor trapper;
  unsigned trapperLane = 0;
  /// If it has trapped: the `Require`, if any, and the inputs that decided it.
  const Event *failedRequirement = nullptr;
  Taint trapTaint = 0;
  /// How many different checks for a trap it has passed.
  unsigned checksPassed = 0;

  /// The inputs that any branch, address or operand depended on.
  Taint used = 0;
  /// A unit takes about ten nanoseconds.
  uint64_t work = 0;
  Coverage coverage;
  TensorCopies tensorCopies;
  bool followedAllAccesses = true;
  /// It has reached for a block that the cluster does not have.
  bool leftCluster = false;
  /// With values: unknown data has indexed local memory or a variable.
  bool trustsOwnIndices = false;

  bool isStuck() const { return end == Deadlocked || end == Undefined; }
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_OUTCOME_H
