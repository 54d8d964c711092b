//===- Assemble.cpp - The one path from PTX to a verified cubin -----------===//

#include "Build/Assemble.h"

#include "Build/RegisterNeeds.h"
#include "Build/SplitAdvice.h"
#include "Ptx/PtxModel.h"
#include "Ptx/PtxasOptions.h"
#include "Report/Names.h"
#include "Verify/Verify.h"

using namespace kopt;
using namespace llvm;

std::vector<std::string> kopt::ptxasArgumentsOf(const Options &options) {
  std::vector<std::string> arguments = options.ptxasArguments;
  if (options.relocatable)
    arguments.emplace_back("-c");
  return arguments;
}

Options kopt::launchOf(const Options &options) {
  Options launch{GivenLaunch(options)};
  launch.kernelLaunches = options.kernelLaunches;
  launch.timeline = options.timeline;
  launch.maxSteps = options.maxSteps;
  launch.multiprocessors = options.multiprocessors;
  launch.hostArrays = options.hostArrays;
  launch.inventsLaunches = options.inventsLaunches;
  return launch;
}

Evidence kopt::evidenceFor(StringRef file, const Options &options) {
  Evidence evidence{file.str()};
  evidence.launch = GivenLaunch(options);
  evidence.kernelLaunches = options.kernelLaunches;
  evidence.hostArrays = options.hostArrays;
  evidence.maxSteps = options.maxSteps;
  evidence.multiprocessors = options.multiprocessors;
  evidence.drawsTimeline = options.timeline;
  evidence.inventsLaunches = options.inventsLaunches;
  evidence.kernels = options.kernels;
  evidence.disassemble = [&options](StringRef cubin) {
    return disassemble(cubin, options.ptxas, options.ptxasTimeoutSeconds);
  };
  return evidence;
}

/// With --split-compile, ptxas keeps a megabyte for each kernel until it exits.
/// That costs too much memory if there are very many small kernels.
static bool isWorthThreads(const PtxModule &ptx) {
  constexpr size_t kFewestKernels = 4, kMostSmallKernels = 128,
                   kInstructionsOfLargeKernel = 500;
  size_t kernels = 0, instructions = 0;
  for (const PtxFunction &function : ptx.functions) {
    kernels += function.isKernel;
    instructions += function.body.size();
  }
  return kernels >= kFewestKernels &&
         kernels <=
             kMostSmallKernels + instructions / kInstructionsOfLargeKernel;
}

/// The user's arguments, and those that kopt adds: line tables, and threads for
/// a module of many kernels. Neither changes the machine code.
static std::vector<std::string>
ptxasArgumentsFor(const PtxModule &ptx, const Ptxas &ptxas,
                  std::vector<std::string> arguments, bool lineInfo) {
  if (lineInfo && !ptx.isDebug &&
      !findPtxasOption(arguments,
                       {"g", "device-debug", "lineinfo", "generate-line-info"}))
    arguments.emplace_back("-lineinfo");
  // The thread count is recorded in the cubin, so it must not depend on the
  // machine.
  constexpr unsigned kFirstReleaseThatSplits = 1208;
  if (ptxas.release >= kFirstReleaseThatSplits &&
      !findPtxasOption(arguments, {"split-compile"}) && isWorthThreads(ptx))
    arguments.emplace_back("--split-compile=4");
  return arguments;
}

void kopt::startPtxasEarly(Ptxas &ptxas, Arch arch, const Options &options) {
  // Users' arguments may name files, or make ptxas write some.
  if (options.ptxasArguments.empty())
    ptxas.startEarly(arch, {"-lineinfo"});
}

static Evidence evidenceOf(const PtxModule &ptx, const Options &options,
                           ArrayRef<std::string> arguments, KernelPlans plans) {
  Evidence evidence = evidenceFor(ptx.file, options);
  evidence.ptx = &ptx;
  evidence.ptxasArguments = arguments;
  evidence.arch = Arch::parse(options.arch).value_or(ptx.target);
  evidence.plans = std::move(plans);
  return evidence;
}

PtxBuild::PtxBuild(std::unique_ptr<PtxModule> ptx, Ptxas tool, Options given,
                   KernelPlans plans, std::vector<SplitRequest> splits)
    : module(std::move(ptx)), assembler{std::move(tool), given.useCache},
      options(std::move(given)),
      arguments(expandOptionsFiles(ptxasArgumentsOf(options))),
      evidence(evidenceOf(*module, options, arguments, std::move(plans))),
      splits(std::move(splits)) {
  options.ptxas = assembler.ptxas.path;
  assembler.followFilesIn(arguments);
}

Evidence PtxBuild::evidenceWithTrials() const {
  Evidence known = evidence;
  known.trials = trials;
  return known;
}

std::vector<Finding> PtxBuild::addLaunchBounds() {
  std::vector<Finding> findings;
  for (const PtxFunction &kernel : module->functions) {
    std::vector<const PtxInstruction *> changes =
        kernel.isKernel ? module->registerChangesOf(kernel)
                        : decltype(changes)();
    if (changes.empty())
      continue;
    LaunchBounds bounds = boundsOf(kernel, evidence).pinned();
    module->addBounds(kernel, bounds);
    if (bounds.determineEntryCount())
      continue;
    findings.push_back(makeFinding(
        Rule::BlockSizeUnknown, module->locationOf(*changes.front()),
        "'" + readableName(kernel.name) +
            "' changes its registers, so its block size must be known",
        "pass --block, or declare the block size in the kernel"));
    findings.back().kernel = kernel.name.str();
  }
  return findings;
}

Error PtxBuild::assemble(bool willVerify) {
  // The split search uses the line table to find which role spills.
  bool hasLines = options.lineInfo || !splits.empty();
  std::string provenText;
  auto proveMeanwhile = [&] {
    if (!willVerify)
      return;
    provenText = module->text();
    early = proveEarly(evidence);
  };
  Expected<SplitSearchResult> search = searchSplits(
      *module, evidence, splits, assembler,
      ptxasArgumentsFor(*module, assembler.ptxas, arguments, hasLines),
      /*known=*/nullptr, proveMeanwhile);
  if (!search)
    return search.takeError();
  assembly = std::move(search->assembly);
  trials.autoSplits = std::move(search->trials);
  // The search may have gone back to an earlier split.
  if (provenText != module->text())
    early.clear();
  if (Error error = measureRegisterNeeds(assembly, assembler, evidence)
                        .moveInto(trials.leastCounts))
    return error;
  if (wasRejected())
    return Error::success();
  return tryOtherSplits(assembly, hasLines, assembler,
                        ptxasArgumentsFor(*module, assembler.ptxas, arguments,
                                          /*lineInfo=*/true),
                        evidenceWithTrials())
      .moveInto(trials.otherSplits);
}

Report PtxBuild::verify() const {
  Report report{assembler.ptxas.version, assembler.ptxas.path};
  PtxasRun log = parsePtxasLog(assembly.log);
  Evidence all = evidenceWithTrials();
  all.log = &log;
  if (wasRejected()) {
    report.append(explainRejection(all));
    return report;
  }
  Cubin cubin = cantFail(Cubin::read(assembly.cubin));
  all.cubin = &cubin;
  all.early = &early;
  report.append(verifyCubin(all));
  return report;
}

Report PtxBuild::describePlans() const {
  Report report{assembler.ptxas.version, assembler.ptxas.path};
  Evidence known = evidenceWithTrials();
  for (const PtxFunction &kernel : module->functions)
    if (known.plans.contains(kernel.name))
      report.kernels.push_back(startReport(kernel.name, known));
  return report;
}

std::string PtxBuild::printModels() const {
  std::string text;
  raw_string_ostream os(text);
  for (const PtxFunction &kernel : module->functions) {
    if (!kernel.isKernel)
      continue;
    os << (text.empty() ? "" : "\n");
    printModel(*buildModel(*module, kernel), kernel.name,
               boundsOf(kernel, evidence).block, os);
  }
  return text;
}
