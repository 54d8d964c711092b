//===- RingProtocol.h - Who waits and who arrives on a ring's mbarriers ---===//
//
// Each stage has two mbarriers, `full` and `empty`. This file decides who waits
// and who arrives on them, and RingWriter emits what it decides.
//
//   Op        Waits on   Arrives on   Which threads
//   acquire   empty                   `waitersForFreeStage`
//   commit               full         by `Producer`: one, or one of each warp
//   wait      full                    `waitersForFullStage`
//   release              empty        one of each warp that reads the stage
//
// `full` also counts the bytes of TMA loads. With multicast, a release arrives
// in every block that fills the stage.
//
// A role's MMAs add one arrival, which comes when they have ended. In a pair of
// blocks, the first issues the MMAs for both. So the second block passes each
// full stage on to the first, and the readers in both blocks release an
// accumulator to the first.
//
// Warpgroups that take turns have one more mbarrier each, and a word of shared
// memory in which the previous warpgroup stores its next stage and parity.
//
// ProxyFences.h adds the fences between a stage's ordinary and asynchronous
// accesses.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGPROTOCOL_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGPROTOCOL_H

#include "Dialect/Transforms/Rings/RingPlan.h"

namespace kopt {

/// Which threads of a role fill a ring's stages.
enum class Producer {
  /// The role acquires no stage.
  None,
  /// One thread starts TMA loads, and maybe MMAs too.
  OneThread,
  /// One thread issues MMAs, and the role does nothing else to the stage.
  TensorCores,
  /// Every thread stores or runs cp.async, maybe beside TMA loads or MMAs.
  AllThreads,
};

Producer producerOf(const RingRole &role);

/// Whether any role's MMAs write the ring's stages.
bool isFilledByMmas(const Ring &ring);

/// Whether the role's warps read the stages, and not only its MMAs.
inline bool readsWithWarps(const RingRole &role) {
  return !role.readsByMma || role.readsOtherwise;
}

/// The threads of a role that wait for a stage. A thread that waited but never
/// arrived could fall a whole phase behind, so only those that arrive wait.
enum class Waiters { AllThreads, Leader, FirstWarp, FirstWarpOfIssuingBlock };

Waiters waitersForFreeStage(const RingRole &role);
Waiters waitersForFullStage(const RingRole &role);

/// The arrivals on one ring's mbarriers. A set of blocks has one bit for each
/// rank in the cluster.
class RingProtocol {
public:
  RingProtocol(const RingPlan &plan, const Ring &ring)
      : plan(plan), ring(ring) {}

  /// Whether other blocks arrive on this block's mbarriers.
  bool spansBlocks() const;
  /// Whether a pair's MMAs fill the ring, so that only the pair's first block
  /// waits for free stages.
  bool isFilledByPair() const;
  /// Whether the pair's second block passes each of the role's full stages on
  /// to the first.
  bool forwardsFullStages(const RingRole &role) const {
    return role.readsByMma && plan.tmem.isOfPair;
  }

  /// The blocks whose `full` the MMAs of block `rank` arrive on.
  uint32_t filledByMmas(unsigned rank) const;
  /// The blocks whose `empty` the warps, and the MMAs, of block `rank` arrive
  /// on.
  uint32_t releasedByWarps(unsigned rank) const;
  uint32_t releasedByMmas(unsigned rank) const;

  /// The arrivals that complete a phase of `full`.
  int64_t fullCount(bool isIssuingBlock) const;
  /// The arrivals that complete a phase of `empty`.
  int64_t emptyCount() const;
  /// The number of warpgroups that take turns, or of those that come before
  /// the warp `before`.
  int64_t turnWarpgroups(unsigned before = UINT_MAX) const;

private:
  const RingPlan &plan;
  const Ring &ring;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGPROTOCOL_H
