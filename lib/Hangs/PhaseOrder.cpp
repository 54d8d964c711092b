//===- PhaseOrder.cpp - Orderings that make all schedules equivalent ------===//

#include "Hangs/PhaseOrder.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

// A warp's index is also that of its holder.
PhaseOrder::PhaseOrder(Run &run)
    : run(run), clusterArrivals(run.warps.size()),
      clusterEnded(clusterArrivals + 1) {
  graph.warps = run.warps.size();
  graph.holders = clusterEnded + 1;
}

OrderGraph PhaseOrder::emptyGraph() const { return graph; }

void PhaseOrder::restart() {
  trace = {};
  arriving.clear();
  clusterPhase = run.device.clusterBarrier.phase;
}

void PhaseOrder::add(OrderStep::Kind kind, unsigned first, unsigned second) {
  trace.steps.push_back({kind, first, second});
  trace.events.push_back(current);
}

unsigned PhaseOrder::addGroup() {
  graph.groups.emplace_back();
  return graph.groups.size() - 1;
}

PhaseOrder::Single PhaseOrder::addSingle() {
  Single single{graph.facts++, addGroup()};
  graph.groups.back().push_back(single.fact);
  return single;
}

unsigned PhaseOrder::factOf(ByWarp &all, unsigned warp) {
  auto [entry, isNew] = all.facts.try_emplace(warp, graph.facts);
  if (isNew)
    graph.groups[all.group].push_back(graph.facts++);
  return entry->second;
}

PhaseOrder::OfMBarrier &PhaseOrder::stateOf(const MBarrier &barrier) {
  while (mbarriers.size() <= barrier.index)
    mbarriers.push_back({graph.holders++,
                         graph.holders++,
                         graph.holders++,
                         addSingle(),
                         addSingle(),
                         {addGroup(), {}}});
  return mbarriers[barrier.index];
}

PhaseOrder::OfNamedBarrier &PhaseOrder::stateOf(unsigned block, unsigned id) {
  auto [entry, isNew] = namedBarriers.try_emplace(block * kNamedBarriers + id);
  if (isNew)
    entry->second = {graph.holders++, addSingle()};
  return entry->second;
}

PhaseOrder::OfWord &PhaseOrder::stateOf(uint32_t word) {
  auto [entry, isNew] = words.try_emplace(word);
  if (isNew)
    entry->second = {addSingle(), {addGroup(), {}}};
  return entry->second;
}

void PhaseOrder::noteRead(const Step &step, uint32_t word) {
  OfWord &state = stateOf(word);
  unsigned warp = step.warp.index;
  current = step.site.event;
  add(OrderStep::Need, state.write.group, warp);
  add(OrderStep::Occur, factOf(state.reads, warp), warp);
}

void PhaseOrder::noteWrite(const Step &step, uint32_t word) {
  OfWord &state = stateOf(word);
  unsigned warp = step.warp.index;
  EventEffects effects = memoryEffectsOf(step.event());
  current = step.site.event;
  add(OrderStep::Need, state.write.group, warp);
  add(OrderStep::Need, state.reads.group, warp);
  add(OrderStep::Occur, state.write.fact,
      effects.isAsync || effects.barrier ? OrderStep::kNobody : warp);
  if (effects.barrier)
    arriving.push_back(word);
}

EventKinds PhaseOrder::watchedKinds() const {
  return kindsOf<event::ClusterArrive>();
}

void PhaseOrder::noteClusterPhase() {
  uint32_t phase = run.device.clusterBarrier.phase;
  if (std::exchange(clusterPhase, phase) != phase)
    add(OrderStep::Inform, clusterArrivals, clusterEnded);
}

void PhaseOrder::onInstruction(const Step &step) {
  noteClusterPhase();
  add(OrderStep::Inform, step.warp.index, clusterArrivals);
}

void PhaseOrder::onClusterWait(const Step &step) {
  noteClusterPhase();
  add(OrderStep::Inform, clusterEnded, step.warp.index);
}

void PhaseOrder::onNamedArrival(const NamedArrival &arrival) {
  unsigned warp = arrival.actor.warp;
  OfNamedBarrier &state = stateOf(run.shape.rankOf(warp), arrival.id);
  current = arrival.actor.event;
  add(OrderStep::Need, state.end.group, warp);
  add(OrderStep::Inform, warp, state.arrivals);
}

void PhaseOrder::onNamedPhaseEnd(unsigned block, unsigned id) {
  OfNamedBarrier &state = stateOf(block, id);
  add(OrderStep::Occur, state.end.fact, state.arrivals);
  for (unsigned member : BitsOf{run.device.blocks[block].barriers[id].waiting})
    add(OrderStep::Inform, state.arrivals,
        block * run.shape.warpsPerBlock() + member);
}

/// The init counts as the end of the two phases before the first.
void PhaseOrder::onMBarrierReset(const Step &step, const MBarrier &barrier) {
  if (barrier.isValid())
    return run.giveUp(step.site.event,
                      "an mbarrier is initialised again or invalidated here");
  OfMBarrier &state = stateOf(barrier);
  add(OrderStep::Occur, state.end.fact, step.warp.index);
  add(OrderStep::Copy, state.end.fact, state.endBefore.fact);
}

void PhaseOrder::onMBarrierSignal(const Step &step, const MBarrier &barrier,
                                  const MBarrierSignal &signal) {
  if (signal.kind == MBarrierSignal::UnsizedCopy)
    return run.giveUp(step.site.event,
                      "kopt does not know how many bytes this copy transfers");
  // The barrier's count would then depend on the schedule.
  if (signal.drops)
    return run.giveUp(step.site.event, "a warp drops out of an mbarrier here");
  OfMBarrier &state = stateOf(barrier);
  unsigned warp = step.warp.index;
  current = step.site.event;
  // The phases of a barrier that nobody waits on do not matter.
  add(OrderStep::NeedIfWatched, state.end.group, warp);
  if (signal.kind == MBarrierSignal::Expectation)
    return add(OrderStep::Occur, factOf(state.visits, warp), warp);
  if (signal.kind == MBarrierSignal::Arrival)
    add(OrderStep::Inform, warp, state.arrivals);
  add(OrderStep::Inform, warp, state.signals);
  for (uint32_t word : std::exchange(arriving, {}))
    add(OrderStep::Occur, stateOf(word).write.fact, state.signals);
}

void PhaseOrder::onMBarrierPhaseEnd(const MBarrier &barrier) {
  OfMBarrier &state = stateOf(barrier);
  add(OrderStep::Need, state.visits.group, state.arrivals);
  add(OrderStep::Copy, state.end.fact, state.endBefore.fact);
  add(OrderStep::Occur, state.end.fact, state.signals);
  add(OrderStep::Inform, state.signals, state.ended);
}

void PhaseOrder::onMBarrierWait(const Step &step, const MBarrier &barrier,
                                unsigned) {
  OfMBarrier &state = stateOf(barrier);
  unsigned warp = step.warp.index;
  current = step.site.event;
  add(OrderStep::Watch, state.end.group, warp);
  add(OrderStep::Need, state.endBefore.group, warp);
  add(OrderStep::Inform, state.ended, warp);
  add(OrderStep::Occur, factOf(state.visits, warp), warp);
}
