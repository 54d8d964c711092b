//===- Machine.cpp - One run of one cluster -------------------------------===//

#include "Proofs/Sync/Machine.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

Machine::Machine(SlotFiles &files, const Launch &launch,
                 const TensorSizes *sizes, uint64_t mostWork)
    : files(files), setting(files.setting), program(files.program),
      launch(launch), sizes(sizes), mostWork(mostWork),
      order(program.purpose.checksAccesses ? setting.warps() : 0),
      journal(setting, order), outcome(journal.outcome), shadow(journal),
      tmem(journal), blocks(setting.blocks()), warpgroups(setting.warps()),
      visits(2 * program.forks.size() * setting.warps()),
      mostVisits(2 * program.forks.size()), forkTaints(program.forks.size()) {
  files.launch = &launch;
  files.laneOps = 0;
  ++files.run;
  warps.reserve(setting.warps());
  for (unsigned index = 0; index < setting.warps(); ++index) {
    Warp &warp = warps.emplace_back(files, index);
    warp.registers =
        alignTo(setting.problem.entryCount.value_or(0), kRegisterGranule);
    blocks[warp.rank].liveWarps |= 1u << warp.inBlock;
  }
}

Outcome Machine::run() {
  bool isLost = false;
  while (!journal.hasStopped()) {
    bool hasMoved = false;
    for (Warp &warp : warps) {
      hasMoved |= !warp.isLost && runWarp(warp);
      // What the others do until they need this warp is real, and can show why
      // it has read what nobody wrote.
      if (outcome.end == Outcome::Lost && order.isKept()) {
        isLost = warp.isLost = true;
        outcome.end = Outcome::Finished;
        if (warp.prematureWait)
          misuse({warp.index, warp.prematureWait},
                 "this wait of " + journal.nameOf(warp.index) +
                     " passes before any phase has ended, and the warp then "
                     "acts on a number that nothing has written",
                 "a first wait that has to block takes parity 0");
      }
    }
    outcome.work += warps.size() / 4;
    if (!hasMoved && (isLost || !resolveStall()))
      break;
  }
  if (isLost)
    outcome.end = Outcome::Lost;
  if (!journal.hasStopped()) {
    if (any_of(blocks, std::mem_fn(&Block::liveWarps)))
      reportDeadlock();
    else
      finish();
  }
  for (auto [fork, taint] : enumerate(forkTaints)) {
    outcome.used |= taint & kWords;
    if (std::min(mostVisits[2 * fork], mostVisits[2 * fork + 1]) <
        kPhasesThatWrap)
      for (unsigned bit : BitsOf{taint & kWords})
        ++outcome.promise[bit];
  }
  // A ring that wraps is worth more than a branch that is taken.
  for (unsigned phases : make_second_range(outcome.phases)) {
    outcome.score += 2 * uint64_t(phases);
    outcome.reach += std::min(phases, 2u);
  }
  return std::move(outcome);
}

bool Machine::resolveStall() {
  erase_if(holding,
           [](const MBarrier *barrier) { return !barrier->isHolding(); });
  if (any_of(holding, std::mem_fn(&MBarrier::absorb)))
    return true;
  if (std::exchange(waitsForStall, false)) {
    ++stalls;
    return true;
  }
  bool hasReleased = false;
  for (Warp &warp : warps)
    if (any_of(warp.groups, std::mem_fn(&LaneGroup::isReady)))
      hasReleased = warp.mayRunAhead = true;
  return hasReleased;
}

const Slot *Machine::require(const Step &step, Operand operand) {
  const Slot &slot = step.warp.values[step.site[operand]];
  outcome.used |= slot.taint & kWords;
  if (!(slot.unusable() & step.lanes))
    return &slot;
  journal.giveUp(step.site.place.event,
                 slot.taint & kPeeked
                     ? "an operand depends on whether a test of an mbarrier "
                       "comes early or late"
                     : "an operand of a barrier or a copy depends on data that "
                       "kopt cannot follow");
  return nullptr;
}

bool Machine::happen(const Step &step) {
  Warp &warp = step.warp;
  switch (step->kind) {
  case Event::RegisterChange:
    return changeRegisters(step);
  case Event::BarrierSync:
  case Event::BarrierArrive:
    gatherAtBarrier(step);
    break;
  case Event::ClusterArrive:
    arriveInCluster(step);
    break;
  case Event::ClusterWait:
    return waitInCluster(step);
  case Event::WarpSync:
    return syncWarp(step);
  case Event::MBarrierInit:
  case Event::MBarrierInvalidate:
    initialiseBarriers(step);
    break;
  case Event::MBarrierArrive:
  case Event::MBarrierExpect:
  case Event::MBarrierComplete:
    arriveOnBarriers(step);
    break;
  case Event::MBarrierTest:
    return testBarriers(step);
  case Event::SharedLoad:
  case Event::SharedStore:
  case Event::SharedAtomic:
  case Event::GlobalWrite:
    if (step->mapField != MapField::Other ||
        (step->kind == Event::GlobalWrite && step.site.has(Operand::Source)))
      editMap(step);
    else
      access(step);
    break;
  case Event::AsyncCopy:
    return copy(step);
  case Event::Mma:
    multiply(step);
    break;
  case Event::TmemAlloc:
  case Event::TmemDealloc:
  case Event::TmemRelinquish:
    manageTmem(step);
    break;
  case Event::TmemLoad:
  case Event::TmemStore:
    step->queue ? multiply(step) : transferTmem(step);
    break;
  case Event::TmemLoadWait:
  case Event::TmemStoreWait:
    waitForTmem(step);
    break;
  case Event::GroupCommit:
    if (step->queue == AsyncQueue::Wgmma)
      warp.wgmmaGroups.push_back(warp.wgmmaCount);
    else
      (step->queue == AsyncQueue::Copy ? warp.copies : warp.bulkCopies)
          .commit(step.lanes);
    break;
  case Event::GroupWait:
    return waitForGroups(step);
  case Event::ProxyFence:
    order.fenceProxy(warp.index);
    break;
  case Event::Trap:
    journal.doubt(step.site.place.event, "the kernel traps");
    journal.stop(Outcome::Trapped);
    break;
  default:
    journal.giveUp(step.site.place.event,
                   "kopt does not understand " + step->text);
  }
  return true;
}

void Machine::exit(Warp &warp, Lanes lanes) {
  warp.values.live &= ~lanes;
  ++warp.changes;
  arriveIfGathered(warp);
  if (!warp.values.live) {
    Block &block = blocks[warp.rank];
    journal.mark({warp.index}, TimelineMark::Exit);
    order.release(warp.index, block.exits);
    // An exit counts as an arrival, in the first phase that the warp has none
    // in.
    order.release(warp.index, warp.inClusterPhase ? lateExits : clusterClock);
    block.liveWarps &= ~(1u << warp.inBlock);
    for (unsigned id = 0; id < Block::kNamedBarriers; ++id)
      endPhaseIfDue(warp.rank, id);
  }
  endClusterPhaseIfDue();
}

void Machine::finish() {
  for (MBarrier *barrier : holding)
    barrier->reportHeldCopy();
  for (auto [key, visit] : lastVisits) {
    auto [event, warp, rank] = key;
    const Clock &exits = blocks[rank].exits;
    if (visit.ending ? order.isDone(visit.ending, exits)
                     : Order::precedes(visit.stamp, exits))
      continue;
    if (rank == warps[warp].rank)
      misuse({warp, event},
             formatv("the block can exit while a copy of {0} is in flight: "
                     "nothing waits for the phase that it signals",
                     journal.nameOf(warp)),
             "check the parity of the waits, and that the consumers take as "
             "many steps as the producer");
    if (rank == warps[warp].rank ||
        !journal.isNew(Rule::ClusterEarlyExit, event))
      continue;
    journal.add(
        warp,
        {Rule::ClusterEarlyExit, event,
         formatv("block {0} can exit before {1} has {2} its shared memory here",
                 rank, journal.nameOf(warp),
                 event->kind == Event::MBarrierArrive
                     ? "arrived on an mbarrier in"
                     : "finished with"),
         "end the kernel with a barrier of the cluster, or let each block wait "
         "for its last "
         "arrivals and copies"});
  }
  findTmemLeaks();
}
