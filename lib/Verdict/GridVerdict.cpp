//===- GridVerdict.cpp - From a real launch to its verdict ----------------===//

#include "Verdict/GridVerdict.h"

#include "Report/Names.h"
#include "Support/Spelling.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

Severity exec::severityOf(const Fault &fault, const SyncProblem &problem) {
  return fault.basis == Fault::Refill && !problem.isFromMlir ? Severity::Warning
                                                             : Severity::Error;
}

static SourceLocation locationInSource(const GridProblem &grid,
                                       const Event *event,
                                       const SourceLocation &branch) {
  const SourceNames &source = grid.problem.source;
  SourceLocation location =
      event ? source.framesOf(*event, grid.model).front() : branch;
  return location.file.empty() ? source.kernel : location;
}

static Finding describeEnding(const GridProblem &grid, const Ending &ending) {
  SourceLocation location = locationInSource(grid, ending.event, ending.branch);
  const auto *loop =
      ending.event ? ending.event->as<event::LoopRound>() : nullptr;
  const auto *requirement =
      ending.event ? ending.event->as<event::Require>() : nullptr;
  switch (ending.end) {
  case Outcome::Trapped:
    if (requirement)
      return makeFinding(Rule::LaunchInvalid, location,
                         "the given launch breaks the requirement '" +
                             requirement->message + "' in " + ending.who,
                         "correct the launch");
    return makeFinding(Rule::RunTrapped, location,
                       ending.what + " in " + ending.who);
  case Outcome::Lost:
    return makeFinding(Rule::RunUnsupported, location,
                       "unsupported: " + ending.what,
                       "this is a limit of `kopt run`, and no fault of the "
                       "kernel; run it on a GPU");
  case Outcome::Endless:
    if (ending.residentBlocks)
      return makeFinding(
          Rule::SyncDeadlock, location,
          formatv("{0} waits forever in this loop: {1} of the grid's {2} "
                  "blocks wait, and no more "
                  "can be resident at once on a GPU with {3} SMs",
                  ending.who, ending.residentBlocks, volume(*grid.problem.grid),
                  grid.multiprocessors),
          "if blocks wait for later ones, launch no more than fit the GPU, and "
          "let each loop over its "
          "work; otherwise check the first value of the flag");
    if (loop && loop->readsMemory)
      return makeFinding(
          Rule::SyncDeadlock, location,
          ending.who +
              " waits forever in this loop, as no thread that can still run "
              "changes what it reads",
          "check the first value of the flag, and who should set it");
    return makeFinding(Rule::RunEndless, location,
                       ending.who + " can never leave this loop",
                       "correct the loop's condition");
  case Outcome::OutOfWork:
    return makeFinding(Rule::RunEndless, location,
                       formatv("{0} is still in this loop after {1} million "
                               "steps, so the kernel may never end",
                               ending.who, grid.mostWork / 1'000'000),
                       "correct the loop's condition; if the kernel is only "
                       "long, raise --max-steps");
  case Outcome::Undefined:
  case Outcome::Deadlocked:
  case Outcome::Abandoned:
  case Outcome::Finished:
    return makeFinding(
        Rule::InstructionMisuse, location,
        (ending.what.empty()
             ? "an instruction does what the PTX ISA leaves undefined"
             : ending.what) +
            ", in " + ending.who);
  }
  llvm_unreachable("every end has its case");
}

static void addFaults(const GridProblem &grid, const GridResult &result,
                      std::vector<Finding> &findings) {
  const SyncProblem &problem = grid.problem;
  std::map<Rule, std::set<std::string>> reported;
  for (auto [fault, block] :
       zip_equal(result.seen.faults, result.faultBlocks)) {
    std::set<std::string> &locations = reported[fault.rule];
    if (locations.size() >= kMostOfOneRule ||
        !locations.insert(fault.actor.event->location.str()).second)
      continue;
    Finding &finding =
        findings.emplace_back(toFinding(fault, problem.source, grid.model));
    finding.severity = severityOf(fault, problem);
    bool isCluster = volume(*problem.cluster) > 1;
    if (!fault.namesBlock && *problem.grid != *problem.cluster)
      finding.notes.push_back(
          {problem.source.kernel,
           (isCluster ? "in the cluster that starts with " : "in ") + block +
               " of the grid"});
  }
}

/// Whether the run ended at a limit of kopt, and not at a fault of the kernel.
static bool isLost(const GridResult &result) {
  return result.ending &&
         (is_contained({Outcome::Lost, Outcome::OutOfWork},
                       result.ending->end) ||
          (result.ending->end == Outcome::Endless && result.seen.unproven));
}

static Unproven whyUnproven(const GridProblem &grid, const GridResult &result) {
  if (!isLost(result) || result.ending->end == Outcome::Endless)
    return *result.seen.unproven;
  const Ending &ending = *result.ending;
  if (ending.end == Outcome::Lost)
    return {ending.event, ending.branch, ending.what, ending.taint};
  return {ending.event,
          {},
          formatv("{0} has not ended within its share of {1} million steps",
                  ending.who, grid.mostWork / 1'000'000),
          0,
          /*namesOption=*/true};
}

static void reportUnproven(const GridProblem &grid, const Unproven &unproven,
                           SyncAnswer &answer) {
  SourceLocation location =
      locationInSource(grid, unproven.event, unproven.branch);
  std::vector<std::string> unknowns = grid.memory.namesOf(unproven.taint);
  std::string remedy = !unknowns.empty()
                           ? "give " + join(unknowns, ", ") + " with --arg"
                       : unproven.namesOption ? "raise --max-steps"
                       : unproven.taint & kSkippedProduct
                           ? "give the values of all arrays with --arg"
                           : "";
  answer.report.reason = "at " + location.str() + ", " + unproven.what +
                         (remedy.empty() ? "" : "; " + remedy);
  answer.findings.push_back(makeFinding(
      Rule::SyncUnproven, location,
      (grid.budget ? "cannot tell whether the launch has a fault: "
                   : "the launch has run to its end, but kopt cannot tell "
                     "whether it races: ") +
          unproven.what,
      remedy.empty() ? "pass --allow sync-unproven to accept this" : remedy));
}

static void listLimits(const GridProblem &grid, const GridResult &result,
                       SyncReport &report) {
  const SyncProblem &problem = grid.problem;
  report.blocksChecked = result.endedClusters * volume(*problem.cluster);
  report.blocksInGrid = volume(*problem.grid);
  append_range(report.assumes, result.seen.assumptions);
  if (result.needsResidency && !result.hasFailed)
    report.assumes.push_back(formatv(
        "blocks that wait for each other are resident together; {0} fit a GPU "
        "with {1} SMs",
        grid.mostResident * volume(*problem.cluster), grid.multiprocessors));
  if (none_of(grid.memory.arrays,
              std::mem_fn(&GlobalArray::isWrittenByPreviousGrid)) &&
      any_of(grid.model.events,
             [](const Event &event) { return event.is<event::GridWait>(); }))
    report.notChecked.emplace_back("accesses ahead of griddepcontrol.wait, as "
                                   "no --previous-writes names an array");
  if (!grid.budget)
    return;
  if (uint64_t rest = *report.blocksInGrid - *report.blocksChecked;
      rest && !result.hasFailed)
    report.notChecked.push_back(formatv(
        "the other {0}{1}; --max-steps raises the budget, and `kopt run` "
        "executes every block",
        counted(rest, "block"),
        result.hasSeenCorners ? "" : ", including the last of the grid"));
  report.notChecked.emplace_back("reads of global memory that nothing has "
                                 "written, which only `kopt run` finds");
}

SyncAnswer exec::reachVerdict(const GridProblem &grid, GridResult result) {
  const SyncProblem &problem = grid.problem;
  SyncAnswer answer;
  SyncReport &report = answer.report;
  std::vector<Finding> &findings = answer.findings;
  addFaults(grid, result, findings);
  bool isExplained = any_of(result.seen.faults, grid.isFatal),
       isGivenUp = isLost(result) && !isExplained;
  // If the device has refused an instruction, a check's finding explains that
  // better than the ending does.
  if (const std::optional<Ending> &ending = result.ending;
      ending && !isExplained && ending->end != Outcome::Deadlocked &&
      !(isGivenUp && grid.budget) &&
      (ending->end != Outcome::Undefined || !ending->what.empty() ||
       findings.empty()))
    findings.push_back(describeEnding(grid, *ending));

  bool isBroken = (result.ending && !isGivenUp) ||
                  any_of(result.seen.faults, [&](const Fault &fault) {
                    return severityOf(fault, problem) == Severity::Error;
                  });
  if (isGivenUp && !grid.budget)
    report.reason = findings.back().message;
  else if (grid.budget ? !isBroken && (isGivenUp || result.seen.unproven)
                       : !result.hasFailed && result.seen.unproven)
    reportUnproven(grid, whyUnproven(grid, result), answer);
  report.verdict = isBroken                      ? SyncVerdict::Broken
                   : !result.seen.faults.empty() ? SyncVerdict::Conditional
                   : report.reason.empty()       ? SyncVerdict::Safe
                                                 : SyncVerdict::Unknown;
  if (report.verdict == SyncVerdict::Conditional)
    report.preconditions = {kRefillPrecondition.str()};
  answer.waitsForRegisters = result.seen.waitsForRegisters;

  report.launches = {
      formatv("a grid of {0} blocks of {1} threads, with {2} values",
              joinNumbers(*problem.grid, " x "),
              joinNumbers(*problem.bounds.block, " x "),
              grid.budget ? "the given" : "real")};
  report.launchCount = 1;
  if (result.seen.hang)
    report.witness = {report.launches.front(), "", "",
                      std::move(result.seen.hang)};
  listLimits(grid, result, report);
  report.timeline = std::move(result.seen.timeline);
  report.timelineStart = result.seen.timelineStart;
  if (!result.hasFailed)
    append_range(answer.bankConflicts.emplace(),
                 make_second_range(result.seen.bankConflicts));
  return answer;
}
