//===- Order.cpp - The happens-before order within a cluster --------------===//

#include "Device/Order.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

Order::Order(unsigned warps)
    : warps(warps), clocks(warps, Clock(kParts * warps)), fenced(warps),
      unfenced(warps) {
  for (unsigned warp = 0; warp < warps; ++warp)
    tick(warp);
}

void Order::join(Clock &into, const Clock &from, size_t first,
                 size_t end) const {
  if (from.empty())
    return;
  into.resize(from.size());
  for (size_t index = first * warps, last = end * warps; index < last; ++index)
    into[index] = std::max(into[index], from[index]);
}

void Order::tick(unsigned warp) {
  for (size_t part = 0; warps && part < kParts; ++part)
    ++clocks[warp][part * warps + warp];
}

void Order::release(unsigned warp, Clock &into, Strength strength) {
  if (!warps)
    return;
  join(into, clocks[warp], 0, strength == Strength::All ? kParts : 1);
  if (strength == Strength::Relaxed)
    join(into, fenced[warp], 1, kParts);
  tick(warp);
}

void Order::acquire(unsigned warp, const Clock &from, Strength strength) {
  if (!warps)
    return;
  join(clocks[warp], from, 0, strength == Strength::All ? kParts : 1);
  if (strength == Strength::Relaxed)
    join(unfenced[warp], from, 1, kParts);
  tick(warp);
}

void Order::fence(unsigned warp, const event::MemoryFence &fence) {
  if (!warps)
    return;
  if (fence.acquires)
    join(clocks[warp], unfenced[warp], 1, kParts);
  if (!fence.releases)
    return;
  join(fenced[warp], clocks[warp], 1, fence.coversPeers ? kParts : kParts - 1);
  tick(warp);
}

bool Order::precedes(const Clock &clock, unsigned warp) const {
  return clock.empty() || std::equal(clock.begin(), clock.begin() + warps,
                                     clocks[warp].begin(), std::less_equal());
}

Completion Order::start(Stream stream, Completion earlier) {
  if (!warps)
    return 0;
  completions.push_back({stream});
  include(completions.size() - 1, earlier);
  return completions.size() - 1;
}

void Order::include(Completion whole, Completion part) {
  if (whole && part)
    completions[whole].parts.push_back(part);
}

void Order::witness(Completion completion, unsigned warp) {
  SmallVector<Completion> pending;
  if (completion)
    pending.push_back(completion);
  while (!pending.empty()) {
    // Whoever made a completion known to this warp did so for its parts too.
    Completion next = pending.pop_back_val();
    if (isDone(next, clocks[warp]))
      continue;
    completions[next].witnesses.push_back(now(warp));
    pending.append(completions[next].parts);
  }
}

bool Order::isDone(Completion completion, const Clock &clock) const {
  return any_of(completions[completion].witnesses,
                [&](Stamp witness) { return precedes(witness, clock); });
}

bool Order::isDoneForAllLanes(Completion completion, unsigned warp) const {
  return any_of(completions[completion].witnesses, [&](Stamp witness) {
    return precedes(Stamp{witness.warp, witness.time + (witness.warp == warp)},
                    warp);
  });
}
