//===- Runner.cpp - Runs launches of one kernel, and keeps them -----------===//

#include "Launches/Runner.h"
#include "Checks/Check.h"
#include "llvm/ADT/SetOperations.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// A launch that the caller gave is worth more work.
static constexpr uint64_t kRunWork = 6'000'000, kGivenRunWork = 300'000'000,
                          kWorkPerOp = 50;
/// About what it costs to set up a warp.
static constexpr uint64_t kWorkPerWarp = 32;

struct Runner::Prepared {
  Program program;
  std::optional<Setup> setup = {};
  std::optional<SlotFiles> files = {};
};

Runner::Runner(const KernelModel &model, const SyncProblem &problem)
    : model(model), problem(problem), paths(model), facts(model, paths),
      layout(model, problem.sharedSizes), inputs(model, facts, problem) {}

Runner::~Runner() = default;

SlotFiles &Runner::filesFor(const ClusterShape &shape, Depth depth) {
  std::unique_ptr<Prepared> &prepared = byDepth[size_t(depth)];
  Purpose purpose{depth,
                  depth == Depth::Accesses ? comparedStores : EventSet()};
  if (!prepared || prepared->program.purpose.comparedStores.size() !=
                       purpose.comparedStores.size())
    prepared = std::make_unique<Prepared>(
        Prepared{{model, paths, facts, std::move(purpose)}});
  if (!prepared->setup || !(prepared->setup->shape == shape))
    prepared->files.emplace(
        prepared->setup.emplace(
            Setup{model, facts, layout, shape, problem.entryCount}),
        prepared->program);
  return *prepared->files;
}

Trial Runner::execute(const Launch &launch, Depth depth, Origin origin,
                      std::optional<uint64_t> mostWork, bool draws) {
  std::unique_ptr<LaunchValues> values = inputs.valuesOf(launch);
  while (true) {
    SlotFiles &files = filesFor(launch.shape, depth);
    uint64_t usual =
        (problem.isLaunchGiven() ? kGivenRunWork : kRunWork) +
        kWorkPerOp * files.program.code.size() * launch.shape.warps();
    Run run(files, *values, depth == Depth::Accesses ? &*sizes : nullptr);
    Observations seen = runWithChecks(
        run, problem.source, std::min(mostWork.value_or(usual), usual), draws);
    work += run.outcome.work + kWorkPerWarp * launch.shape.warps();
    if (!set_union(comparedStores, seen.storesToCompare))
      return {launch, depth, origin, std::move(run.outcome), std::move(seen)};
  }
}

Trial &Runner::run(const Launch &launch, Depth depth, Origin origin,
                   std::optional<uint64_t> mostWork) {
  Trial *&trial = known[keyOf(launch, depth)];
  if (!trial)
    trial = &trials.all.emplace_back(
        execute(launch, depth, origin, mostWork, /*draws=*/false));
  else if (trial->outcome.end == Outcome::OutOfWork &&
           mostWork.value_or(0) > trial->outcome.work)
    *trial = execute(launch, depth, trial->origin, mostWork, /*draws=*/false);
  trial->origin = std::min(trial->origin, origin);
  return *trial;
}

Trial Runner::draw(const Launch &launch) {
  return execute(launch, Depth::Accesses, Origin::Edge, std::nullopt,
                 /*draws=*/true);
}

void Runner::dropLast() {
  known.erase(keyOf(trials.all.back().launch, trials.all.back().depth));
  trials.all.pop_back();
}
