//===- NamedBarrierRules.cpp - Named barriers, and the cluster's ----------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class NamedBarrierRules : public Check {
public:
  using Check::Check;

  EventKinds watchedKinds() const override {
    return kindsOf<event::ClusterArrive>();
  }

  void onInstruction(const Step &step) override {
    if (step.as<event::ClusterArrive>() &&
        !run.device.clusterBarrier.canArrive(step.warp.index, step.lanes))
      report(
          {Rule::BarrierMisuse, step.actor(),
           nameOf(step) +
               " arrives on the cluster's barrier twice, with no wait between",
           "follow each barrier.cluster.arrive with a barrier.cluster.wait"});
  }

  void onNamedRefusal(const NamedArrival &arrival,
                      NamedBarrier::Refusal refusal) override {
    std::string who = nameOf(arrival.actor.warp);
    Fault fault{Rule::BarrierMisuse, arrival.actor, "", "", {}, arrival.taint};
    switch (refusal) {
    case NamedBarrier::Refusal::BadId:
      fault.message =
          formatv("a named barrier's id must be at most 15, but {0} uses {1}",
                  who, arrival.id);
      fault.fix = "use an id from 1 to 15; __syncthreads has 0";
      return report(std::move(fault));
    case NamedBarrier::Refusal::BadCount:
      fault.message =
          formatv("the count of a named barrier must be a positive multiple of "
                  "32, but {0} gives {1} for barrier {2}",
                  who, *arrival.threads, arrival.id);
      fault.fix = "count whole warps";
      return report(std::move(fault));
    case NamedBarrier::Refusal::CountsDiffer:
    case NamedBarrier::Refusal::ReductionsDiffer:
      break;
    }
    const Warp &warp = run.warps[arrival.actor.warp];
    const NamedArrival &first = run.blockOf(warp).barriers[arrival.id].first;
    unsigned all = run.shape.warpsPerBlock() * kWarpSize;
    std::string barrier = names.ofNamedBarrier(warp.rank, arrival.id),
                whom = nameOf(first.actor.warp);
    if (refusal == NamedBarrier::Refusal::CountsDiffer) {
      fault.message =
          formatv("{0} counts {1} threads for {2}, but {3} counts {4}", who,
                  arrival.threads.value_or(all), barrier, whom,
                  first.threads.value_or(all));
      fault.fix = "give each use an id of its own, or the same count";
    } else {
      fault.rule = Rule::InstructionMisuse;
      fault.message = formatv("all warps at a reducing barrier must run the "
                              "same reduction, but {0} and {1} differ at {2}",
                              who, whom, barrier);
      fault.fix =
          "let every warp run the same bar.red, or give it an id of its own";
    }
    fault.notes.push_back({first.actor.event, "the other arrival is here"});
    fault.taint |= first.taint;
    report(std::move(fault));
  }

  /// An arrival that is not ordered after the previous phase could count for
  /// that phase instead. This matters only once a warp waits.
  void onNamedArrival(const NamedArrival &arrival) override {
    if (!order.isKept())
      return;
    const Warp &warp = run.warps[arrival.actor.warp];
    const NamedBarrier &barrier = run.blockOf(warp).barriers[arrival.id];
    State &state = states[warp.rank * kNamedBarriers + arrival.id];
    if (!state.early.event &&
        !order.precedes(barrier.previousClock, warp.index)) {
      state.early = arrival.actor;
      state.phase = barrier.phase;
    }
    state.isAwaited |= arrival.instruction().waits;
    if (!state.early.event || !state.isAwaited)
      return;
    Actor early = std::exchange(state.early, {});
    report(
        {Rule::BarrierMisuse, early,
         formatv("an arrival of {0} counts for phase {1} of barrier {2}, but "
                 "nothing orders it after the end of phase {3}, so it can "
                 "count for phase {3} instead",
                 nameOf(early.warp), state.phase, arrival.id, state.phase - 1),
         "count every thread that takes part, give each group of warps an id "
         "of its own, and let none arrive again until the others have passed"});
  }

private:
  struct State {
    Actor early;
    unsigned phase = 0;
    bool isAwaited = false;
  };

  DenseMap<unsigned, State> states;
};

} // namespace

std::unique_ptr<Check> exec::createNamedBarrierRules(CheckContext &context) {
  return std::make_unique<NamedBarrierRules>(context);
}
