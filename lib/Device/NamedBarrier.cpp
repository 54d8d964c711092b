//===- NamedBarrier.cpp - One of the 16 barriers of a block ---------------===//

#include "Device/NamedBarrier.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

std::optional<NamedBarrier::Refusal>
NamedBarrier::validate(const NamedArrival &arrival) {
  if (arrival.id >= kNamedBarriers)
    return Refusal::BadId;
  if (arrival.threads && (!*arrival.threads || *arrival.threads % kWarpSize))
    return Refusal::BadCount;
  return std::nullopt;
}

std::optional<NamedBarrier::Refusal>
NamedBarrier::refuses(const NamedArrival &arrival,
                      unsigned warpsInBlock) const {
  if (!arrivals)
    return std::nullopt;
  unsigned all = warpsInBlock * kWarpSize;
  if (first.threads.value_or(all) != arrival.threads.value_or(all))
    return Refusal::CountsDiffer;
  if (first.instruction().reduction != arrival.instruction().reduction)
    return Refusal::ReductionsDiffer;
  return std::nullopt;
}

void NamedBarrier::arrive(Order &order, const NamedArrival &arrival,
                          unsigned warpInBlock) {
  if (!arrivals++)
    first = arrival;
  arrived |= 1u << warpInBlock;
  waiting |= uint32_t(arrival.instruction().waits) << warpInBlock;
  voters += popcount(arrival.lanes);
  votes = sumOf(votes, arrival.votes);
  order.release(arrival.actor.warp, clock);
}

bool NamedBarrier::isPhaseComplete(uint32_t liveWarps) const {
  return arrivals && (first.threads ? arrivals * kWarpSize == first.threads
                                    : !(liveWarps & ~arrived));
}

Scalar NamedBarrier::reduction() const {
  event::NamedBarrier::Reduction how = first.instruction().reduction;
  if (!votes.value || how == event::NamedBarrier::Count)
    return votes;
  return {how == event::NamedBarrier::All ? *votes.value == voters
                                          : *votes.value != 0,
          votes.taint};
}

void NamedBarrier::beginNextPhase() {
  ++phase;
  arrivals = arrived = waiting = voters = 0;
  votes = {0};
  std::swap(previousClock, clock);
  clock.clear();
}

void NamedBarrier::describe(StateWords &words) const {
  words.push_back(arrivals);
  if (arrivals)
    words.insert(words.end(), {arrived, waiting, first.threads.value_or(0),
                               first.instruction().reduction, voters,
                               votes.value.value_or(UINT64_MAX)});
}
