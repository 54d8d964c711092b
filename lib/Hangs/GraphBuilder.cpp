//===- GraphBuilder.cpp - The state graphs of one slice of a kernel -------===//

#include "Hangs/GraphBuilder.h"

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// One loop has a few paths for each stage of its rings. Nested loops have
/// millions.
static constexpr size_t kMostPaths = 160;

namespace {

/// A launch of which only the types of the tensor maps are known.
class AnyLaunch : public LaunchValues {
public:
  AnyLaunch(const HangProblem &problem, Scalar unknown)
      : problem(problem), unknown(unknown) {}

  Scalar clusterIndex(unsigned) override { return unknown; }
  Scalar clusterCount(unsigned) override { return unknown; }
  Scalar load(uint64_t, unsigned, const Value *) override { return unknown; }
  Scalar counterAt(uint64_t) override { return unknown; }
  Scalar cancelCluster(uint64_t) override { return unknown; }
  uint64_t addressOfVariable(StringRef name) override {
    return addressOfArray(
        variables.try_emplace(name, variables.size()).first->second);
  }
  MapFacts mapAt(uint64_t address) override {
    return address >> kWindowShift == kParameterWindow ? problem.mapAt(address)
                                                       : MapFacts();
  }

private:
  const HangProblem &problem;
  Scalar unknown;
  StringMap<unsigned> variables;
};

} // namespace

struct GraphBuilder::Attempt {
  Attempt(GraphBuilder &builder, Distinctions distinctions)
      : run(builder.files, *builder.launchValues, /*sizes=*/nullptr),
        symbolic(builder.context, run, builder.places),
        graph(symbolic, distinctions, builder.problem.mostWork) {
    run.device.order = Order(/*warps=*/0);
  }

  Run run;
  SymbolicRun symbolic;
  StateGraph graph;
};

static Purpose purposeFor(Depth depth, const CountedLoops &loops) {
  Purpose purpose{depth};
  purpose.isGuided = true;
  for (const Loop *loop : loops.uncounted)
    append_range(purpose.keptBlocks, loop->blocks());
  return purpose;
}

// An invariant with a taint is computed again at each pause, so the launch's
// values get a taint only when the checks need one.
GraphBuilder::GraphBuilder(const HangProblem &problem, LaunchTerms &launch,
                           const CountedLoops &loops, Depth depth)
    : program(problem.setup.model, problem.paths, problem.setup.facts,
              purposeFor(depth, loops)),
      uses(program, loops), context{launch, loops, program, uses},
      problem(problem),
      launchValues(std::make_unique<AnyLaunch>(
          problem, depth == Depth::Accesses ? kUnknownTerm : Scalar())),
      files(problem.setup, program) {}

GraphBuilder::~GraphBuilder() = default;

std::vector<Obstacle> GraphBuilder::explore(Distinctions distinctions) {
  while (true) {
    uint64_t work = last ? last->run.outcome.work : 0;
    last = std::make_unique<Attempt>(*this, distinctions);
    last->run.outcome.work = work;
    std::vector<Obstacle> obstacles = last->graph.explore();
    stagesMayMatter |=
        last->symbolic.hasTriedValues || last->symbolic.words.hasHeldTerm;
    if (!last->symbolic.words.needsRestart)
      return obstacles;
  }
}

bool GraphBuilder::hasFewPaths() const {
  return last->graph.listPaths(kMostPaths).has_value();
}

bool GraphBuilder::passesChecksOnAllPaths(std::set<std::string> &assumptions) {
  constexpr uint64_t kMostWork = 4'000'000;
  std::optional<std::vector<StateGraph::Path>> paths =
      last->graph.listPaths(kMostPaths);
  if (!paths)
    return false;
  // A short path already shows most of what cannot be checked.
  stable_sort(*paths, [](const auto &one, const auto &other) {
    return one.size() < other.size();
  });
  uint64_t work = 0;
  return all_of(*paths, [&](const StateGraph::Path &path) {
    Run run(files, *launchValues, /*sizes=*/nullptr);
    SymbolicRun symbolic(context, run, places);
    AllChecks checks(run, problem.source, /*drawsTimeline=*/false);
    bool hasFollowed = last->graph.follow(path, symbolic);
    Observations seen = checks.finish();
    work += run.outcome.work;
    assumptions.merge(seen.assumptions);
    return hasFollowed && work <= kMostWork && !run.outcome.unproven &&
           seen.faults.empty() && !seen.unproven && !seen.restsOnGuess &&
           !seen.wantedInputs && seen.storesToCompare.empty() &&
           !seen.missesOrder;
  });
}
