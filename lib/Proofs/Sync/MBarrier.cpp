//===- MBarrier.cpp - One mbarrier, and whether a schedule can change it --===//

#include "Proofs/Sync/MBarrier.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

static constexpr uint64_t kMostArrivals = (1 << 20) - 1;

void MBarrier::report(Actor actor, const Twine &message, const Twine &fix) {
  if (journal.isNew(Rule::BarrierMisuse, actor.event))
    journal.add(actor.warp,
                {Rule::BarrierMisuse,
                 actor.event,
                 message.str(),
                 fix.str(),
                 {{initialiser.event,
                   formatv("its count is set to {0} here", count)}}});
}

void MBarrier::initialise(Actor actor, uint64_t arrivalCount) {
  initialiser = actor;
  count = pending = arrivalCount;
  phase = bytesExpected = bytesDelivered = 0;
  phases = {};
  arrivals.clear();
  expectations.clear();
  hasCopy = isAwaited = false;
  suspicion.reset();
  record(0).end = journal.order.start();
  if (count >= 1 && count <= kMostArrivals)
    return;
  report(actor,
         formatv("the count of {0} must be between 1 and {1}, got {2}", name(),
                 kMostArrivals, count),
         "give the number of arrivals that end a phase");
  journal.stop(Outcome::Stuck);
}

bool MBarrier::isOver(unsigned number, unsigned warp, Stream stream) const {
  const Order &order = journal.order;
  const Phase &past = record(number);
  if (!order.isKept() || order.isDone(past.end, order.clockOf(warp)))
    return true;
  return order.precedes(past.clock, warp) &&
         all_of(past.parts, [&](Completion part) {
           return (stream && order.streamOf(part) == stream) ||
                  order.isDone(part, order.clockOf(warp));
         });
}

void MBarrier::contribute(Actor actor, StringRef what, Completion ending) {
  Order &order = journal.order;
  if (phase && !suspicion &&
      !isOver(phase - 1, actor.warp, order.streamOf(ending)) &&
      journal.isNew(Rule::BarrierMisuse, actor.event)) {
    Fault fault{
        Rule::BarrierMisuse,
        actor.event,
        formatv("{0} of {1} counts for phase {2} of {3}, but nothing orders it "
                "after the end "
                "of phase {4}, so it can count for that one",
                what, journal.nameOf(actor.warp), phase, name(), phase - 1),
        "check the count and the expected bytes of the barrier, and that the "
        "warp waits "
        "before it uses the stage again",
        {{initialiser.event, formatv("a phase ends after {0} arrival{1}", count,
                                     count == 1 ? "" : "s")}}};
    if (!isAwaited)
      suspicion.emplace(actor.warp, std::move(fault));
    else
      journal.add(actor.warp, std::move(fault));
  }
  Phase &current = record(phase);
  order.release(actor.warp, current.clock);
  order.include(current.end, ending);
  if (ending)
    current.parts.push_back(ending);
}

void MBarrier::arrive(Actor actor, uint64_t arriving, bool drops,
                      Completion ending) {
  if (arriving > pending) {
    report(
        actor,
        formatv(
            "{0} arrives {1} time{2} on {3}, whose phase {4} already has {5}",
            journal.nameOf(actor.warp), arriving, arriving == 1 ? "" : "s",
            name(), phase, describeProgress()),
        "every thread that runs an arrive counts: let one thread arrive, or "
        "raise the count");
    journal.outcome.awaited.emplace_back(place.address, phase);
    return journal.stop(Outcome::Stuck);
  }
  journal.mark(actor, TimelineMark::Arrival, [&] { return name(); }, phase);
  erase_if(expectations, [&](const Expectation &expectation) {
    return journal.order.precedes(expectation.stamp, actor.warp);
  });
  contribute(actor, "an arrival", ending);
  arrivals.push_back(actor);
  pending -= arriving;
  count -= drops ? arriving : 0;
  endPhaseIfDue();
}

void MBarrier::expect(Actor actor, uint64_t bytes, Completion ending) {
  if (journal.order.isKept())
    expectations.push_back(
        {{actor, journal.order.now(actor.warp)}, hasCopy || !bytesExpected});
  contribute(actor, ending ? "an arrival" : "an expect_tx", ending);
  bytesExpected += bytes;
}

void MBarrier::noteCopy(Actor actor, Completion ending) {
  journal.mark(actor, TimelineMark::Copy, [&] { return name(); }, phase);
  for (Expectation &expectation : expectations)
    expectation.followsCopy |=
        !journal.order.precedes(expectation.stamp, actor.warp);
  hasCopy = true;
  contribute(actor, "a copy", ending);
}

void MBarrier::deliver(Actor actor, uint64_t bytes, Completion ending) {
  noteCopy(actor, ending);
  bytesDelivered += bytes;
  endPhaseIfDue();
}

void MBarrier::hold(Actor actor, TensorCopy copy, Completion ending) {
  noteCopy(actor, ending);
  held.push_back(copy);
  holder = actor;
}

bool MBarrier::absorb() {
  if (pending || bytesExpected <= bytesDelivered)
    return false;
  journal.outcome.tensorCopies.addPhase(held, bytesExpected - bytesDelivered);
  held.clear();
  bytesDelivered = bytesExpected;
  endPhaseIfDue();
  return true;
}

void MBarrier::reportHeldCopy() {
  report(holder,
         formatv("a tensor copy of {0} brings bytes to phase {1} of {2}, which "
                 "has {3} and does not wait for them",
                 journal.nameOf(holder.warp), phase, name(),
                 describeProgress()),
         "announce the bytes of every copy with an arrive.expect_tx");
  held.clear();
}

void MBarrier::checkEndOfPhase() {
  if (isHolding())
    reportHeldCopy();
  for (const Expectation &expectation : expectations)
    if (expectation.followsCopy)
      report(expectation.actor,
             formatv("phase {0} of {1} can end before {2} adds to what it "
                     "waits for here",
                     phase, name(), journal.nameOf(expectation.actor.warp)),
             "put this before an arrival on the barrier");
  for (const Visit &wait : record(phase - 1).waits)
    if (!Order::precedes(wait.stamp, record(phase).clock))
      report(wait.actor,
             formatv("{0} can miss {1} of {2}: phase {3} can end before this "
                     "wait, which then sees the "
                     "parity that it started with",
                     journal.nameOf(wait.actor.warp),
                     phase ? "phase " + utostr(phase - 1) : "the first pass",
                     name(), phase),
             "check the parity, and that every warp which waits here also "
             "takes part in releasing the stage");
}

void MBarrier::endPhaseIfDue() {
  if (pending || bytesExpected != bytesDelivered)
    return;
  checkEndOfPhase();
  const Phase &ended = record(phase);
  Phase &next = record(++phase);
  next.clock = ended.clock;
  next.end = journal.order.start(0, ended.end);
  next.parts.clear();
  next.waits.clear();
  pending = count;
  bytesExpected = bytesDelivered = 0;
  arrivals.clear();
  expectations.clear();
  hasCopy = false;
  if (phase <= kPhasesThatWrap) {
    unsigned &most = journal.outcome.phases[place.address];
    most = std::max(most, phase);
  }
}

unsigned MBarrier::phasesKnownTo(unsigned warp) const {
  if (phase && isOver(phase - 1, warp))
    return phase;
  return phase > 1 && isOver(phase - 2, warp) ? phase - 1 : 0;
}

void MBarrier::finishWait(Actor actor, unsigned known) {
  Order &order = journal.order;
  if (!order.isKept())
    return;
  if (known + 1 < phase)
    report(actor,
           formatv("{0} waits for phase {1} of {2}, but nothing orders the "
                   "wait after the end of "
                   "phase {3}, so it can pass before phase {1} has begun",
                   journal.nameOf(actor.warp), phase - 1, name(), phase - 2),
           "check the parity, and that the warp waits for every phase of this "
           "barrier in turn");
  isAwaited = true;
  if (suspicion) {
    journal.add(suspicion->first, std::move(suspicion->second));
    suspicion.reset();
  }
  Phase &ended = record(phase - 1);
  unsigned begin = journal.depthOf(actor.warp);
  order.acquire(actor.warp, ended.clock);
  order.witness(ended.end, actor.warp);
  erase_if(ended.waits,
           [&](const Visit &wait) { return wait.actor.warp == actor.warp; });
  ended.waits.push_back({actor, order.now(actor.warp)});
  journal.mark(
      actor, TimelineMark::Wait, [&] { return name(); },
      phase ? std::optional(phase - 1) : std::nullopt, begin);
}

std::string MBarrier::describeProgress() const {
  std::string text = formatv("{0} of {1} arrival{2}", count - pending, count,
                             count == 1 ? "" : "s");
  if (bytesExpected || bytesDelivered)
    text += formatv(" and {0:N} of {1:N} bytes", bytesDelivered, bytesExpected);
  return text;
}

std::string MBarrier::suggestCure() const {
  if (!pending)
    return formatv("expect the {0:N} bytes that the copies bring, or issue "
                   "copies of {1:N}",
                   bytesDelivered, bytesExpected);
  if (pending < count)
    return formatv(
        "set the count to the {0} that arrive, or add the {1} missing",
        count - pending, pending);
  if (hasBegun())
    return "neither expect_tx nor a copy counts as an arrival: use "
           "arrive.expect_tx";
  return phase ? "make both sides run the same number of steps, and carry the "
                 "stage and the phase from one tile to the next"
               : "check that something arrives before this wait; a first wait "
                 "that should pass at once takes parity 1";
}
