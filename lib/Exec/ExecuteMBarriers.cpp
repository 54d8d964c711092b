//===- ExecuteMBarriers.cpp - The instructions that act on mbarriers ------===//

#include "Exec/Execute.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static constexpr uint64_t kMBarrierBytes = 8;

static std::optional<Target> locateMBarrier(Run &run, const Step &step,
                                            uint64_t address, Window window,
                                            Taint taint) {
  std::optional<Target> target = run.locate(
      step, address, {kMBarrierBytes, kMBarrierBytes, window, taint});
  if (!target)
    run.stop(Outcome::Undefined);
  return target;
}

MBarrier *exec::useMBarrier(Run &run, const Step &step, uint64_t address,
                            Window window, Taint taint) {
  std::optional<Target> target =
      locateMBarrier(run, step, address, window, taint);
  if (run.hasStopped())
    return nullptr;
  MBarrier *barrier = run.device.mbarriersByPlace.lookup(target->place.key());
  if (!barrier || !barrier->isValid()) {
    run.notify(&Observer::onInvalidMBarrier, step, target->place, barrier);
    run.stop(Outcome::Undefined);
    return nullptr;
  }
  run.touch({step, SharedAccess::BarrierUse, 0, &*target, 1, kMBarrierBytes});
  return barrier;
}

void exec::forEachAddress(
    Run &run, const Step &step, Input address,
    function_ref<void(const Step &, uint64_t, Taint)> visit) {
  const Slot *addresses = run.require(step, address);
  for (Lanes rest = step.lanes; rest && !run.hasStopped();) {
    Step same = step.only(rest & ~step.only(rest).lanesThatDiffer(address));
    rest &= ~same.lanes;
    visit(same, (*addresses)[same.firstLane()], addresses->taint);
  }
}

static void endPhaseIfComplete(Run &run, MBarrier &barrier) {
  if (!barrier.isPhaseComplete())
    return;
  run.notify(&Observer::onMBarrierPhaseEnd, barrier);
  barrier.beginNextPhase(run.device.order);
  run.notePhaseEnd(barrier.place.address, barrier.phase);
}

void exec::signalMBarrier(Run &run, const Step &step, MBarrier &barrier,
                          const MBarrierSignal &signal) {
  run.notify(&Observer::onMBarrierSignal, step, barrier, signal);
  ++run.memoryChanges;
  if (!barrier.canTake(signal))
    return run.stop(Outcome::Undefined);
  if (signal.kind == MBarrierSignal::UnsizedCopy &&
      barrier.unsizedCopies.empty()) {
    erase(run.awaitingSizes, &barrier);
    run.awaitingSizes.push_back(&barrier);
  }
  barrier.take(run.device.order, step.warp.index, signal);
  if (signal.kind == MBarrierSignal::Arrival ||
      signal.kind == MBarrierSignal::Bytes)
    endPhaseIfComplete(run, barrier);
}

bool exec::endUnsizedCopies(Run &run, MBarrier &barrier) {
  uint64_t bytes = barrier.bytesLeftToCopies();
  if (!bytes)
    return false;
  run.outcome.tensorCopies.addPhase(barrier.unsizedCopies, bytes);
  barrier.endUnsizedCopies();
  endPhaseIfComplete(run, barrier);
  return true;
}

/// Calls `change` for each barrier that an init or an inval names.
static void resetEach(Run &run, const Step &all, SharedPointer pointer,
                      function_ref<void(const Step &, MBarrier &)> change) {
  forEachAddress(
      run, all, pointer.address,
      [&](const Step &step, uint64_t address, Taint taint) {
        std::optional<Target> target =
            locateMBarrier(run, step, address, pointer.window, taint);
        if (!target)
          return;
        Device &device = run.device;
        run.touch(
            {step, SharedAccess::BarrierInit, 0, &*target, 1, kMBarrierBytes});
        MBarrier *&barrier = device.mbarriersByPlace[target->place.key()];
        if (!barrier)
          barrier = &device.mbarriers.emplace_back(target->place,
                                                   device.mbarriers.size());
        endUnsizedCopies(run, *barrier);
        run.outcome.tensorCopies.starts.insert(target->place.address);
        run.notify(&Observer::onMBarrierReset, step, *barrier);
        change(step, *barrier);
      });
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MBarrierInit &event) {
  const Slot *counts = run.require(step, event.count);
  resetEach(run, step, event.barrier, [&](const Step &some, MBarrier &barrier) {
    auto count = uint32_t((*counts)[some.firstLane()]);
    barrier.initialise(run.device.order, some.actor(), count);
    if (!event.allows(count))
      run.stop(Outcome::Undefined);
  });
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MBarrierInvalidate &event) {
  resetEach(run, step, event.barrier,
            [](const Step &, MBarrier &barrier) { barrier.invalidate(); });
  return StepResult::Done;
}

static uint64_t sumOverLanes(Run &run, const Step &step, Input input) {
  uint64_t sum = 0;
  if (const Slot *slot = run.require(step, input))
    for (unsigned lane : BitsOf{step.lanes})
      sum += uint32_t((*slot)[lane]);
  return sum;
}

static void arrive(Run &run, const Step &step, MBarrier *barrier,
                   Completion ending) {
  const auto &arrival = *step.as<event::MBarrierArrive>();
  uint64_t bytes = arrival.bytes ? sumOverLanes(run, step, arrival.bytes) : 0;
  uint64_t count = arrival.count ? sumOverLanes(run, step, arrival.count)
                                 : popcount(step.lanes);
  if (run.hasStopped())
    return;
  step.setResult({barrier->phase & 1});
  Strength strength = arrival.isRelaxed ? Strength::Relaxed : Strength::All;
  if (bytes || !arrival.counts)
    signalMBarrier(run, step, *barrier,
                   {MBarrierSignal::Expectation, bytes, strength, ending});
  if (arrival.counts)
    signalMBarrier(
        run, step, *barrier,
        {MBarrierSignal::Arrival, count, strength, ending, arrival.drops});
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MBarrierArrive &event) {
  Warp &warp = step.warp;
  Order &order = run.device.order;
  Completion ending = 0;
  if (event.after == AsyncQueue::Copy)
    ending = warp.copies.endOfAll(order, streamOf(warp.index, *event.after),
                                  step.lanes);
  else if (event.after)
    ending = warp.tcgen05.issue(order, step.lanes,
                                streamOf(warp.index, *event.after));
  forEachAddress(
      run, step, event.barrier.address,
      [&](const Step &some, uint64_t address, Taint taint) {
        if (!event.mask)
          return arrive(
              run, some,
              useMBarrier(run, some, address, event.barrier.window, taint),
              ending);
        if (const Slot *masks = run.require(some, event.mask))
          for (unsigned rank : BitsOf{uint16_t((*masks)[some.firstLane()])})
            arrive(run, some,
                   useMBarrier(run, some,
                               Place{rank, Place::of(address).address}.key(),
                               Window::Cluster, taint | masks->taint),
                   ending);
      });
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MBarrierBytes &event) {
  forEachAddress(
      run, step, event.barrier.address,
      [&](const Step &some, uint64_t address, Taint taint) {
        uint64_t bytes = sumOverLanes(run, some, event.bytes);
        if (MBarrier *barrier =
                useMBarrier(run, some, address, event.barrier.window, taint))
          signalMBarrier(run, some, *barrier,
                         {event.completes ? MBarrierSignal::Bytes
                                          : MBarrierSignal::Expectation,
                          bytes, Strength::Relaxed});
      });
  return StepResult::Done;
}

/// Completes one test of an mbarrier. A wait that a successful peek would skip
/// is ordered only after the phases that the peek was.
static void finishTest(Run &run, const Step &step, Peek test,
                       bool mayBeSkipped) {
  Warp &warp = step.warp;
  const MBarrier &barrier = *test.barrier;
  Peek *peek = find_if(
      warp.peeks, [&](const Peek &next) { return next.barrier == &barrier; });
  if (mayBeSkipped && (peek == warp.peeks.end() || peek->parity != test.parity))
    run.markUnproven(step.site.event,
                     "this wait is skipped if a test of another "
                     "mbarrier or phase has succeeded");
  else if (mayBeSkipped)
    test.phasesKnown = peek->phasesKnown;
  if (peek != warp.peeks.end())
    warp.peeks.erase(peek);
  bool isRelaxed = step.as<event::MBarrierTest>()->isRelaxed;
  // With values, a test that succeeds is as good as a wait.
  if (run.real ? !barrier.passes(test.parity) : !step.site.waits)
    return run.real ? void() : warp.peeks.push_back(test);
  if (step.site.waitsInLoop && barrier.phase == 1)
    run.outcome.coverage.ringBarriers.insert(barrier.place.address);
  run.notify(&Observer::onMBarrierWait, step, barrier, test.phasesKnown);
  barrier.acquire(run.device.order, warp.index,
                  isRelaxed ? Strength::Relaxed : Strength::All);
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MBarrierTest &event) {
  Warp &warp = step.warp;
  const Slot *parities = run.require(step, event.phase);
  SmallVector<Peek, 1> tests;
  forEachAddress(
      run, step, event.barrier.address,
      [&](const Step &some, uint64_t address, Taint taint) {
        bool parity = (*parities)[some.firstLane()] & 1;
        for (unsigned lane : BitsOf{some.lanesThatDiffer(event.phase)})
          if (((*parities)[lane] & 1) != parity)
            run.giveUp(step.site.event, "the lanes of a warp wait for "
                                        "different phases of one mbarrier");
        if (MBarrier *barrier =
                useMBarrier(run, some, address, event.barrier.window, taint))
          tests.push_back({barrier, parity, 0});
      });
  for (const Peek &test : tests)
    if (step.site.waits && !test.barrier->passes(test.parity)) {
      step.group->barrier = test.barrier;
      return blockOn(step, test.barrier->phase);
    }
  bool mayBeSkipped =
      step.site.waits && warp.peekedRegion &&
      binary_search(std::exchange(warp.peekedRegion, nullptr)->ops,
                    step.group->at);
  for (Peek &test : tests) {
    test.phasesKnown =
        test.barrier->phasesKnownTo(run.device.order, warp.index);
    finishTest(run, step, test, mayBeSkipped);
  }
  if (run.real) {
    step.setEachLane(0, [&](unsigned lane) {
      uint32_t address = Place::of(step[event.barrier.address][lane]).address;
      return any_of(tests, [&](const Peek &test) {
        return test.barrier->place.address == address &&
               test.barrier->passes(test.parity);
      });
    });
    return StepResult::Done;
  }
  // A peek may always come too early. Assume that it fails, which orders the
  // least.
  step.setResult({step.site.waits, step.site.waits ? 0 : kPeeked});
  return StepResult::Done;
}
