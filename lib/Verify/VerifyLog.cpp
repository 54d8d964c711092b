//===- VerifyLog.cpp - Findings from a build log alone --------------------===//

#include "Report/Names.h"
#include "Verify/Causes.h"
#include "Verify/Spills.h"
#include "Verify/Verify.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

/// The log has one note for each kernel that lost setmaxnreg, and no note names
/// its kernel. So a kernel is blamed only if there are as many notes as
/// kernels.
static bool isEveryKernelDropped(const PtxasRun &log) {
  size_t drops = count_if(log.messages, [](const PtxasMessage &message) {
    return isAbout(message, Rule::SetmaxnregDropped);
  });
  return drops == log.kernels.size() && !log.isInParallelBuild &&
         all_of(log.kernels, [](const KernelLog &kernel) {
           std::optional<Arch> arch = Arch::parse(kernel.arch);
           return arch && arch->hasSetmaxnreg();
         });
}

static KernelReport readResourceUsage(const KernelLog &kernel,
                                      const Evidence &evidence) {
  KernelReport entry;
  entry.name = kernel.name;
  entry.file = evidence.file;
  entry.arch = kernel.arch;
  entry.location = {evidence.file, kernel.logLine};
  entry.registerCount = kernel.registers;
  entry.localMemorySize = kernel.stackBytes;
  entry.spillStoreBytes = kernel.spillStoreBytes;
  entry.spillLoadBytes = kernel.spillLoadBytes;
  entry.staticSmemBytes = kernel.smemBytes;
  if (any_of(evidence.log->messages, [&](const PtxasMessage &note) {
        return isAbout(note, Rule::WgmmaSerialized) &&
               note.function == kernel.name;
      }))
    entry.wgmma = WgmmaStatus::Serialized;
  return entry;
}

static Finding describeStray(const StraySpills &spills, StringRef file) {
  return makeFinding(
      Rule::RegisterSpill, {file.str(), spills.logLine},
      formatv("{0} spills registers: {1} bytes stored and {2} bytes loaded",
              spills.function.empty()
                  ? "a function that the log does not name"
                  : "'" + readableName(spills.function) + "'",
              spills.storeBytes, spills.loadBytes),
      "check the objects, which tell the kernel and the lines that spill");
}

Report kopt::verifyLog(const Evidence &evidence) {
  const PtxasRun &log = *evidence.log;
  Report report;
  report.diagnostics = explainMessages(evidence, /*withRemovals=*/true);
  bool allDropped = isEveryKernelDropped(log);
  for (Finding &finding : report.diagnostics)
    if (finding.id == idOf(Rule::SetmaxnregDropped) && allDropped &&
        log.kernels.size() == 1)
      finding.kernel = log.kernels.front().name;

  for (const KernelLog &kernel : log.kernels) {
    if (!isSelected(kernel.name, evidence))
      continue;
    KernelReport &entry =
        report.kernels.emplace_back(readResourceUsage(kernel, evidence));
    if (allDropped)
      entry.setmaxnreg.status = SetmaxnregStatus::Dropped;
    size_t first = report.diagnostics.size();
    if (spills(entry))
      report.diagnostics.push_back(describeSpills(entry, entry.location));
    if (kernel.ambiguous)
      report.diagnostics.push_back(
          makeFinding(Rule::LogAmbiguous, entry.location,
                      "the lines for '" + readableName(kernel.name) +
                          "' are interleaved with another kernel's, as in a "
                          "parallel build, so its resource usage is unknown",
                      "build with Ninja or `make --output-sync`, or check the "
                      "objects instead"));
    for (Finding &finding : drop_begin(report.diagnostics, first))
      finding.kernel = kernel.name;
  }
  for (const StraySpills &stray : log.straySpills)
    report.diagnostics.push_back(describeStray(stray, evidence.file));
  return report;
}
