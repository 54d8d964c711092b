//===- ClusterBarrier.cpp - The barrier of a cluster ----------------------===//

#include "Device/ClusterBarrier.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

ClusterBarrier::ClusterBarrier(const ClusterShape &shape)
    : shape(shape), warps(shape.warps()) {
  for (auto [index, warp] : enumerate(warps))
    warp.live = shape.lanesOf(index);
  current.ofBlocks.resize(shape.blocks());
}

void ClusterBarrier::arrive(Order &order, unsigned warp, Lanes lanes,
                            bool isRelaxed) {
  warps[warp].arrived |= lanes;
  warps[warp].owingWait |= lanes;
  warps[warp].phase = phase;
  if (isRelaxed)
    order.release(warp, current.ofBlocks[shape.rankOf(warp)]);
  order.release(warp, current.ofCluster,
                isRelaxed ? Strength::Relaxed : Strength::All);
  endPhaseIfComplete();
}

void ClusterBarrier::exit(Order &order, unsigned warp, Lanes lanes) {
  warps[warp].live &= ~lanes;
  if (!warps[warp].live)
    order.release(warp, warps[warp].arrived ? lateExits : current.ofCluster);
  endPhaseIfComplete();
}

void ClusterBarrier::endPhaseIfComplete() {
  if (any_of(warps,
             [](const Member &warp) { return warp.live & ~warp.arrived; }) ||
      none_of(warps, std::mem_fn(&Member::arrived)))
    return;
  for (Member &warp : warps)
    warp.arrived = 0;
  previous = std::exchange(current, {std::exchange(lateExits, {}),
                                     std::vector<Clock>(shape.blocks())});
  ++phase;
}

bool ClusterBarrier::tryWait(Order &order, unsigned warp, Lanes lanes) {
  if (lanes & ~warps[warp].owingWait || warps[warp].phase == phase)
    return false;
  warps[warp].owingWait &= ~lanes;
  order.acquire(warp, previous.ofCluster);
  order.acquire(warp, previous.ofBlocks[shape.rankOf(warp)]);
  return true;
}

void ClusterBarrier::describe(StateWords &words) const {
  for (const Member &warp : warps)
    words.push_back(uint64_t(warp.arrived) << kWarpSize | warp.owingWait);
  for (const Member &warp : warps)
    if (warp.owingWait)
      words.push_back(warp.phase == phase);
}
