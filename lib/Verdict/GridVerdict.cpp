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

static SourceLocation placeInSource(const GridProblem &grid,
                                    const Event *event) {
  const SourceNames &source = grid.problem.source;
  SourceLocation place =
      event ? source.framesOf(*event, grid.model).front() : SourceLocation();
  return place.file.empty() ? source.kernel : place;
}

static Finding describeEnding(const GridProblem &grid, const Ending &ending) {
  SourceLocation place = placeInSource(grid, ending.event);
  const auto *loop =
      ending.event ? ending.event->as<event::LoopRound>() : nullptr;
  const auto *requirement =
      ending.event ? ending.event->as<event::Require>() : nullptr;
  switch (ending.end) {
  case Outcome::Trapped:
    if (requirement)
      return makeFinding(Rule::LaunchInvalid, place,
                         "the given launch breaks the requirement '" +
                             requirement->message + "' in " + ending.who,
                         "correct the launch");
    return makeFinding(Rule::RunTrapped, place,
                       ending.what + " in " + ending.who);
  case Outcome::Lost:
    return makeFinding(Rule::RunUnsupported, place,
                       "unsupported: " + ending.what,
                       "this is a limit of `kopt run`, and no fault of the "
                       "kernel; run it on a GPU");
  case Outcome::Endless:
    if (loop && loop->readsMemory)
      return makeFinding(
          Rule::SyncDeadlock, place,
          ending.who +
              " waits forever in this loop, as no thread that can still run "
              "changes what it reads" +
              ending.what,
          "check the first value of the flag, and who should set it");
    return makeFinding(Rule::RunEndless, place,
                       ending.who + " can never leave this loop",
                       "correct the loop's condition");
  case Outcome::OutOfWork:
    return makeFinding(Rule::RunEndless, place,
                       formatv("{0} is still in this loop after {1} million "
                               "steps, so the kernel may never end{2}",
                               ending.who, grid.mostWork / 1'000'000,
                               ending.what),
                       "correct the loop's condition; if the kernel is only "
                       "long, raise --max-steps");
  case Outcome::Undefined:
  case Outcome::Deadlocked:
  case Outcome::Abandoned:
  case Outcome::Finished:
    return makeFinding(
        Rule::InstructionMisuse, place,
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
  for (auto [fault, block] : zip_equal(result.seen.faults, result.places)) {
    std::set<std::string> &places = reported[fault.rule];
    if (places.size() >= kMostOfOneRule ||
        !places.insert(fault.actor.event->location.str()).second)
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

SyncAnswer exec::reachVerdict(const GridProblem &grid, GridResult result) {
  const SyncProblem &problem = grid.problem;
  SyncAnswer answer;
  SyncReport &report = answer.report;
  std::vector<Finding> &findings = answer.findings;
  addFaults(grid, result, findings);
  bool isExplained = any_of(result.seen.faults, grid.isFatal);
  // The checks say why the device has refused something, if they can.
  if (const std::optional<Ending> &ending = result.ending;
      ending && !isExplained && ending->end != Outcome::Deadlocked &&
      (ending->end != Outcome::Undefined || !ending->what.empty() ||
       findings.empty()))
    findings.push_back(describeEnding(grid, *ending));

  bool isLost =
      result.ending && !isExplained &&
      is_contained({Outcome::Lost, Outcome::OutOfWork}, result.ending->end);
  if (const std::optional<Doubt> &doubt = result.seen.doubt;
      doubt && !result.hasFailed) {
    report.reason =
        "at " + placeInSource(grid, doubt->event).str() + ", " + doubt->what;
    findings.push_back(makeFinding(Rule::SyncUnproven,
                                   placeInSource(grid, doubt->event),
                                   "the launch has run to its end, but kopt "
                                   "cannot tell whether it races: " +
                                       doubt->what,
                                   "--allow sync-unproven accepts that"));
  } else if (isLost) {
    report.reason = findings.back().message;
  }
  bool isBroken = (result.ending && !isLost) ||
                  any_of(result.seen.faults, [&](const Fault &fault) {
                    return severityOf(fault, problem) == Severity::Error;
                  });
  report.verdict = isBroken                      ? SyncVerdict::Broken
                   : !result.seen.faults.empty() ? SyncVerdict::Conditional
                   : report.reason.empty()       ? SyncVerdict::Safe
                                                 : SyncVerdict::Unknown;
  if (report.verdict == SyncVerdict::Conditional)
    report.preconditions = {kRefillPrecondition.str()};

  report.launches = {
      formatv("a grid of {0} blocks of {1} threads, with real values",
              joinNumbers(*problem.grid, " x "),
              joinNumbers(*problem.bounds.block, " x "))};
  report.launchCount = 1;
  if (result.seen.hang)
    report.witness = {report.launches.front(), "", "",
                      std::move(result.seen.hang)};
  append_range(report.assumes, result.seen.assumptions);
  report.notChecked = {
      "races in global memory, and reads of bytes that nothing has written"};
  report.timeline = std::move(result.seen.timeline);
  report.timelineStart = result.seen.timelineStart;
  if (!result.hasFailed)
    append_range(answer.bankConflicts.emplace(),
                 make_second_range(result.seen.bankConflicts));
  return answer;
}
