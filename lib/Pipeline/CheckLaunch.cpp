//===- CheckLaunch.cpp - Checking one launch of compiled kernels ----------===//

#include "Pipeline/GpuBinary.h"
#include "Pipeline/Stages.h"
#include "Ptx/PtxModel.h"
#include "Support/Guard.h"
#include "Verify/PtxFacts.h"
#include "Verify/VerifySync.h"

using namespace kopt;
using namespace llvm;

Expected<std::unique_ptr<PtxModule>> kopt::parseCompiled(const Report &compiled,
                                                         StringRef ptx) {
  bool isGenerated =
      compiled.kernels.empty() || compiled.kernels.front().arguments;
  return PtxModule::parse(ptx.str(), isGenerated
                                         ? kGeneratedPtx.str()
                                         : compiled.kernels.front().file);
}

Expected<Evidence> kopt::evidenceOfLaunch(KernelReport &kernel,
                                          const PtxModule &ptx,
                                          const Options &options) {
  const PtxFunction *function = ptx.findFunction(kernel.name);
  if (!function)
    return makeError(Rule::InvalidUsage, {},
                     "the PTX has no kernel '" + kernel.name + "'");
  Evidence evidence = evidenceFor(kernel.file, options);
  evidence.ptx = &ptx;
  evidence.arch = Arch::parse(kernel.arch);
  evidence.plans = plansIn(kernel);
  if (kernel.cluster)
    evidence.launch.cluster = kernel.cluster;
  if (std::optional<uint64_t> bytes =
          evidence.launchOf(kernel.name).dynamicSmemBytes)
    kernel.dynamicSmemBytes = bytes;
  readPtxFacts(kernel, *function, evidence);
  return evidence;
}

static Error checkKernel(KernelReport kernel, const PtxModule &ptx,
                         const Options &options, Report &report) {
  Expected<Evidence> evidence = evidenceOfLaunch(kernel, ptx, options);
  if (!evidence)
    return evidence.takeError();
  const PtxFunction *function = ptx.findFunction(kernel.name);
  bool changesRegisters = kernel.setmaxnreg.status == SetmaxnregStatus::Kept;
  exec::SyncAnswer answer =
      verifySync(kernel, *buildModel(ptx, *function), *function, *evidence,
                 changesRegisters ? kernel.registerCount : std::nullopt);
  kernel.sync = std::move(answer.report);
  kernel.bankConflicts = std::move(answer.bankConflicts);
  append_range(report.diagnostics, answer.findings);
  report.kernels.push_back(std::move(kernel));
  return Error::success();
}

Report kopt::checkLaunch(const Report &compiled, StringRef ptx,
                         const Options &options) {
  Report report{compiled.ptxasVersion, compiled.ptxasPath};
  if (std::optional<Crash> crash = runGuarded([&] {
        auto module = parseCompiled(compiled, ptx);
        if (!module)
          return report.append(toReport(module.takeError()));
        for (const KernelReport &kernel : compiled.kernels)
          if (Error error = checkKernel(kernel, **module, options, report))
            report.append(toReport(std::move(error)));
      }))
    return toReport(makeError(*crash, ""));
  moveOutOfGeneratedPtx(report.diagnostics, plansIn(compiled.kernels), {});
  applyOptions(report, options);
  return report;
}
