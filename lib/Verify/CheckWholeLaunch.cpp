//===- CheckWholeLaunch.cpp - Checking a launch from its sizes ------------===//

#include "Verify/CheckWholeLaunch.h"

#include "Verdict/GridVerdict.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static GridProblem gridWithBudget(const WholeLaunch &launch,
                                  RealArguments &arguments, unsigned steps) {
  GridProblem grid = launch.gridOn(arguments, steps);
  grid.budget = {grid.mostWork};
  grid.isFatal = std::mem_fn(&Fault::hidesOthers);
  return grid;
}

static bool hasOnlyMaps(const SyncProblem &problem) {
  return problem.arraysByAddress.empty() &&
         all_of(problem.parameters, [](const SyncParameter &parameter) {
           return all_of(make_second_range(parameter.arrays),
                         [](const ArrayArgument &array) {
                           return array.map.has_value();
                         });
         });
}

/// Removes the races that the launch does not have on random data.
static void keepRacesOf(const GridResult &onRandomData, GridResult &result) {
  Observations &seen = result.seen;
  bool hasSeenAll = !onRandomData.ending && !onRandomData.seen.unproven &&
                    onRandomData.endedClusters >= result.clustersUntilLastFault;
  for (size_t index = seen.faults.size(); index--;) {
    const Fault &fault = seen.faults[index];
    if (!fault.isRace() ||
        any_of(onRandomData.seen.faults, [&](const Fault &other) {
          return other.rule == fault.rule &&
                 other.actor.event == fault.actor.event;
        }))
      continue;
    if (hasSeenAll)
      seen.assumptions.insert("threads that store to the same address store "
                              "the same value, as they do on random data");
    else if (!seen.unproven)
      seen.unproven = {
          fault.actor.event,
          {},
          "two threads store to the same bytes, and kopt cannot tell "
          "whether they store the same value"};
    seen.faults.erase(seen.faults.begin() + ptrdiff_t(index));
    result.faultBlocks.erase(result.faultBlocks.begin() + ptrdiff_t(index));
  }
}

Expected<LaunchAnswer> kopt::checkWholeLaunch(const WholeLaunch &launch,
                                              unsigned steps) {
  constexpr unsigned kUsualSteps = 25, kCostOfProducts = 10;
  steps = steps ? steps : kUsualSteps;
  RealArguments arguments(ArgumentUse::Check);
  if (Error error = launch.setUp(arguments))
    return error;
  GridProblem grid = gridWithBudget(launch, arguments, steps);
  grid.budget->skipsProducts = true;
  GridResult result = runGrid(grid);

  bool needsProducts =
      !arguments.hasUnknownArrays && result.unprovenTaint() & kSkippedProduct;
  if (needsProducts ||
      any_of(result.seen.faults, std::mem_fn(&Fault::isRace))) {
    arguments.memory.restore();
    RealArguments random(ArgumentUse::CheckOnRandomData);
    if (Error error = launch.setUp(random))
      return error;
    GridProblem again = gridWithBudget(launch, random, steps);
    if (!needsProducts)
      again.budget = {again.mostWork * kCostOfProducts,
                      result.clustersUntilLastFault};
    if (GridResult second = runGrid(again); needsProducts)
      result = std::move(second);
    else
      keepRacesOf(second, result);
  }
  bool isOnlyTooLong = result.ending &&
                       result.ending->end == Outcome::OutOfWork &&
                       !result.seen.unproven;
  bool acceptsSearch = result.unprovenTaint() & arguments.omitted ||
                       (isOnlyTooLong && hasOnlyMaps(launch.problem));
  SyncAnswer answer = reachVerdict(grid, std::move(result));
  bool isUndecided = answer.report.verdict != SyncVerdict::Broken &&
                     !answer.report.reason.empty();
  return LaunchAnswer{std::move(answer), isUndecided, acceptsSearch};
}
