//===- RingProtocol.cpp - Who waits and arrives on a ring's mbarriers -----===//

#include "Dialect/Transforms/Rings/RingProtocol.h"

using namespace kopt;

Producer kopt::producerOf(const RingRole &role) {
  if (role.acquires.empty())
    return Producer::None;
  if (role.byStores || role.byCopyAsync)
    return Producer::AllThreads;
  return role.byMma && !role.byTma ? Producer::TensorCores
                                   : Producer::OneThread;
}

bool kopt::isFilledByMmas(const Ring &ring) {
  return llvm::any_of(llvm::make_second_range(ring.roles),
                      std::mem_fn(&RingRole::byMma));
}

Waiters kopt::waitersForFreeStage(const RingRole &role) {
  if (producerOf(role) == Producer::AllThreads)
    return Waiters::AllThreads;
  return role.byMma ? Waiters::FirstWarpOfIssuingBlock : Waiters::Leader;
}

Waiters kopt::waitersForFullStage(const RingRole &role) {
  return readsWithWarps(role) ? Waiters::AllThreads : Waiters::FirstWarp;
}

bool RingProtocol::spansBlocks() const {
  return ring.peers.of(0, plan.cluster) > 1 || isFilledByPair() ||
         llvm::any_of(
             llvm::make_second_range(ring.roles),
             [&](const RingRole &role) { return forwardsFullStages(role); });
}

bool RingProtocol::isFilledByPair() const {
  return plan.tmem.isOfPair && isFilledByMmas(ring);
}

uint32_t RingProtocol::filledByMmas(unsigned rank) const {
  return 1u << rank | 1u << (rank ^ plan.tmem.isOfPair);
}

uint32_t RingProtocol::releasedByWarps(unsigned rank) const {
  return isFilledByPair() ? 1u << (rank & ~1u)
                          : ring.peers.of(rank, plan.cluster);
}

uint32_t RingProtocol::releasedByMmas(unsigned rank) const {
  return releasedByWarps(rank) | releasedByWarps(rank ^ plan.tmem.isOfPair);
}

/// The arrivals of a commit, without that of its MMAs.
static int64_t threadArrivalsOf(const RingRole &role) {
  switch (producerOf(role)) {
  case Producer::None:
  case Producer::TensorCores:
    return 0;
  case Producer::OneThread:
    return 1;
  case Producer::AllThreads:
    return role.group.span.warps;
  }
  llvm_unreachable("every producer has a case");
}

int64_t RingProtocol::fullCount(bool isIssuingBlock) const {
  int64_t count = 0;
  for (const RingRole &role : llvm::make_second_range(ring.roles))
    count += threadArrivalsOf(role) + role.byMma +
             (isIssuingBlock && forwardsFullStages(role));
  return std::max<int64_t>(count, 1);
}

/// Every block that waits gets as many arrivals as block 0, so count those.
int64_t RingProtocol::emptyCount() const {
  int64_t warps = 0, mmas = 0, count = 0;
  for (const RingRole &role : llvm::make_second_range(ring.roles)) {
    if (!role.waits.empty() && readsWithWarps(role))
      warps += role.group.span.warps;
    mmas += role.readsByMma;
  }
  for (unsigned rank = 0; rank < volume(plan.cluster); ++rank) {
    if (releasedByWarps(rank) & 1)
      count += turnWarpgroups() ? kWarpsPerWarpgroup : warps;
    if (releasedByMmas(rank) & 1 && !(rank & plan.tmem.isOfPair))
      count += mmas;
  }
  return std::max<int64_t>(count, 1);
}

int64_t RingProtocol::turnWarpgroups(unsigned before) const {
  int64_t count = 0;
  for (const RingRole &role : llvm::make_second_range(ring.roles))
    if (ring.takesTurns && !role.waits.empty() &&
        role.group.span.firstWarp < before)
      count += role.group.span.warps / kWarpsPerWarpgroup;
  return count;
}
