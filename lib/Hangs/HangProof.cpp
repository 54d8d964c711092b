//===- HangProof.cpp - The proof that no launch of a kernel hangs ---------===//

#include "Hangs/HangProof.h"

#include "Hangs/Explain.h"
#include "Hangs/GraphBuilder.h"
#include "Symbolic/Example.h"

using namespace kopt;
using namespace kopt::exec;
using namespace kopt::symbolic;
using namespace llvm;

static HangProof conclude(const LaunchTerms &launch,
                          const CountedLoops &loops) {
  HangProof proof;
  if (loops.assumesNoOverflow)
    proof.assumptions.emplace_back("no loop's counter overflows");
  if (launch.trustsGlobalMemory)
    proof.assumptions.emplace_back("while the kernel runs, nothing writes the "
                                   "global memory that its waits depend on");
  return proof;
}

static SuspectLaunch findSuspect(LaunchTerms &launch,
                                 const Obstacle &obstacle) {
  Terms &terms = launch.terms;
  SmallVector<Term> onTheWay;
  for (const Stretch &stretch : reverse(obstacle.path))
    for (Term fact : stretch.facts)
      if (!terms.hasVariables(fact))
        onTheWay.push_back(fact);
  SuspectLaunch suspect;
  for (auto [index, value] : findExample(
           launch.solver, to_vector(obstacle.path.back().facts), onTheWay)) {
    const Atom &atom = terms.atom(index);
    if (atom.kind == Atom::Input)
      suspect.push_back({launch.meaningOf(atom), false, uint64_t(value)});
    if (atom.kind != Atom::Call || atom.detail != LaunchTerms::kLoad)
      continue;
    for (auto [part, factor] : terms[atom.operands[0]].summands)
      if (terms.atom(part).kind == Atom::Input && factor == 1)
        suspect.push_back(
            {launch.meaningOf(terms.atom(part)), true, uint64_t(value)});
  }
  return suspect;
}

static HangProof describeFailure(ArrayRef<Obstacle> obstacles,
                                 const ProofContext &context,
                                 const SourceNames &source) {
  HangProof proof{explainObstacle(obstacles.front(), context, source),
                  obstacles.front().kind == Obstacle::Stuck};
  for (const Obstacle &obstacle : obstacles)
    if (obstacle.kind != Obstacle::TooLarge && !obstacle.loop)
      proof.suspects.push_back(findSuspect(context.launch, obstacle));
  return proof;
}

/// Tries the other checks for all launches, on a kernel that cannot hang.
static HangProof proveAllChecks(const HangProblem &problem, LaunchTerms &launch,
                                const CountedLoops &loops) {
  HangProof withoutChecks = conclude(launch, loops);
  GraphBuilder builder(problem, launch, loops, Depth::Accesses);
  std::set<std::string> waived;
  if (!builder.explore({}).empty() || !builder.passesChecksOnAllPaths(waived))
    return withoutChecks;
  HangProof proof = conclude(launch, loops);
  append_range(proof.assumptions, waived);
  proof.passesAllChecks = true;
  return proof;
}

HangProof exec::proveLoopsEnd(const HangProblem &problem) {
  LaunchTerms launch(problem.setup);
  CountedLoops loops(launch, problem.paths);
  if (loops.uncounted.empty())
    return conclude(launch, loops);
  return {explainEndlessLoop(*loops.uncounted.front(), problem.setup.model,
                             problem.source)};
}

HangProof exec::proveHangFree(const HangProblem &problem,
                              function_ref<bool(const HangProof &)> isRefuted) {
  const Setup &setup = problem.setup;
  if (EventSite wait = problem.paths.waitWithTimeout)
    return {makeUnprovenRemark(
        problem.source, wait->location,
        "this wait can give up, and the kernel then goes on")};
  for (const Event &event : setup.model.events)
    if (event.is<event::MapEdit, event::MapPublish>())
      return {makeUnprovenRemark(problem.source, event.location,
                                 "the kernel changes a tensor map here")};
  LaunchTerms launch(setup);
  CountedLoops loops(launch, problem.paths);
  GraphBuilder builder(problem, launch, loops, Depth::Barriers);
  std::vector<Obstacle> obstacles = builder.explore({});
  if (obstacles.empty())
    return problem.wantsAllChecks && builder.hasFewPaths()
               ? proveAllChecks(problem, launch, loops)
               : conclude(launch, loops);
  HangProof first = describeFailure(obstacles, builder.context, problem.source);
  if (isRefuted(first) || obstacles.front().kind == Obstacle::TooLarge)
    return first;
  obstacles =
      builder.explore({/*launchBranches=*/true, builder.stagesMayMatter});
  if (obstacles.empty())
    return conclude(launch, loops);
  if (obstacles.front().kind == Obstacle::TooLarge)
    return first;
  HangProof second =
      describeFailure(obstacles, builder.context, problem.source);
  isRefuted(second);
  return second;
}
