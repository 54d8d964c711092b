//===- VerifySync.cpp - The synchronisation check, as part of a report ----===//

#include "Verify/VerifySync.h"

#include "Launches/Explore.h"
#include "Launches/Suspects.h"
#include "Report/Names.h"
#include "Verdict/HangVerdict.h"
#include "Verify/CheckWholeLaunch.h"
#include "Verify/LaunchLimits.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// The given grid, in blocks.
static Expected<std::optional<Dim3>> gridOf(const KernelReport &report,
                                            const PtxFunction &kernel,
                                            const GivenLaunch &launch) {
  std::optional<Dim3> grid = launch.grid;
  if (!grid || !report.cluster)
    return grid;
  for (auto [blocks, cluster] : zip(*grid, *report.cluster))
    if (kernel.gridCountsClusters)
      blocks *= cluster;
    else if (blocks % cluster)
      return makeError(
          Rule::LaunchInvalid, report.location,
          formatv("the grid must be whole clusters of {0}, got {1}",
                  joinNumbers(*report.cluster, " x "),
                  joinNumbers(*grid, " x ")),
          "round the grid up to a multiple of the cluster");
  return grid;
}

static std::vector<std::string> commandFor(const KernelReport &report,
                                           const PtxFunction &kernel,
                                           const Evidence &evidence,
                                           const GivenLaunch &launch) {
  std::vector<std::string> words{
      "kopt", "check", report.file.empty() ? evidence.file : report.file};
  if (words.back() == "<stdin>")
    words.back() = "-";
  auto add = [&](StringRef option, const Twine &value) {
    words.insert(words.end(), {option.str(), value.str()});
  };
  if (report.arguments)
    add("--arch", evidence.arch.value_or(evidence.ptx->target).name());
  if (report.smemLayout == "pack")
    add("--smem-layout", report.smemLayout);
  if (count_if(evidence.ptx->functions, std::mem_fn(&PtxFunction::isKernel)) >
      1)
    add("--kernel", kernel.name);
  if (launch.block)
    add("--block", joinNumbers(*launch.block, ","));
  if (launch.cluster && !kernel.cluster)
    add("--cluster", joinNumbers(*launch.cluster, ","));
  if (launch.dynamicSmemBytes)
    add("--dynamic-smem", Twine(*launch.dynamicSmemBytes));
  for (const std::string &assignment : launch.copyBytes)
    add("--copy-bytes", assignment);
  return words;
}

Expected<SyncProblem> kopt::describeProblem(const KernelReport &report,
                                            const PtxFunction &kernel,
                                            const Evidence &evidence) {
  GivenLaunch launch = evidence.launchOf(kernel.name);
  SyncProblem problem{
      {report.location}, boundsOf(kernel, evidence), report.cluster};
  if (Error error = checkExtents(launch))
    return error;
  Expected<GivenArguments> given = readArguments(kernel, report, launch);
  if (!given)
    return given.takeError();
  problem.parameters = std::move(given->parameters);
  problem.arraysByAddress = std::move(given->arraysByAddress);
  if (Error error = gridOf(report, kernel, launch).moveInto(problem.grid))
    return error;
  if (const ArchLimits *limits =
          evidence.arch.value_or(evidence.ptx->target).limits())
    problem.sharedSizes.limit = limits->smemBytesPerBlock;
  problem.sharedSizes.staticBytes = report.staticSmemBytes;
  // A static variable may be used in place of the dynamic bytes, so a size of 0
  // is not certain.
  if (launch.dynamicSmemBytes ||
      (!report.hasRuntimeSmem &&
       (report.arguments || report.dynamicSmemBytes != 0u)))
    problem.sharedSizes.dynamicBytes = report.dynamicSmemBytes;
  if (report.smem)
    problem.source.buffers = *report.smem;
  if (report.tmem)
    problem.source.tmemBuffers = *report.tmem;
  problem.source.roles = report.roles;
  problem.source.framesAt = [ptx = evidence.ptx](size_t origin) {
    return ptx->framesAt(origin);
  };
  problem.isFromMlir = report.arguments.has_value();
  problem.drawsTimeline = evidence.drawsTimeline;
  problem.command = commandFor(report, kernel, evidence, launch);
  problem.gridCountsClusters = kernel.gridCountsClusters;
  return problem;
}

static SyncAnswer searchLaunches(const KernelModel &model,
                                 const SyncProblem &problem) {
  Runner runner(model, problem);
  SyncAnswer answer = safeOnAnyLaunch();
  if (!needsNoLaunch(model, problem)) {
    exploreLaunches(runner);
    answer = reachVerdict(model, runner.layout, runner.inputs, runner.trials);
  }
  std::optional<HangProof> &proof = runner.trials.hangProof;
  if (answer.waitsAlikeInAllLaunches && (!proof || proof->unproven))
    proof = proveLoopsEnd(runner);
  if (proof)
    addHangProof(answer, *proof, problem);
  if (problem.drawsTimeline && answer.drawnLaunch) {
    Observations drawn = runner.draw(*answer.drawnLaunch).seen;
    answer.report.timeline = std::move(drawn.timeline);
    answer.report.timelineStart = drawn.timelineStart;
  }
  return answer;
}

static size_t countKernels(const Evidence &evidence) {
  return count_if(evidence.ptx->functions, [&](const PtxFunction &function) {
    return function.isKernel && isSelected(function.name, evidence);
  });
}

/// What the caller has to add before kopt can follow global memory, if
/// anything.
static StringRef findWhatIsMissing(const SyncProblem &problem) {
  if (problem.arraysByAddress.empty() &&
      all_of(problem.parameters, [](const SyncParameter &parameter) {
        return parameter.arrays.empty();
      }))
    return "its arrays have no sizes here";
  if (!problem.grid)
    return "no --grid is given";
  return problem.isBlockStated() ? "" : "no --block is given";
}

/// Adds the findings of invented launches where the given launch could not be
/// followed.
static SyncAnswer combine(LaunchAnswer given, SyncAnswer invented) {
  SyncReport &own = given.answer.report, &theirs = invented.report;
  if (given.acceptsSearch || theirs.verdict == SyncVerdict::Broken) {
    theirs.notChecked.insert(theirs.notChecked.begin(),
                             "some of global memory: " + own.reason);
    return invented;
  }
  for (Finding &finding : invented.findings)
    if (finding.id != idOf(Rule::SyncUnproven) &&
        none_of(given.answer.findings,
                [&](const Finding &known) { return known.id == finding.id; }))
      given.answer.findings.push_back(std::move(finding));
  if (own.preconditions.empty())
    own.preconditions = std::move(theirs.preconditions);
  if (theirs.verdict == SyncVerdict::Conditional) {
    own.verdict = SyncVerdict::Conditional;
    own.witness = std::move(theirs.witness);
  }
  own.hangFree = theirs.hangFree;
  for (std::string &assumption : theirs.assumes)
    if (own.hangFree && !is_contained(own.assumes, assumption))
      own.assumes.push_back(std::move(assumption));
  return std::move(given.answer);
}

static Expected<SyncAnswer> checkSync(const KernelReport &report,
                                      const KernelModel &model,
                                      const PtxFunction &kernel,
                                      const Evidence &evidence,
                                      std::optional<unsigned> entryCount) {
  Expected<SyncProblem> problem = describeProblem(report, kernel, evidence);
  if (!problem)
    return problem.takeError();
  problem->entryCount = entryCount;
  if (StringRef missing = findWhatIsMissing(*problem); !missing.empty()) {
    // Among several kernels, --block is only for those that lack one.
    if (problem->grid && problem->isBlockStated() &&
        countKernels(evidence) == 1)
      if (Error error = checkLaunchLimits(*problem, report, kernel,
                                          evidence.launchOf(kernel.name)))
        return error;
    SyncAnswer answer = searchLaunches(model, *problem);
    answer.report.notChecked.insert(answer.report.notChecked.begin(),
                                    "global memory, as " + missing.str());
    return answer;
  }
  Expected<WholeLaunch> launch =
      WholeLaunch::make(*problem, report, kernel, evidence);
  Expected<LaunchAnswer> given =
      launch ? checkWholeLaunch(*launch, evidence.maxSteps)
             : launch.takeError();
  if (!given)
    return given.takeError();
  if (given->isUndecided)
    return combine(std::move(*given), searchLaunches(model, *problem));
  // A frontend checks each of its launches, so the proof is worth its time only
  // for MLIR.
  if (std::optional<ClusterShape> shape = statedShapeOf(model, *problem);
      shape && problem->isFromMlir) {
    Runner runner(model, *problem);
    if (HangProof proof = proveForShape(runner, *shape); !proof.unproven)
      addHangProof(given->answer, proof, *problem);
  }
  return std::move(given->answer);
}

SyncAnswer kopt::verifySync(const KernelReport &report,
                            const KernelModel &model, const PtxFunction &kernel,
                            const Evidence &evidence,
                            std::optional<unsigned> entryCount) {
  SyncAnswer answer;
  if (!evidence.inventsLaunches)
    return answer;
  if (Error error = checkSync(report, model, kernel, evidence, entryCount)
                        .moveInto(answer)) {
    answer.report.reason = "the launch does not fit the kernel";
    answer.findings.push_back(toFinding(std::move(error)));
  }
  for (Finding &finding : answer.findings)
    finding.kernel = report.name;
  return answer;
}
