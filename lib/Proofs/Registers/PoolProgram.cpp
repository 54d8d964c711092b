//===- PoolProgram.cpp - The steps of a warpgroup that bear on the pool ---===//

#include "Proofs/Registers/PoolProgram.h"

#include "llvm/ADT/BitVector.h"

using namespace kopt;
using namespace llvm;

static bool isBarrier(const Event *event) {
  return event &&
         is_contained({Event::BarrierSync, Event::BarrierArrive}, event->kind);
}

namespace {

/// Who uses one barrier id.
struct BarrierCensus {
  /// Some use is not by a whole warpgroup, or has a count that is not known, so
  /// arrivals cannot be counted.
  bool uncountable = false;
  /// Some user does not wait, and so may arrive twice in one phase.
  bool hasArrive = false;
  ThreadSet users;
};
using Census = std::array<BarrierCensus, kClusterBarrier + 1>;

} // namespace

static void takeCensus(const Route &route, Census &census) {
  BitVector divergent(route.steps.size());
  for (unsigned step = 0; step < route.end(); ++step)
    if (route.steps[step].decision.diverges && !divergent[step])
      for (unsigned inside : route.regionOf(step))
        divergent.set(inside);

  for (unsigned step = 0; step < route.end(); ++step) {
    if (!isBarrier(route.eventAt(step)))
      continue;
    BarrierUse use = route.barrierAt(step);
    if (!use.id) {
      // Barrier 0 belongs to the whole block by convention.
      for (unsigned id = 1; id < kClusterBarrier; ++id)
        census[id].uncountable = true;
      continue;
    }
    census[*use.id].users |= route.threads;
    census[*use.id].hasArrive |=
        route.eventAt(step)->kind == Event::BarrierArrive &&
        use.id != kClusterBarrier;
    census[*use.id].uncountable |= divergent[step] || !use.threads ||
                                   (*use.threads % kWarpgroupSize &&
                                    use.threads != route.flow.threadCount);
  }
}

static void translateEvent(const Route &route, unsigned index,
                           const Census &census, PoolStep &step) {
  step.event = route.eventAt(index);
  step.kind = PoolStep::Skip;
  if (!step.event)
    return;
  switch (step.event->kind) {
  case Event::RegisterChange:
    step.kind = PoolStep::Change;
    return;
  case Event::SystemCall:
    step.kind = PoolStep::SystemCall;
    return;
  case Event::Wait:
  case Event::OpaqueCall:
    step.kind = PoolStep::Wait;
    return;
  case Event::Memory:
    return;
  case Event::ClusterWait:
    step.kind = census[kClusterBarrier].uncountable ? PoolStep::Wait
                                                    : PoolStep::ClusterWait;
    return;
  case Event::BarrierSync:
  case Event::BarrierArrive:
    break;
  }
  bool waits = step.event->kind == Event::BarrierSync;
  BarrierUse use = route.barrierAt(index);
  if (!use.id || !use.threads || census[*use.id].uncountable) {
    step.kind = waits ? PoolStep::Wait : PoolStep::Skip;
    return;
  }
  step.kind = waits ? PoolStep::Sync : PoolStep::Arrive;
  if (*use.id != kClusterBarrier && use.threads == route.threads.count())
    step.kind = waits ? PoolStep::LocalSync : PoolStep::Skip;
  step.barrier = *use.id;
  step.barrierThreads = *use.threads;
  step.excusesExited = use.excusesExited;
  step.oversubscribed =
      census[*use.id].hasArrive || census[*use.id].users.count() > *use.threads;
}

/// A decision stays only if it is made by the whole warpgroup and matters.
/// Otherwise the warpgroup goes straight to the join, by way of one wait and
/// one call if the region has such steps.
static void translateDecision(const Route &route, unsigned index,
                              PoolProgram &program) {
  const Step &source = route.steps[index];
  const Event *wait = nullptr, *call = nullptr;
  bool matters = false;
  for (unsigned inside : route.regionOf(index)) {
    const Event *event = route.eventAt(inside);
    if (!event || event->kind == Event::Memory)
      continue;
    matters = true;
    if (event->kind == Event::SystemCall)
      call = call ? call : event;
    else if (event->kind != Event::BarrierArrive)
      wait = wait ? wait : event;
  }

  PoolStep fork;
  if (matters && !source.decision.diverges) {
    fork.kind = PoolStep::Decide;
    fork.next = source.next;
    fork.decision = source.decision;
  } else {
    fork.kind = PoolStep::Skip;
    fork.next = {source.join};
    for (auto [kind, event] :
         {std::pair(PoolStep::Wait, wait), {PoolStep::SystemCall, call}}) {
      if (!event)
        continue;
      PoolStep &summary = program.steps.emplace_back();
      summary.kind = kind;
      summary.event = event;
      summary.next =
          std::exchange(fork.next, {unsigned(program.steps.size() - 1)});
    }
  }
  program.steps[index] = std::move(fork);
}

static void bypassSkips(PoolProgram &program, unsigned end) {
  auto resolve = [&](unsigned &target) {
    // More hops than there are steps is an empty endless loop.
    for (size_t hops = 0; program.steps[target].kind == PoolStep::Skip; ++hops)
      target = hops > program.steps.size() ? end
                                           : program.steps[target].next.front();
  };
  for (PoolStep &step : reverse(program.steps))
    for_each(step.next, resolve);
  resolve(program.start);
}

static void lookAhead(PoolProgram &program) {
  for (PoolStep &step : program.steps) {
    step.changeAhead = step.kind == PoolStep::Change;
    step.callAhead = step.kind == PoolStep::SystemCall;
    if (step.changeAhead && step.event->change.direction == RegisterChange::Dec)
      step.deallocAhead = step.event;
    if (step.kind == PoolStep::Decide && step.decision.key)
      step.keysAhead = {step.decision.key};
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (PoolStep &step : reverse(program.steps)) {
      auto summary = [&] {
        return std::tuple(step.changeAhead, step.callAhead, step.deallocAhead,
                          step.keysAhead.size());
      };
      auto before = summary();
      for (unsigned index : step.next) {
        const PoolStep &next = program.steps[index];
        step.changeAhead |= next.changeAhead;
        step.callAhead |= next.callAhead;
        step.deallocAhead =
            step.deallocAhead ? step.deallocAhead : next.deallocAhead;
        SmallVector<unsigned> keys;
        std::set_union(step.keysAhead.begin(), step.keysAhead.end(),
                       next.keysAhead.begin(), next.keysAhead.end(),
                       std::back_inserter(keys));
        step.keysAhead = std::move(keys);
      }
      changed |= before != summary();
    }
  }
}

std::vector<PoolProgram> kopt::buildPoolPrograms(ArrayRef<Route> routes) {
  Census census;
  for (const Route &route : routes)
    takeCensus(route, census);

  std::vector<PoolProgram> programs;
  for (const Route &route : routes) {
    PoolProgram &program = programs.emplace_back();
    program.steps.resize(route.steps.size());
    for (auto [index, step] : enumerate(route.steps)) {
      program.steps[index].next = step.next;
      // A block with an event never ends in a decision.
      if (step.next.size() == 1)
        translateEvent(route, index, census, program.steps[index]);
      else if (step.next.size() == 2)
        translateDecision(route, index, program);
    }
    bypassSkips(program, route.end());
    lookAhead(program);
  }
  return programs;
}
