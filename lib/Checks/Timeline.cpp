//===- Timeline.cpp - A run, cut down to what a page can show -------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class Timeline : public Check {
public:
  explicit Timeline(CheckContext &context)
      : Check(context), marks(run.warps.size()), times(run.warps.size()) {}

  EventKinds watchedKinds() const override { return EventKinds().set(); }

  void onInstruction(const Step &step) override {
    noteFirstFault();
    if (step.event().is<event::Wgmma, event::TmemMma, event::TmemCopy>())
      mark(step.actor(), TimelineMark::Mma);
    else if (step.event().is<event::ThreadCopy, event::BulkCopy>() &&
             !memoryEffectsOf(step.event()).barrier)
      mark(step.actor(), TimelineMark::Copy);
    else if (step.as<event::ClusterArrive>())
      signal(step.actor(), TimelineMark::Arrival, kClusterBarrier.str(),
             run.device.clusterBarrier.phase);
  }

  void onMBarrierSignal(const Step &step, const MBarrier &barrier,
                        const MBarrierSignal &own) override {
    if (own.kind != MBarrierSignal::Expectation)
      signal(step.actor(),
             own.kind == MBarrierSignal::Arrival ? TimelineMark::Arrival
                                                 : TimelineMark::Copy,
             names.ofMBarrier(barrier.place), barrier.phase);
  }

  void onMBarrierWait(const Step &step, const MBarrier &barrier,
                      unsigned) override {
    wait(step.actor(), names.ofMBarrier(barrier.place),
         barrier.phase ? std::optional(barrier.phase - 1) : std::nullopt);
  }

  void onClusterWait(const Step &step) override {
    wait(step.actor(), kClusterBarrier.str(),
         run.device.clusterBarrier.phase - 1);
  }

  void onNamedArrival(const NamedArrival &arrival) override {
    const Warp &warp = run.warps[arrival.actor.warp];
    signal(arrival.actor, TimelineMark::Arrival,
           names.ofNamedBarrier(warp.rank, arrival.id),
           run.blockOf(warp).barriers[arrival.id].phase);
  }

  void onNamedPhaseEnd(unsigned block, unsigned id) override {
    const NamedBarrier &barrier = run.device.blocks[block].barriers[id];
    for (unsigned member : BitsOf{barrier.waiting})
      wait(run.warps[block * run.shape.warpsPerBlock() + member].arrival.actor,
           names.ofNamedBarrier(block, id), barrier.phase);
  }

  void onExit(const Warp &warp) override {
    noteFirstFault();
    mark({warp.index}, TimelineMark::Exit);
  }

  void onEnd() override {
    // Only the warps that cause a hang are marked as faulty. The others just
    // wait.
    noteFirstFault();
    unsigned end = *max_element(times) + 1;
    for (const Warp &warp : run.warps)
      if (run.outcome.end == Outcome::Deadlocked && !warp.groups.empty()) {
        const LaneGroup &group = warp.blockedGroup();
        if (marks[warp.index].empty() ||
            marks[warp.index].back().kind != TimelineMark::Fault)
          marks[warp.index].push_back(
              {TimelineMark::Wait, times[warp.index], end,
               group.barrier ? names.ofMBarrier(group.barrier->place) : "",
               "never ends, at " + names.locationOf(run.eventOf(group)).str(),
               group.barrier ? std::optional(group.barrier->phase)
                             : std::nullopt});
      }
    cutDown();
  }

private:
  static constexpr StringLiteral kClusterBarrier = "the cluster's barrier";

  TimelineMark &mark(Actor actor, TimelineMark::Kind kind,
                     std::string barrier = "",
                     std::optional<unsigned> phase = {}) {
    std::vector<TimelineMark> &own = marks[actor.warp];
    // Consecutive ops of the same kind form one step.
    if (!own.empty() && own.back().kind == kind &&
        own.back().barrier == barrier && own.back().phase == phase)
      return own.back();
    unsigned begin = times[actor.warp]++;
    return own.emplace_back(TimelineMark{
        kind, begin, begin + 1, std::move(barrier),
        actor.event ? "at " + names.locationOf(*actor.event).str() : "",
        phase});
  }

  void signal(Actor actor, TimelineMark::Kind kind, const std::string &barrier,
              unsigned phase) {
    unsigned &end = phaseEnds[{barrier, phase}];
    end = std::max(end, mark(actor, kind, barrier, phase).end);
  }

  void wait(Actor actor, const std::string &barrier,
            std::optional<unsigned> phase) {
    TimelineMark &own = mark(actor, TimelineMark::Wait, barrier, phase);
    times[actor.warp] = own.end =
        std::max(own.end, phase ? phaseEnds[{barrier, *phase}] + 1 : 0);
  }

  void noteFirstFault() {
    if (faultTime || seen.faults.empty())
      return;
    const Fault &fault = seen.faults.front();
    TimelineMark &own = mark(fault.actor, TimelineMark::Fault);
    own.text = fault.message;
    faultTime = own.end;
  }

  /// Keeps one row for each set of warps that behave alike. A row shows the
  /// steps that lead up to the first fault, or else the first steps.
  void cutDown() {
    constexpr unsigned kMostRows = 24, kMostSteps = 120, kStepsAfterFault = 8;
    MapVector<std::set<std::string>, std::vector<unsigned>,
              std::map<std::set<std::string>, unsigned>>
        alike;
    for (auto [warp, own] : enumerate(marks)) {
      std::set<std::string> steps{utostr(run.shape.rankOf(warp))};
      for (const TimelineMark &mark : own)
        steps.insert(mark.barrier + utostr(mark.kind));
      alike[steps].push_back(warp);
    }
    unsigned end = std::max(kMostSteps, faultTime + kStepsAfterFault),
             begin = seen.timelineStart = end - kMostSteps;
    for (const std::vector<unsigned> &warps : make_second_range(alike)) {
      TimelineLane row{nameOf(warps), {}};
      for (TimelineMark mark : marks[warps.front()]) {
        if (mark.begin >= end ||
            (mark.end <= begin && mark.kind != TimelineMark::Exit))
          continue;
        mark.begin = std::max(mark.begin, begin) - begin;
        mark.end = std::clamp(mark.end, begin + 1, end) - begin;
        row.marks.push_back(std::move(mark));
      }
      if (seen.timeline.size() < kMostRows ||
          any_of(row.marks, [](const TimelineMark &mark) {
            return mark.kind == TimelineMark::Fault;
          }))
        seen.timeline.push_back(std::move(row));
    }
  }

  /// For each warp: what it did, and its logical time, which is later than all
  /// that it has had to wait for.
  std::vector<std::vector<TimelineMark>> marks;
  std::vector<unsigned> times;
  std::map<std::pair<std::string, unsigned>, unsigned> phaseEnds;
  unsigned faultTime = 0;
};

} // namespace

std::unique_ptr<Check> exec::createTimeline(CheckContext &context) {
  return context.drawsTimeline ? std::make_unique<Timeline>(context) : nullptr;
}
