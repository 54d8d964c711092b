//===- ExecuteBarriers.cpp - Named barriers, the cluster's, and exits -----===//

#include "Exec/Execute.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static void endPhaseIfComplete(Run &run, unsigned rank, unsigned id) {
  Block &block = run.device.blocks[rank];
  NamedBarrier &barrier = block.barriers[id];
  if (!barrier.isPhaseComplete(block.liveWarps))
    return;
  run.notify(&Observer::onNamedPhaseEnd, rank, id);
  for (unsigned member : BitsOf{barrier.waiting}) {
    Warp &warp = run.warps[rank * run.shape.warpsPerBlock() + member];
    run.device.order.acquire(warp.index, barrier.clock);
    if (!barrier.first.threads)
      run.device.order.acquire(warp.index, block.exits);
    warp.reduction = barrier.reduction();
    warp.isAtBarrier = false;
    ++warp.changes;
  }
  barrier.beginNextPhase();
  run.notePhaseEnd(keyOfNamedBarrier(id), barrier.phase);
}

static void refuse(Run &run, const NamedArrival &arrival,
                   NamedBarrier::Refusal refusal) {
  run.notify(&Observer::onNamedRefusal, arrival, refusal);
  run.stop(Outcome::Undefined);
}

static void arriveIfGathered(Run &run, Warp &warp) {
  NamedArrival &arrival = warp.arrival;
  if (!arrival.lanes || warp.values.live & ~arrival.lanes)
    return;
  NamedBarrier &barrier = run.blockOf(warp).barriers[arrival.id];
  if (auto refusal = barrier.refuses(arrival, run.shape.warpsPerBlock()))
    return refuse(run, arrival, *refusal);
  run.notify(&Observer::onNamedArrival, arrival);
  barrier.arrive(run.device.order, arrival, warp.inBlock);
  arrival.lanes = 0;
  endPhaseIfComplete(run, warp.rank, arrival.id);
}

static Scalar countVotes(const Step &step, Input predicate) {
  if (!step.has(predicate))
    return {};
  const Slot &slot = step[predicate];
  if (slot.unusable() & step.lanes)
    return {std::nullopt, slot.taint & kInputBits};
  uint64_t votes = 0;
  for (unsigned lane : BitsOf{step.lanes})
    votes += slot[lane] & 1;
  return {votes, slot.taint};
}

static void gather(Run &run, const Step &step,
                   const event::NamedBarrier &barrier) {
  Warp &warp = step.warp;
  const Slot *ids = run.require(step, barrier.id);
  const Slot *counts =
      barrier.threads ? run.require(step, barrier.threads) : nullptr;
  if (run.hasStopped())
    return;
  NamedArrival arrival{step.actor(), uint32_t((*ids)[step.firstLane()])};
  arrival.taint = ids->taint | (counts ? counts->taint : 0);
  // Except in an arrive, a count of 0 means the whole block.
  if (uint32_t count = counts ? (*counts)[step.firstLane()] : 0;
      count || !barrier.waits)
    arrival.threads = counts ? std::optional(count) : std::nullopt;
  bool isPartial = step.lanes != warp.values.live;
  if (step.lanesThatDiffer(barrier.id) ||
      (isPartial && !barrier.waits && !barrier.isAligned) ||
      (warp.arrival.lanes && warp.arrival.id != arrival.id))
    return run.giveUp(
        step.site.event,
        "the lanes of a warp do not come to the same named barrier");
  if (auto refusal = NamedBarrier::validate(arrival))
    return refuse(run, arrival, *refusal);
  arrival.lanes = warp.arrival.lanes | step.lanes;
  arrival.votes = sumOf(countVotes(step, barrier.predicate),
                        warp.arrival.lanes ? warp.arrival.votes : Scalar{0});
  if (run.real && barrier.predicate)
    run.use(step, barrier.predicate);
  warp.arrival = arrival;
  warp.isAtBarrier |= barrier.waits;
  arriveIfGathered(run, warp);
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::NamedBarrier &event) {
  gather(run, step, event);
  return StepResult::Done;
}

StepResult exec::awaitNamedBarrier(const Step &step) {
  Warp &warp = step.warp;
  if (warp.isAtBarrier) {
    step.group->gathers = warp.arrival.lanes;
    return blockOn(step, warp.changes);
  }
  step.setResult(warp.reduction);
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::ClusterArrive &event) {
  ClusterBarrier &barrier = run.device.clusterBarrier;
  if (barrier.canArrive(step.warp.index, step.lanes))
    barrier.arrive(run.device.order, step.warp.index, step.lanes,
                   event.isRelaxed);
  else
    run.stop(Outcome::Undefined);
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::ClusterWait &) {
  ClusterBarrier &barrier = run.device.clusterBarrier;
  if (!barrier.tryWait(run.device.order, step.warp.index, step.lanes)) {
    step.group->gathers = barrier.missingLanesOf(step.warp.index);
    return blockOn(step, barrier.phase);
  }
  run.notePhaseEnd(kClusterBarrierKey, barrier.phase);
  run.notify(&Observer::onClusterWait, step);
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::SetRegisters &event) {
  RegisterFile &registers = run.blockOf(step.warp).registers;
  return registers.tryChange(step.warp.inBlock, event.change)
             ? StepResult::Done
             : blockOn(step, registers.poolOf(step.warp.inBlock));
}

void exec::exitLanes(Run &run, Warp &warp, Lanes lanes) {
  warp.values.live &= ~lanes;
  ++warp.changes;
  arriveIfGathered(run, warp);
  if (!warp.values.live) {
    Block &block = run.blockOf(warp);
    run.notify(&Observer::onExit, warp);
    run.device.order.release(warp.index, block.exits);
    block.liveWarps &= ~(1u << warp.inBlock);
    for (unsigned id = 0; id < kNamedBarriers; ++id)
      endPhaseIfComplete(run, warp.rank, id);
  }
  run.device.clusterBarrier.exit(run.device.order, warp.index, lanes);
}
