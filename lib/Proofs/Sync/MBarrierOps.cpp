//===- MBarrierOps.cpp - The instructions that act on mbarriers -----------===//

#include "Proofs/Sync/Machine.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

static constexpr uint64_t kMBarrierBytes = 8;

std::optional<Machine::Target> Machine::locateBarrier(const Step &step,
                                                      uint64_t address) {
  bool isCluster = step->has(Trait::Cluster) || step->has(Trait::Pair) ||
                   step->has(Trait::Multicast) || step->has(Trait::Generic) ||
                   step->queue == AsyncQueue::Tcgen05;
  std::optional<Target> target =
      locate(step, address,
             {kMBarrierBytes, kMBarrierBytes, isCluster,
              step.warp.values[step.site[Operand::Barrier]].taint});
  if (!target)
    journal.stop(Outcome::Stuck);
  return target;
}

MBarrier *Machine::useBarrier(const Step &step, std::optional<Target> target) {
  if (!target)
    return nullptr;
  auto found = mbarriers.find(target->place.key());
  if (found == mbarriers.end() || !found->second.isValid()) {
    misuse(step.actor(),
           formatv("{0} can use {1} {2}", journal.nameOf(step.warp.index),
                   journal.nameOfBarrier(target->place),
                   found == mbarriers.end()
                       ? "before any mbarrier.init has set it up"
                       : "after its mbarrier.inval"),
           "initialise it, and pass a barrier of all that use it before the "
           "first does; if other blocks do, that is the cluster's");
    journal.stop(Outcome::Stuck);
    return nullptr;
  }
  if (order.isKept()) {
    shadow.begin({Access::BarrierUse, &step.site, step.warp.index});
    touch(step, *target, kMBarrierBytes, 0);
  }
  return &found->second;
}

void Machine::forEachBarrier(const Step &step,
                             function_ref<void(const Step &, Target)> visit) {
  const Slot *addresses = require(step, Operand::Barrier);
  for (Lanes rest = step.lanes; rest && !journal.hasStopped();) {
    uint64_t address = (*addresses)[countr_zero(rest)];
    Lanes same = rest;
    for (unsigned lane : BitsOf{addresses->differs ? rest : 0})
      same &= ~(Lanes((*addresses)[lane] != address) << lane);
    rest &= ~same;
    if (std::optional<Target> target = locateBarrier(step, address))
      visit(step.only(same), *target);
  }
}

void Machine::initialiseBarriers(const Step &all) {
  forEachBarrier(all, [&](const Step &step, Target target) {
    if (order.isKept()) {
      shadow.begin({Access::Write, &step.site, step.warp.index});
      touch(step, target, kMBarrierBytes, 0);
    }
    MBarrier &barrier =
        mbarriers.try_emplace(target.place.key(), journal, target.place)
            .first->second;
    if (barrier.isHolding() && !barrier.absorb())
      barrier.reportHeldCopy();
    outcome.tensorCopies.starts.insert(target.place.address);
    if (step->kind == Event::MBarrierInvalidate)
      barrier.invalidate();
    else if (const Slot *counts = require(step, Operand::Count))
      barrier.initialise(step.actor(),
                         uint32_t((*counts)[countr_zero(step.lanes)]));
  });
}

void Machine::arrive(const Step &step, Target target, Completion ending) {
  auto sumOf = [&](Operand operand) {
    uint64_t sum = 0;
    if (const Slot *slot = require(step, operand))
      for (unsigned lane : BitsOf{step.lanes})
        sum += uint32_t((*slot)[lane]);
    return sum;
  };
  uint64_t bytes = step.site.has(Operand::Bytes) ? sumOf(Operand::Bytes) : 0;
  uint64_t count = step.site.has(Operand::Count) ? sumOf(Operand::Count)
                                                 : popcount(step.lanes);
  MBarrier *barrier = journal.hasStopped() ? nullptr : useBarrier(step, target);
  if (!barrier)
    return;
  if (step.site.result)
    step.warp.values.set(*step.site.result, {barrier->phase & 1}, step.lanes);
  if (step->kind == Event::MBarrierComplete)
    return barrier->deliver(step.actor(), bytes, 0);
  // Without `.noinc`, it only holds the phase open until the copies have ended.
  if (step->queue == AsyncQueue::Copy && !step->has(Trait::NoIncrement))
    return barrier->expect(step.actor(), 0, ending);
  if (bytes)
    barrier->expect(step.actor(), bytes);
  if (step->kind == Event::MBarrierArrive)
    barrier->arrive(step.actor(), count, step->has(Trait::Drop), ending);
}

void Machine::arriveOnBarriers(const Step &all) {
  Warp &warp = all.warp;
  Completion ending = 0;
  if (all->queue == AsyncQueue::Copy)
    ending = warp.copies.endOfAll(order, streamOf(warp.index, AsyncQueue::Copy),
                                  all.lanes);
  else if (all->queue)
    ending = warp.lastTcgen05 =
        order.start(streamOf(warp.index, *all->queue), warp.lastTcgen05);
  forEachBarrier(all, [&](const Step &step, Target target) {
    if (!step.site.has(Operand::Mask))
      return arrive(step, target, ending);
    if (const Slot *masks = require(step, Operand::Mask))
      for (unsigned rank : BitsOf{uint16_t((*masks)[countr_zero(step.lanes)])})
        if (std::optional<Target> twin =
                locateBarrier(step, Place{rank, target.place.address}.key()))
          arrive(step, *twin, ending);
  });
}

bool Machine::testBarriers(const Step &all) {
  Warp &warp = all.warp;
  const Slot *parities = require(all, Operand::Phase);
  if (!parities)
    return true;
  SmallVector<std::pair<MBarrier *, bool>, 1> tested;
  forEachBarrier(all, [&](const Step &step, Target target) {
    bool parity = (*parities)[countr_zero(step.lanes)] & 1;
    for (unsigned lane : BitsOf{parities->differs ? step.lanes : 0})
      if (((*parities)[lane] & 1) != parity)
        journal.giveUp(
            step.site.place.event,
            "the lanes of a warp wait for different phases of one mbarrier");
    if (MBarrier *barrier = useBarrier(step, target))
      tested.emplace_back(barrier, parity);
  });
  for (auto [barrier, parity] : tested)
    if (all.site.waits && !barrier->passes(parity)) {
      all.group->watch(barrier->phase);
      all.group->barrier = barrier;
      return false;
    }
  bool mayBeSkipped =
      all.site.waits && warp.peekedRegion &&
      binary_search(std::exchange(warp.peekedRegion, nullptr)->ops,
                    all.group->at);
  for (auto [barrier, parity] : tested) {
    unsigned known = barrier->phasesKnownTo(warp.index);
    auto *peek =
        find_if(warp.peeks, [barrier = barrier](const Warp::Peek &next) {
          return next.barrier == barrier;
        });
    if (mayBeSkipped && (peek == warp.peeks.end() || peek->parity != parity))
      journal.doubt(all.site.place.event,
                    "this wait is skipped if a test of another mbarrier or "
                    "phase has succeeded");
    else if (mayBeSkipped)
      known = peek->phasesKnown;
    if (peek != warp.peeks.end())
      warp.peeks.erase(peek);
    if (all.site.waits)
      warp.freeWait = barrier->phase ? nullptr : all.site.place.event;
    if (all.site.waitsInLoop && barrier->phase == 1)
      outcome.ringBarriers.insert(barrier->place.address);
    if (all.site.waits)
      barrier->finishWait(all.actor(), known);
    else
      warp.peeks.push_back({barrier, parity, known});
  }
  // A peek may always come too early, and then it orders the least.
  if (all.site.result)
    warp.values.set(*all.site.result,
                    {all.site.waits, all.site.waits ? 0 : kPeeked}, all.lanes);
  return true;
}
