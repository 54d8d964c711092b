//===- ExecuteWarp.cpp - Events that involve no other warp ----------------===//

#include "Exec/Execute.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// Lanes at two different instructions can synchronise if both are of one kind.
static bool areAlike(const Event &one, const Event &other) {
  const auto *first = one.as<event::WarpExchange>(),
             *second = other.as<event::WarpExchange>();
  return first && second ? first->kind == second->kind : first == second;
}

/// Passes each shuffle or vote the values of the lanes at the other
/// instructions.
static void shareExchangedValues(Run &run, Warp &warp,
                                 ArrayRef<Meeting> meetings) {
  auto exchangedValueOf = [](const Meeting &meeting) -> std::optional<Ref> {
    const auto *exchange = meeting.site->event->as<event::WarpExchange>();
    return exchange && exchange->value
               ? meeting.site->inputs[exchange->value.position]
               : std::nullopt;
  };
  for (const Meeting &own : meetings) {
    warp.values.exchangeLanes |= own.lanes;
    std::optional<Ref> target = exchangedValueOf(own);
    for (const Meeting &other : meetings) {
      if (!target || other.site == own.site)
        continue;
      if (run.program.isInvariant(*target))
        return run.giveUp(
            own.site->event,
            "lanes exchange values from two different instructions");
      std::optional<Ref> source = exchangedValueOf(other);
      for (unsigned lane : BitsOf{other.lanes})
        warp.values.set(*target,
                        source ? warp.values[*source].scalarIn(lane) : Scalar(),
                        1u << lane);
    }
  }
}

/// Waits for the lanes of the mask that have not exited.
static StepResult meet(Run &run, const Step &step, Input mask) {
  Warp &warp = step.warp;
  if (!step.isCertain() || !step.numberOf(mask))
    return StepResult::Done;
  if (!(step.lanes & ~warp.haveMet)) {
    warp.haveMet &= ~step.lanes;
    warp.values.exchangeLanes = warp.metWith[step.firstLane()];
    return StepResult::Done;
  }
  const Slot &masks = run.use(step, mask);
  Lanes members = 0;
  for (unsigned lane :
       BitsOf{masks.differs ? step.lanes : step.lanes & -step.lanes})
    members |= masks[lane];
  members &= warp.values.live & ~warp.uncertainLanes;
  warp.values.exchangeLanes = 0;
  erase_if(warp.meetings,
           [&](const Meeting &earlier) { return earlier.lanes & step.lanes; });
  if (!(members & ~step.lanes))
    return StepResult::Done;

  Meeting *others = std::stable_partition(
      warp.meetings.begin(), warp.meetings.end(), [&](const Meeting &other) {
        return !(other.lanes & members) ||
               !areAlike(*other.site->event, step.event());
      });
  size_t first = others - warp.meetings.begin();
  warp.meetings.push_back({&step.site, step.lanes});
  Lanes present = 0;
  for (const Meeting &meeting : drop_begin(warp.meetings, first))
    present |= meeting.lanes;
  if (members & ~present) {
    step.group->gathers = true;
    return blockOn(step, warp.changes);
  }
  shareExchangedValues(run, warp, ArrayRef(warp.meetings).drop_front(first));
  warp.meetings.truncate(first);
  warp.haveMet |= present & ~step.lanes;
  for (unsigned lane : BitsOf{present})
    warp.metWith[lane] = present;
  ++warp.changes;
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::WarpSync &event) {
  run.device.order.tick(step.warp.index);
  return meet(run, step, event.mask);
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::WarpExchange &event) {
  // Kernels rely on a shuffle to order their lanes' accesses.
  if (event.kind == event::WarpExchange::Shuffle)
    run.device.order.tick(step.warp.index);
  return meet(run, step, event.mask);
}

StepResult exec::execute(Run &, const Step &step, const event::ActiveLanes &) {
  step.setResult(step.isCertain() && !step.warp.uncertainLanes
                     ? Scalar{step.lanes}
                     : Scalar());
  return StepResult::Done;
}

// A fence that may be skipped orders nothing.

StepResult exec::execute(Run &run, const Step &step,
                         const event::MemoryFence &event) {
  if (step.isCertain())
    run.device.order.fence(step.warp.index, event);
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::ProxyFence &event) {
  run.device.asyncFences.add(run.device.order, step.warp.index, step.warp.rank,
                             event);
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MapFence &event) {
  if (step.isCertain())
    run.device.mapFences.add(
        run.device.order, step.warp.index, step.warp.rank,
        {event.map ? event::ProxyFence::Acquire : event::ProxyFence::Release});
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::Require &event) {
  const Slot &holds = run.use(step, event.condition);
  for (unsigned lane :
       BitsOf{step.isCertain() ? step.lanes & ~holds.unusable() : 0}) {
    if (holds[lane])
      continue;
    run.trap(step.only(1u << lane),
             "the requirement '" + event.message + "' fails", holds.taint);
    run.outcome.failedRequirement = step.site.event;
    run.outcome.trapTaint = holds.taint;
  }
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step, const event::Trap &) {
  run.trap(step, "the kernel traps");
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::Unknown &event) {
  run.giveUp(step.site.event, "kopt does not understand " + event.what);
  return StepResult::Done;
}

// These change nothing that the executor keeps, though a check may watch them.

StepResult exec::execute(Run &, const Step &, const event::WholeWarpOp &) {
  return StepResult::Done;
}

StepResult exec::execute(Run &, const Step &, const event::WgmmaRegisterUse &) {
  return StepResult::Done;
}

StepResult exec::execute(Run &, const Step &, const event::SameInBlocks &) {
  return StepResult::Done;
}

StepResult exec::execute(Run &, const Step &, const event::QueryCancel &) {
  return StepResult::Done;
}

StepResult exec::execute(Run &, const Step &, const event::GlobalAcquire &) {
  return StepResult::Done;
}

StepResult exec::execute(Run &, const Step &, const event::GridWait &) {
  return StepResult::Done;
}

StepResult exec::execute(Run &, const Step &, const event::Wait &) {
  return StepResult::Done;
}

StepResult exec::execute(Run &, const Step &, const event::BufferEffect &) {
  return StepResult::Done;
}
