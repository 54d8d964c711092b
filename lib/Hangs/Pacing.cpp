//===- Pacing.cpp - Which warps start their next iteration ----------------===//

#include "Hangs/Pacing.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

const BasicBlock *exec::blockOf(const Program &program,
                                const LaneGroup &group) {
  const Op &op = program.code[group.at];
  if (op.code == Op::Execute || op.code == Op::Await)
    return program.sites[op.detail].call->getParent();
  return op.code == Op::Hold ? cast<BasicBlock>(op.source) : nullptr;
}

Pacing::Pacing(Run &run, const CountedLoops &loops)
    : rounds(run.warps.size()), run(run), loops(loops) {
  for (const Site &site : run.program.sites)
    for (const Loop *loop = loops.loops.getLoopFor(site.call->getParent());
         loop && site.waits; loop = loop->getParentLoop())
      waitsIn[loop].push_back(&site);
}

bool Pacing::isAnyHeld() const {
  return any_of(run.warps, std::mem_fn(&Warp::isHeld));
}

/// The loop around the warp's first lanes that do not wait for the others.
const Loop *Pacing::loopOf(const Warp &warp) const {
  const BasicBlock *block =
      warp.groups.empty() ? nullptr : blockOf(run.program, warp.blockedGroup());
  return block ? loops.loops.getLoopFor(block) : nullptr;
}

Pacing::Rounds Pacing::roundsOf(const Warp &warp) const {
  const Loop *loop = loopOf(warp);
  while (loop && !(loops.of(loop) && loops.of(loop)->isShort))
    loop = loop->getParentLoop();
  return loop == rounds[warp.index].loop ? rounds[warp.index] : Rounds{loop};
}

/// Whether the warp may consume one of the full stages in this loop.
bool Pacing::lags(const Warp &warp, const Loop &loop,
                  ArrayRef<Family> full) const {
  auto waits = waitsIn.find(&loop);
  return waits != waitsIn.end() && any_of(full, [&](Family family) {
           return family.first == warp.rank &&
                  !signals.contains({family, warp.index}) &&
                  any_of(waits->second, [&](const Site *wait) {
                    return awaited.lookup_or(wait, family.second) ==
                           family.second;
                  });
         });
}

std::vector<LoopGraph::Place> Pacing::chooseWarps() const {
  SmallSetVector<Family, 4> full;
  for (auto [stage, barrier] : zip(stages, run.device.mbarriers))
    if (stage.balance > 0)
      full.insert(familyOf(barrier));
  auto priorityOf = [&](const Warp &warp) {
    if (!warp.isHeld)
      return std::pair(false, 0u);
    const Loop &loop = *loopOf(warp);
    return std::pair(lags(warp, loop, full.getArrayRef()), loop.getLoopDepth());
  };
  auto priorities = map_to_vector<32>(run.warps, priorityOf);
  auto highest = *max_element(priorities);
  std::vector<LoopGraph::Place> places;
  for (auto [warp, priority] : zip(run.warps, priorities))
    places.push_back({loopOf(warp), warp.isHeld && priority == highest,
                      !warp.groups.empty() && warp.groups.front().gathers});
  return places;
}

void Pacing::release(ArrayRef<LoopGraph::Place> places) {
  for (auto [warp, place, own] : zip(run.warps, places, rounds)) {
    own = roundsOf(warp);
    own.count += place.startsRound && own.loop == place.loop &&
                 own.count <= CountedLoop::kFewRounds;
    warp.mayPassHold = place.startsRound;
    warp.isHeld &= !place.startsRound;
  }
}

void Pacing::describe(StateWords &words) const {
  for (const Warp &warp : run.warps)
    words.push_back(roundsOf(warp).count);
  SmallMapVector<Family, std::pair<int64_t, uint64_t>, 8> totals;
  for (auto [own, barrier] : zip(stages, run.device.mbarriers)) {
    if (!barrier.isValid())
      continue;
    auto &[balance, arrivals] = totals[familyOf(barrier)];
    balance += own.balance;
    arrivals += barrier.count - barrier.pending;
  }
  for (auto [balance, arrivals] : make_second_range(totals))
    words.insert(words.end(), {uint64_t(balance), arrivals});
}

SmallVector<unsigned> Pacing::signallersOf(const MBarrier &barrier) const {
  return filter_to_vector(seq(run.shape.warps()), [&](unsigned warp) {
    return signals.contains({familyOf(barrier), warp});
  });
}

void Pacing::onMBarrierSignal(const Step &step, const MBarrier &barrier,
                              const MBarrierSignal &) {
  signals.insert({familyOf(barrier), step.warp.index});
}

void Pacing::onMBarrierReset(const Step &, const MBarrier &) {
  stages.resize(run.device.mbarriers.size());
}

void Pacing::onMBarrierPhaseEnd(const MBarrier &barrier) {
  Stage &own = stages[barrier.index];
  own = {int8_t(std::min(own.balance + 1, 1)), /*isAwaited=*/false};
}

void Pacing::onMBarrierWait(const Step &step, const MBarrier &barrier,
                            unsigned) {
  Stage &own = stages[barrier.index];
  if (!own.isAwaited)
    own = {int8_t(std::max(own.balance - 1, -1)), /*isAwaited=*/true};
  awaited[&step.site] = barrier.initialiser.event;
}
