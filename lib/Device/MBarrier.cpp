//===- MBarrier.cpp - One mbarrier ----------------------------------------===//

#include "Device/MBarrier.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

void MBarrier::initialise(Order &order, Actor actor, uint64_t arrivals) {
  initialiser = actor;
  count = pending = arrivals;
  phase = bytesExpected = bytesDelivered = 0;
  unsizedCopies.clear();
  phases = {};
  record(0).end = order.start();
}

void MBarrier::take(Order &order, unsigned warp, const MBarrierSignal &signal) {
  Phase &current = record(phase);
  order.release(warp, current.clock, signal.strength);
  order.include(current.end, signal.ending);
  if (signal.ending)
    current.parts.push_back(signal.ending);
  switch (signal.kind) {
  case MBarrierSignal::Arrival:
    pending -= signal.amount;
    count -= signal.drops ? signal.amount : 0;
    return;
  case MBarrierSignal::Expectation:
    bytesExpected += signal.amount;
    return;
  case MBarrierSignal::Bytes:
    bytesDelivered += signal.amount;
    return;
  case MBarrierSignal::UnsizedCopy:
    return unsizedCopies.push_back(signal.copy);
  }
}

void MBarrier::endUnsizedCopies() {
  bytesDelivered += bytesLeftToCopies();
  unsizedCopies.clear();
}

void MBarrier::beginNextPhase(Order &order) {
  const Phase &ended = record(phase);
  Phase &next = record(++phase);
  next.clock = ended.clock;
  next.end = order.start(0, ended.end);
  next.parts.clear();
  pending = count;
  bytesExpected = bytesDelivered = 0;
  unsizedCopies.clear();
}

void MBarrier::acquire(Order &order, unsigned warp, Strength strength) const {
  if (!order.isKept())
    return;
  const Phase &ended = record(phase - 1);
  order.acquire(warp, ended.clock, strength);
  order.witness(ended.end, warp);
  order.tick(warp);
}

bool MBarrier::isOver(const Order &order, unsigned number, unsigned warp,
                      Stream stream) const {
  const Phase &past = record(number);
  if (!order.isKept() || order.isDone(past.end, order.clockOf(warp)))
    return true;
  return order.precedes(past.clock, warp) &&
         all_of(past.parts, [&](Completion part) {
           return (stream && order.streamOf(part) == stream) ||
                  order.isDone(part, order.clockOf(warp));
         });
}

unsigned MBarrier::phasesKnownTo(const Order &order, unsigned warp) const {
  if (phase && isOver(order, phase - 1, warp))
    return phase;
  return phase > 1 && isOver(order, phase - 2, warp) ? phase - 1 : 0;
}

void MBarrier::describe(StateWords &words) const {
  words.insert(words.end(), {index, phase & 1, count, pending, bytesExpected,
                             bytesDelivered, unsizedCopies.size()});
}
