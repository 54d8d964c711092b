//===- Timeline.cpp - A run, cut down to what a page can show -------------===//

#include "Proofs/Sync/Timeline.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

std::vector<TimelineLane> interpreter::drawTimeline(const Outcome &outcome,
                                                    const Setting &setting) {
  constexpr unsigned kMostLanes = 24, kMostSteps = 120, kStepsAfterFault = 8;
  MapVector<std::set<std::string>, std::vector<unsigned>,
            std::map<std::set<std::string>, unsigned>>
      roles;
  unsigned end = kMostSteps;
  for (auto [warp, marks] : enumerate(outcome.marks)) {
    std::set<std::string> steps{utostr(warp / setting.warpsPerBlock())};
    for (const TimelineMark &mark : marks) {
      steps.insert(mark.barrier + utostr(mark.kind));
      if (mark.kind == TimelineMark::Fault)
        end = std::max(end, mark.end + kStepsAfterFault);
    }
    roles[steps].push_back(warp);
  }
  unsigned begin = end - kMostSteps;
  std::vector<TimelineLane> lanes;
  for (const std::vector<unsigned> &warps : make_second_range(roles)) {
    TimelineLane &lane =
        lanes.emplace_back(TimelineLane{nameOfWarps(warps, setting), {}});
    for (TimelineMark mark : outcome.marks[warps.front()]) {
      bool isLast =
          mark.kind == TimelineMark::Fault || mark.kind == TimelineMark::Exit;
      if (mark.begin >= end || (mark.end <= begin && !isLast))
        continue;
      mark.begin = std::max(mark.begin, begin) - begin;
      mark.end = std::clamp(mark.end, begin + 1, end) - begin;
      lane.marks.push_back(std::move(mark));
    }
  }
  // The lane of the fault is never among those that are cut.
  if (lanes.size() > kMostLanes) {
    std::stable_partition(
        lanes.begin(), lanes.end(), [](const TimelineLane &lane) {
          return any_of(lane.marks, [](const TimelineMark &mark) {
            return mark.kind == TimelineMark::Fault;
          });
        });
    lanes.resize(kMostLanes);
  }
  return lanes;
}
