//===- RunKernel.cpp - A real launch, as part of a report -----------------===//

#include "Verify/RunKernel.h"

#include "Ptx/PtxModel.h"
#include "Report/Names.h"
#include "Support/Cancellation.h"
#include "Support/Spelling.h"
#include "Verdict/GridVerdict.h"
#include "Verify/VerifySync.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// A run invents nothing. What is not given has CUDA's default, or is an error.
Error KernelRun::completeLaunch(const GivenLaunch &launch) {
  auto refuse = [&](const Twine &message,
                    const Twine &fix = "correct the launch") {
    return makeError(Rule::LaunchInvalid, report->location, message, fix);
  };
  if (!problem.isBlockStated())
    return makeError(Rule::InvalidUsage, report->location,
                     "'" + readableName(kernel->name) +
                         "' does not state its block",
                     "give it with --block");
  Dim3 block = *problem.bounds.block;
  if (launch.block && *launch.block != block)
    return refuse(formatv("the kernel needs a block of {0}, got {1}",
                          joinNumbers(block, " x "),
                          joinNumbers(*launch.block, " x ")));
  if (kernel->bounds.block && volume(block) > volume(*kernel->bounds.block))
    return refuse(
        formatv("the kernel allows at most {0} threads in a block, got {1}",
                volume(*kernel->bounds.block), volume(block)));
  problem.cluster = problem.cluster.value_or(Dim3{1, 1, 1});
  if (volume(*problem.cluster) > kMaxBlocksPerCluster)
    return refuse(formatv("a cluster can have at most {0} blocks, got {1}",
                          kMaxBlocksPerCluster, volume(*problem.cluster)));
  problem.grid = problem.grid.value_or(*problem.cluster);
  SharedSizes &sizes = problem.sharedSizes;
  sizes.dynamicBytes = report->dynamicSmemBytes.value_or(0);
  if (uint64_t bytes = sizes.staticBytes.value_or(0) + *sizes.dynamicBytes;
      sizes.limit && bytes > sizes.limit)
    return refuse(formatv(
        "a block can have at most {0} bytes of shared memory on {1}, got {2}",
        sizes.limit, report->arch, bytes));
  if (report->setmaxnreg.status == SetmaxnregStatus::Kept)
    problem.entryCount = report->registerCount;
  return Error::success();
}

Error KernelRun::requireArguments() const {
  SetVector<StringRef> missing;
  for (auto [position, parameter] : enumerate(problem.parameters)) {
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

Error KernelRun::prepare(KernelReport &figures, const PtxFunction &function,
                         const Evidence &evidence, const Options &given) {
  report = &figures;
  kernel = &function;
  options = &given;
  if (Error error =
          describeProblem(figures, function, evidence).moveInto(problem))
    return error;
  if (Error error = completeLaunch(evidence.launchOf(function.name)))
    return error;
  if (Error error = requireArguments())
    return error;
  std::map<ArgumentKey, BorrowedBytes> borrowed;
  for (const HostArray &array : given.hostArrays) {
    Expected<ArgumentKey> key =
        findParameter(function, figures, "the memory for", array.which);
    if (!key)
      return key.takeError();
    if (!problem.parameters[key->first].arrays.count(key->second))
      return makeError(Rule::InvalidUsage, figures.location,
                       "memory is given for " + array.which +
                           ", but no --arg gives its type and shape");
    borrowed[*key] = {{static_cast<uint8_t *>(array.data), array.bytes},
                      array.isWritable};
  }
  model = buildModel(*evidence.ptx, function, /*withValues=*/true);
  if (Error error = arguments.setUp(*model, problem.parameters, borrowed))
    return makeError(Rule::InvalidUsage, figures.location,
                     toString(std::move(error)));
  return Error::success();
}

Expected<KernelRun::NamedArray> KernelRun::find(StringRef option,
                                                StringRef which) const {
  Expected<ArgumentKey> key = findParameter(*kernel, *report, option, which);
  if (!key)
    return key.takeError();
  const SyncParameter &parameter = problem.parameters[key->first];
  if (!parameter.arrays.count(key->second))
    return makeError(Rule::InvalidUsage, report->location,
                     option + " " + which + ": no --arg gives an array there");
  return NamedArray{parameter.arrays.at(key->second).array,
                    arguments.arrays.at(*key)->data};
}

uint64_t KernelRun::mostResidentClusters() const {
  // No GPU has more, or holds more on each.
  constexpr uint64_t kMostMultiprocessors = 192, kMostBlocks = 32,
                     kMostThreads = 2048, kMostSharedBytes = 228 << 10;
  const SharedSizes &sizes = problem.sharedSizes;
  uint64_t blocks =
      std::min({kMostBlocks, kMostThreads / volume(*problem.bounds.block),
                kMostSharedBytes /
                    (sizes.staticBytes.value_or(0) + *sizes.dynamicBytes + 1)});
  return kMostMultiprocessors * std::max<uint64_t>(blocks, 1) /
         volume(*problem.cluster);
}

void KernelRun::execute(Report &into) {
  constexpr uint64_t kStepsInUnit = 1'000'000;
  GridProblem grid{*model,
                   problem,
                   arguments.memory,
                   options->threads,
                   options->maxSteps * kStepsInUnit,
                   mostResidentClusters()};
  grid.isFatal = [&](const Fault &fault) {
    Finding finding = makeFinding(fault.rule, {}, "");
    finding.severity = severityOf(fault, problem);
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
