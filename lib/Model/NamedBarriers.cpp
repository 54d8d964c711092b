//===- NamedBarriers.cpp - The id and count of a named barrier's use ------===//

#include "Model/NamedBarriers.h"

using namespace kopt;
using namespace llvm;

BarrierUse BarrierUse::at(const Route &route, unsigned step) {
  const ThreadFlow &flow = route.flow;
  EventSite site = route.eventAt(step);
  const auto &barrier = std::get<event::NamedBarrier>(site->kind);
  ThreadSet arriving = route.threads & flow.reaching(step);
  BarrierUse use;
  std::optional<uint64_t> ids = flow.smallValuesOf(site[barrier.id], arriving);
  use.ids = ids && *ids && *ids <= UINT16_MAX ? *ids : UINT16_MAX;
  const Value *count = site[barrier.threads];
  use.ignoresExited = !count;
  if (!count)
    use.warps = flow.knowsThreads() ? flow.warpCount() : 0;
  else if (std::optional<uint64_t> threads = flow.constantFor(count, arriving);
           threads > 0u && threads <= kMaxThreadsPerBlock &&
           *threads % kWarpSize == 0)
    use.warps = *threads / kWarpSize;
  return use;
}

std::optional<unsigned> BarrierUse::id() const {
  if (!warps || !has_single_bit(ids))
    return std::nullopt;
  return countr_zero(ids);
}
