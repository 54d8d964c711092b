//===- RunKernel.cpp - A real launch, as part of a report -----------------===//

#include "Verify/RunKernel.h"

#include "Report/Names.h"
#include "Support/Cancellation.h"
#include "Support/Spelling.h"
#include "Verdict/GridVerdict.h"
#include "Verify/VerifySync.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

Error KernelRun::requireArguments() const {
  SetVector<StringRef> missing;
  for (auto [position, parameter] : enumerate(launch.problem.parameters)) {
    const PtxVariable &variable = *kernel->parameters[position].variable;
    // C++ gives an empty struct one byte.
    if (!parameter.isGiven() && (variable.shape.empty() || parameter.bytes > 1))
      missing.insert(parameter.label);
    if (parameter.whole && std::holds_alternative<double>(*parameter.whole) &&
        (variable.type.starts_with("u") || variable.type.starts_with("s")))
      return makeError(Rule::InvalidUsage, report->location,
                       formatv("'{0}' takes an integer for {1}, got a float",
                               readableName(kernel->name), parameter.label));
  }
  if (missing.empty())
    return Error::success();
  return makeError(
      Rule::InvalidUsage, report->location,
      formatv("to run '{0}', kopt needs {1}", readableName(kernel->name),
              join(missing, ", ")),
      "give each with --arg, as in --arg 0=f32[128]:iota or --arg 1=64");
}

Error KernelRun::prepare(KernelReport &kernelReport,
                         const PtxFunction &function, const Evidence &evidence,
                         const Options &given) {
  report = &kernelReport;
  kernel = &function;
  options = &given;
  Expected<SyncProblem> problem =
      describeProblem(kernelReport, function, evidence);
  if (!problem)
    return problem.takeError();
  if (!problem->isBlockStated())
    return makeError(Rule::InvalidUsage, kernelReport.location,
                     "'" + readableName(function.name) +
                         "' does not state its block",
                     "give it with --block");
  problem->sharedSizes.dynamicBytes = kernelReport.dynamicSmemBytes.value_or(0);
  if (kernelReport.setmaxnreg.status == SetmaxnregStatus::Kept)
    problem->entryCount = kernelReport.registerCount;
  if (Error error = WholeLaunch::make(std::move(*problem), kernelReport,
                                      function, evidence)
                        .moveInto(launch))
    return error;
  if (Error error = requireArguments())
    return error;
  return launch.setUp(arguments);
}

Expected<KernelRun::NamedArray> KernelRun::find(StringRef option,
                                                StringRef which) const {
  Expected<ArgumentKey> key = findParameter(*kernel, *report, option, which);
  if (!key)
    return key.takeError();
  const auto &arrays = launch.problem.arraysOf(key->first);
  if (!arrays.count(key->second))
    return makeError(Rule::InvalidUsage, report->location,
                     option + " " + which + ": no --arg gives an array there");
  return NamedArray{arrays.at(key->second).array,
                    arguments.arrays.at(*key)->contents.data};
}

void KernelRun::execute(Report &into) {
  constexpr unsigned kUsualSteps = 2000;
  GridProblem grid = launch.gridOn(
      arguments, options->maxSteps ? options->maxSteps : kUsualSteps);
  grid.threads = options->threads;
  grid.isFatal = [&](const Fault &fault) {
    Finding finding = makeFinding(fault.rule, {}, "");
    finding.severity = severityOf(fault, launch.problem);
    applyPolicy(finding, options->allow, options->deny);
    return finding.severity == Severity::Error;
  };
  if (options->onProgress)
    grid.onProgress = [&](uint64_t done, uint64_t total) {
      options->onProgress(report->name, done, total);
    };
  GridResult result = runGrid(grid);
  if (result.hasFailed && isCancelled())
    return into.append(toReport(makeCancelledError()));
  into.output = std::move(result.output);
  bool hasFailed = result.hasFailed;
  SyncAnswer answer = reachVerdict(grid, std::move(result));
  report->sync = std::move(answer.report);
  report->bankConflicts = std::move(answer.bankConflicts);
  for (Finding &finding : answer.findings) {
    finding.kernel = report->name;
    applyPolicy(finding, options->allow, options->deny);
  }
  append_range(into.diagnostics, answer.findings);
  if (hasFailed && into.ok())
    into.diagnostics.push_back(makeFinding(
        Rule::RunStopped, report->location,
        "the run cannot go on after that fault, so it has no results"));
}
