//===- Order.cpp - What comes first in every schedule ---------------------===//

#include "Proofs/Sync/Order.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

Order::Order(unsigned warps)
    : warps(warps), clocks(warps, Clock(2 * warps + 1)) {
  for (unsigned warp = 0; warp < warps; ++warp)
    tick(warp);
}

static void join(Clock &into, const Clock &from) {
  into.resize(std::max(into.size(), from.size()));
  std::transform(from.begin(), from.end(), into.begin(), into.begin(),
                 [](uint32_t a, uint32_t b) { return std::max(a, b); });
}

void Order::tick(unsigned warp) {
  if (warps)
    ++clocks[warp][warp];
}

void Order::release(unsigned warp, Clock &into) {
  if (warps)
    join(into, clocks[warp]);
  tick(warp);
}

void Order::acquire(unsigned warp, const Clock &from) {
  if (warps)
    join(clocks[warp], from);
  tick(warp);
}

void Order::fenceProxy(unsigned warp) {
  std::copy_n(clocks[warp].begin(), warps, clocks[warp].begin() + warps);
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
    // Whoever made it known to this warp has done so for its parts too.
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
