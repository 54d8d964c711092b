//===- MBarrierPhases.cpp - Can another schedule change a phase? ----------===//
//
// An arrival, or bytes, that the run counted for phase N could count for phase
// N - 1 in another schedule, unless they are ordered after the end of N - 1. A
// wait names only the parity of its phase N. So it must follow the end of
// N - 1, or it would pass at once, and precede the end of N + 1, or it would
// miss N.
//
// With these rules, and no race, every schedule has the same phases as this
// run.
//
//===----------------------------------------------------------------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class MBarrierPhases : public Check {
public:
  using Check::Check;

  void onMBarrierReset(const Step &, const MBarrier &barrier) override {
    stateOf(barrier) = {};
  }

  void onMBarrierSignal(const Step &step, const MBarrier &barrier,
                        const MBarrierSignal &signal) override {
    if (!barrier.canTake(signal))
      return;
    State &state = stateOf(barrier);
    unsigned warp = step.warp.index;
    Visit visit{step.actor(), order.now(warp)};
    auto isEarlier = [&](const Visit &other) {
      return order.precedes(other.stamp, warp);
    };
    if (signal.kind == MBarrierSignal::Arrival) {
      erase_if(state.expectations, isEarlier);
      erase_if(state.partialArrivals, isEarlier);
      if (step.as<event::MBarrierArrive>()->mustNotComplete)
        state.partialArrivals.push_back(visit);
    } else if (signal.kind == MBarrierSignal::Expectation) {
      visit.isUnguarded = state.hasCopy || !barrier.bytesExpected;
      state.expectations.push_back(visit);
    } else {
      for (Visit &expectation : state.expectations)
        expectation.isUnguarded |= !isEarlier(expectation);
      state.hasCopy = true;
    }
    if (barrier.phase && !state.earlySignal &&
        !barrier.isOver(order, barrier.phase - 1, warp,
                        order.streamOf(signal.ending)) &&
        isNew(Rule::BarrierMisuse, step.site.event))
      state.earlySignal = describeEarlySignal(step, barrier, signal);
    reportIfAwaited(state);
  }

  void onMBarrierPhaseEnd(const MBarrier &barrier) override {
    State &state = stateOf(barrier);
    unsigned phase = barrier.phase;
    for (const Visit &expectation : state.expectations)
      if (expectation.isUnguarded)
        misuse(expectation.actor, barrier,
               formatv("phase {0} of {1} can end before {2} adds to what it "
                       "waits for here",
                       phase, names.ofMBarrier(barrier.place),
                       nameOf(expectation.actor.warp)),
               "put this before an arrival on the barrier");
    for (const Visit &arrival : state.partialArrivals)
      if (!barrier.bytesExpected)
        report({Rule::InstructionMisuse, arrival.actor,
                formatv("an arrive with .noComplete must not end a phase, but "
                        "{0} can be the last to arrive in phase {1} of {2}",
                        nameOf(arrival.actor.warp), phase,
                        names.ofMBarrier(barrier.place)),
                "remove .noComplete, or order another arrival after it"});
    for (const Visit &wait : state.waits)
      if (!Order::precedes(wait.stamp, barrier.clockOfPhase()))
        misuse(wait.actor, barrier,
               formatv("{0} can miss {1} of {2}: phase {3} can end before this "
                       "wait, which then sees the parity that it started with",
                       nameOf(wait.actor.warp),
                       phase ? "phase " + utostr(phase - 1) : "the first pass",
                       names.ofMBarrier(barrier.place), phase),
               "check the parity, and that every warp which waits here also "
               "takes part in releasing the stage");
    state.expectations.clear();
    state.partialArrivals.clear();
    state.waits.clear();
    state.hasCopy = false;
  }

  void onMBarrierWait(const Step &step, const MBarrier &barrier,
                      unsigned phasesKnown) override {
    State &state = stateOf(barrier);
    if (phasesKnown + 1 < barrier.phase)
      misuse(step.actor(), barrier,
             formatv("{0} waits for phase {1} of {2}, but nothing orders the "
                     "wait after the end of phase {3}, so it can pass before "
                     "phase {1} has begun",
                     nameOf(step), barrier.phase - 1,
                     names.ofMBarrier(barrier.place), barrier.phase - 2),
             "check the parity, and that the warp waits for every phase of "
             "this barrier in turn");
    state.isAwaited = true;
    reportIfAwaited(state);
    erase_if(state.waits, [&](const Visit &wait) {
      return wait.actor.warp == step.warp.index;
    });
    state.waits.push_back({step.actor(), order.now(step.warp.index)});
  }

private:
  struct Visit {
    Actor actor;
    Stamp stamp;
    /// For an expect_tx: no outstanding bytes keep the phase open until it
    /// runs.
    bool isUnguarded = false;
  };

  struct State {
    /// The expect_tx and the .noComplete arrivals of this phase that no arrival
    /// is yet known to follow, and the waits for the phase before.
    SmallVector<Visit, 1> expectations, partialArrivals, waits;
    bool hasCopy = false, isAwaited = false;
    /// Reported only once a warp waits on the barrier.
    std::optional<Fault> earlySignal;
  };

  State &stateOf(const MBarrier &barrier) {
    states.resize(std::max<size_t>(states.size(), barrier.index + 1));
    return states[barrier.index];
  }

  static Fault::Note noteCount(const MBarrier &barrier) {
    return {barrier.initialiser.event,
            "a phase ends after " + counted(barrier.count, "arrival")};
  }

  void misuse(Actor actor, const MBarrier &barrier, std::string message,
              std::string fix) {
    report({Rule::BarrierMisuse,
            actor,
            std::move(message),
            std::move(fix),
            {noteCount(barrier)}});
  }

  Fault describeEarlySignal(const Step &step, const MBarrier &barrier,
                            const MBarrierSignal &signal) const {
    StringRef what = step.as<event::MBarrierArrive>() ? "an arrival"
                     : signal.kind == MBarrierSignal::Expectation
                         ? "an expect_tx"
                         : "a copy";
    return {
        Rule::BarrierMisuse,
        step.actor(),
        formatv(
            "{0} of {1} counts for phase {2} of {3}, but nothing orders it "
            "after the end of phase {4}, so it can count for phase {4} instead",
            what, nameOf(step), barrier.phase, names.ofMBarrier(barrier.place),
            barrier.phase - 1),
        "check the count and the expected bytes of the barrier, and that the "
        "warp waits before it uses the stage again",
        {noteCount(barrier)}};
  }

  void reportIfAwaited(State &state) {
    if (state.isAwaited && state.earlySignal)
      report(*std::exchange(state.earlySignal, std::nullopt));
  }

  /// By the barrier's index.
  std::vector<State> states;
};

} // namespace

std::unique_ptr<Check> exec::createMBarrierPhases(CheckContext &context) {
  return std::make_unique<MBarrierPhases>(context);
}
