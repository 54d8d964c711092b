//===- FenceLog.cpp - The proxy fences that lie between two accesses ------===//

#include "Device/FenceLog.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

using event::ProxyFence;

void FenceLog::add(Order &order, unsigned warp, unsigned block,
                   ProxyFence fence) {
  if (!order.isKept())
    return;
  ArrayRef<uint32_t> times = order.partOf(warp);
  entries.resize(times.size());
  entries[warp].push_back({fence, block, times.vec()});
  order.tick(warp);
}

bool FenceLog::separates(Access access, const Clock &clock,
                         ProxyFence::Half half) const {
  for (auto [warp, all] : enumerate(entries)) {
    auto known = partition_point(all, [&, warp = warp](const Entry &entry) {
      return entry.clock[warp] <= clock[warp];
    });
    for (const Entry &entry : reverse(make_range(all.begin(), known))) {
      if (!Order::precedes(access.stamp, entry.clock))
        break;
      if ((!entry.fence.coversPeers && entry.block != access.block) ||
          (access.isStore && !entry.fence.coversStores))
        continue;
      if (entry.fence.half == half ||
          (half == ProxyFence::Whole &&
           entry.fence.half == ProxyFence::Acquire &&
           separates(access, entry.clock, ProxyFence::Release)))
        return true;
    }
  }
  return false;
}
