//===- Barriers.cpp - Named, warp and cluster barriers, and register ops --===//

#include "Proofs/Sync/Machine.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

void Machine::misuse(Actor actor, std::string message, StringRef fix,
                     const Event *other) {
  if (!journal.isNew(Rule::BarrierMisuse, actor.event))
    return;
  Fault fault{Rule::BarrierMisuse, actor.event, std::move(message), fix.str()};
  if (other)
    fault.remarks.push_back({other, "the other arrival is here"});
  journal.add(actor.warp, std::move(fault));
}

void Machine::gatherAtBarrier(const Step &step) {
  Warp &warp = step.warp;
  const Slot *ids = require(step, Operand::Id);
  const Slot *counts = step.site.has(Operand::Threads)
                           ? require(step, Operand::Threads)
                           : nullptr;
  if (journal.hasStopped())
    return;
  unsigned lane = countr_zero(step.lanes);
  auto id = uint32_t((*ids)[lane]);
  std::optional<unsigned> threads =
      counts ? std::optional<unsigned>((*counts)[lane]) : std::nullopt;
  bool isPartial = step.lanes != warp.values.live;
  if (ids->differs || (isPartial && step->kind == Event::BarrierArrive) ||
      (warp.gathering.lanes && warp.gathering.id != id))
    return journal.giveUp(
        step.site.place.event,
        "the lanes of a warp do not come to the same named barrier");
  if (id >= Block::kNamedBarriers)
    misuse(step.actor(),
           formatv("a named barrier's id must be at most 15, but {0} uses {1}",
                   journal.nameOf(warp.index), id),
           "use an id from 1 to 15; __syncthreads has 0");
  else if (threads && (!*threads || *threads % kWarpSize))
    misuse(step.actor(),
           formatv("the count of a named barrier must be a multiple of 32, but "
                   "{0} gives {1} for barrier {2}",
                   journal.nameOf(warp.index), *threads, id),
           "count whole warps");
  else
    warp.gathering = {warp.gathering.lanes | step.lanes, id, threads,
                      step.site.place.event};
  if (!warp.gathering.lanes)
    return journal.stop(Outcome::Stuck);
  warp.isAtBarrier |= step->kind == Event::BarrierSync;
  arriveIfGathered(warp);
}

void Machine::arriveIfGathered(Warp &warp) {
  auto [lanes, id, threads, event] = warp.gathering;
  if (!lanes || warp.values.live & ~lanes)
    return;
  warp.gathering.lanes = 0;
  NamedBarrier &barrier = blocks[warp.rank].barriers[id];
  Actor actor{warp.index, event};
  unsigned whole = setting.warpsPerBlock() * kWarpSize;
  auto name = [&, id = id] {
    return "barrier " + utostr(id) + journal.inBlock(warp.rank);
  };
  if (barrier.arrived &&
      barrier.threads.value_or(whole) != threads.value_or(whole)) {
    misuse(actor,
           formatv("{0} counts {1} threads for {2}, but {3} counts {4}",
                   journal.nameOf(warp.index), threads.value_or(whole), name(),
                   journal.nameOf(barrier.firstArrival.warp),
                   barrier.threads.value_or(whole)),
           "give each use an id of its own, or the same count",
           barrier.firstArrival.event);
    outcome.awaited.emplace_back(keyOfNamedBarrier(id), barrier.phase);
    return journal.stop(Outcome::Stuck);
  }
  if (order.isKept())
    checkPhaseOf(actor, id);
  if (!barrier.arrived)
    barrier.firstArrival = actor;
  barrier.threads = threads;
  ++barrier.arrivals;
  barrier.arrived |= 1u << warp.inBlock;
  barrier.waiting |= uint32_t(warp.isAtBarrier) << warp.inBlock;
  if (!warp.isAtBarrier)
    journal.mark(actor, TimelineMark::Arrival, name, barrier.phase);
  order.release(warp.index, barrier.clock);
  endPhaseIfDue(warp.rank, id);
}

void Machine::checkPhaseOf(Actor actor, unsigned id) {
  const Warp &warp = warps[actor.warp];
  NamedBarrier &barrier = blocks[warp.rank].barriers[id];
  if (!barrier.suspect && !order.precedes(barrier.previousClock, warp.index))
    barrier.suspect.emplace(actor, barrier.phase);
  if (!barrier.suspect ||
      !(barrier.wasAwaited || barrier.waiting || warp.isAtBarrier))
    return;
  auto [suspect, phase] = *std::exchange(barrier.suspect, std::nullopt);
  misuse(suspect,
         formatv("an arrival of {0} counts for phase {1} of barrier {2}, but "
                 "nothing orders it after the end of "
                 "phase {3}, so it can count for that one",
                 journal.nameOf(suspect.warp), phase, id, phase - 1),
         "count every thread that takes part, give each group of warps an id "
         "of its own, and let none "
         "arrive again until the others have passed");
}

void Machine::endPhaseIfDue(unsigned rank, unsigned id) {
  Block &block = blocks[rank];
  NamedBarrier &barrier = block.barriers[id];
  bool isOfBlock = !barrier.threads;
  if (!barrier.arrived ||
      (isOfBlock ? block.liveWarps & ~barrier.arrived
                 : barrier.arrivals * kWarpSize != barrier.threads))
    return;
  for (unsigned member : BitsOf{barrier.waiting}) {
    Warp &warp = warps[rank * setting.warpsPerBlock() + member];
    unsigned begin = journal.depthOf(warp.index);
    order.acquire(warp.index, barrier.clock);
    if (isOfBlock)
      order.acquire(warp.index, block.exits);
    journal.mark(
        {warp.index, warp.gathering.event}, TimelineMark::Wait,
        [&] { return "barrier " + utostr(id) + journal.inBlock(rank); },
        barrier.phase, begin);
    warp.isAtBarrier = false;
    ++warp.changes;
  }
  barrier.wasAwaited |= barrier.waiting != 0;
  barrier.arrived = barrier.waiting = barrier.arrivals = 0;
  std::swap(barrier.previousClock, barrier.clock);
  barrier.clock.clear();
  if (++barrier.phase <= kPhasesThatWrap) {
    unsigned &most = outcome.phases[keyOfNamedBarrier(id)];
    most = std::max(most, barrier.phase);
  }
}

bool Machine::syncWarp(const Step &step) {
  Warp &warp = step.warp;
  const Slot &masks = warp.values[step.site[Operand::Mask]];
  order.tick(warp.index);
  if (!step.group || masks.unusable() & step.lanes)
    return true;
  if (!(step.lanes & ~warp.pastWarpSync)) {
    warp.pastWarpSync &= ~step.lanes;
    return true;
  }
  Lanes members = masks[countr_zero(step.lanes)] & warp.values.live;
  warp.atWarpSync |= step.lanes;
  if (members & ~warp.atWarpSync) {
    step.group->watch(warp.changes);
    step.group->gathers = true;
    return false;
  }
  warp.pastWarpSync |= members & ~step.lanes;
  warp.atWarpSync &= ~(members | step.lanes);
  ++warp.changes;
  return true;
}

void Machine::arriveInCluster(const Step &step) {
  Warp &warp = step.warp;
  if (warp.owingClusterWait & step.lanes) {
    misuse(step.actor(),
           journal.nameOf(warp.index) +
               " arrives on the cluster's barrier twice, with no wait between",
           "follow each barrier.cluster.arrive with a barrier.cluster.wait");
    return journal.stop(Outcome::Stuck);
  }
  warp.inClusterPhase |= step.lanes;
  warp.owingClusterWait |= step.lanes;
  warp.clusterPhase = clusterPhase;
  order.release(warp.index, clusterClock);
  endClusterPhaseIfDue();
}

void Machine::endClusterPhaseIfDue() {
  if (none_of(warps, std::mem_fn(&Warp::inClusterPhase)) ||
      any_of(warps, [](const Warp &warp) {
        return warp.values.live & ~warp.inClusterPhase;
      }))
    return;
  for (Warp &warp : warps)
    warp.inClusterPhase = 0;
  previousClusterClock =
      std::exchange(clusterClock, std::exchange(lateExits, {}));
  outcome.phases[kClusterBarrierKey] =
      std::min(++clusterPhase, kPhasesThatWrap);
}

bool Machine::waitInCluster(const Step &step) {
  Warp &warp = step.warp;
  if (step.lanes & ~warp.owingClusterWait ||
      warp.clusterPhase == clusterPhase) {
    step.group->watch(clusterPhase);
    step.group->gathers = warp.values.live & ~warp.inClusterPhase;
    return false;
  }
  warp.owingClusterWait &= ~step.lanes;
  unsigned begin = journal.depthOf(warp.index);
  order.acquire(warp.index, previousClusterClock);
  journal.mark(
      step.actor(), TimelineMark::Wait, [] { return "the cluster's barrier"; },
      clusterPhase - 1, begin);
  return true;
}

bool Machine::changeRegisters(const Step &step) {
  Warp &warp = step.warp;
  uint32_t &pool =
      blocks[warp.rank].freeRegisters[warp.inBlock % Block::kPools];
  unsigned count = step->change.count;
  // A change in the wrong direction is for the proof of the pool to report.
  if (!setting.problem.entryCount ||
      step->isAlloc() != (count > warp.registers))
    return true;
  if (count > warp.registers + pool) {
    step.group->watch(pool);
    return false;
  }
  pool = pool + warp.registers - count;
  warp.registers = count;
  return true;
}
