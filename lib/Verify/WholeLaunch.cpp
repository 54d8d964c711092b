//===- WholeLaunch.cpp - A launch that the caller gives in full -----------===//

#include "Verify/WholeLaunch.h"

#include "Ptx/PtxModel.h"
#include "Report/Catalogue.h"
#include "Verify/LaunchLimits.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static Expected<BorrowedArrays> findBorrowed(const SyncProblem &problem,
                                             const KernelReport &report,
                                             const PtxFunction &kernel,
                                             const Evidence &evidence) {
  BorrowedArrays borrowed;
  for (const HostArray &array : evidence.hostArrays) {
    Expected<ArgumentKey> key =
        findParameter(kernel, report, "the memory for", array.which);
    if (!key)
      return key.takeError();
    if (!problem.arraysOf(key->first).count(key->second))
      return makeError(Rule::InvalidUsage, report.location,
                       "memory is given for " + array.which +
                           ", but no --arg gives its type and shape");
    borrowed[*key] = {{static_cast<uint8_t *>(array.data), array.bytes},
                      array.isWritable};
  }
  return borrowed;
}

/// Unless the launch names them, a kernel in MLIR that waits for the previous
/// grid depends on it for every array that is not constant.
static void assumePreviousWrites(WholeLaunch &launch) {
  std::vector<SyncParameter> &parameters = launch.problem.parameters;
  if (!launch.problem.isFromMlir ||
      any_of(parameters,
             std::mem_fn(&SyncParameter::isWrittenByPreviousGrid)) ||
      none_of(launch.model->events,
              [](const Event &event) { return event.is<event::GridWait>(); }))
    return;
  for (SyncParameter &parameter : parameters)
    for (ArrayArgument &array : make_second_range(parameter.arrays))
      array.isWrittenByPreviousGrid = !parameter.isConstant;
}

Expected<WholeLaunch> WholeLaunch::make(SyncProblem given,
                                        const KernelReport &report,
                                        const PtxFunction &kernel,
                                        const Evidence &evidence) {
  WholeLaunch launch{std::move(given)};
  SyncProblem &problem = launch.problem;
  problem.cluster = problem.cluster.value_or(Dim3{1, 1, 1});
  problem.grid = problem.grid.value_or(*problem.cluster);
  if (Error error = checkLaunchLimits(problem, report, kernel,
                                      evidence.launchOf(kernel.name)))
    return error;
  if (Error error = findBorrowed(problem, report, kernel, evidence)
                        .moveInto(launch.borrowed))
    return error;
  launch.model = buildModel(*evidence.ptx, kernel, /*withValues=*/true);
  assumePreviousWrites(launch);

  // For a chip whose limits kopt does not know, assume more than any known chip
  // has.
  constexpr unsigned kMostMultiprocessors = 256, kMostBlocks = 32;
  const ArchLimits *limits =
      evidence.arch.value_or(evidence.ptx->target).limits();
  const SharedSizes &sizes = problem.sharedSizes;
  launch.multiprocessors = evidence.multiprocessors ? evidence.multiprocessors
                           : limits                 ? limits->multiprocessors
                                                    : kMostMultiprocessors;
  launch.blocksPerSm =
      limits ? kopt::blocksPerSm(*limits, volume(*problem.bounds.block),
                                 report.registerCount.value_or(0),
                                 sizes.staticBytes.value_or(0) +
                                     sizes.dynamicBytes.value_or(0))
             : kMostBlocks;
  return launch;
}

Error WholeLaunch::setUp(RealArguments &arguments) const {
  if (Error error = arguments.setUp(*model, problem, borrowed))
    return makeError(Rule::InvalidUsage, problem.source.kernel,
                     toString(std::move(error)));
  return Error::success();
}

GridProblem WholeLaunch::gridOn(RealArguments &arguments,
                                unsigned steps) const {
  constexpr uint64_t kStepsInUnit = 1'000'000;
  GridProblem grid{*model, problem, arguments.memory};
  grid.mostWork = steps * kStepsInUnit;
  grid.mostResident = std::max<uint64_t>(
      uint64_t(multiprocessors) * blocksPerSm / volume(*problem.cluster), 1);
  grid.multiprocessors = multiprocessors;
  return grid;
}
