//===- VerifySync.cpp - The synchronisation check, as part of a report ----===//

#include "Verify/VerifySync.h"

#include "Report/Names.h"
#include "Verify/GivenLaunch.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

SyncAnswer kopt::verifySync(KernelReport &report, const KernelModel &model,
                            const PtxFunction &kernel, const Evidence &evidence,
                            std::optional<unsigned> entryCount) {
  SyncProblem problem{evidence.arch.value_or(evidence.ptx->target),
                      boundsOf(kernel, evidence), report.location,
                      report.cluster, evidence.launch.grid};
  if (Error error = readArguments(kernel, report, evidence.launch)
                        .moveInto(problem.parameters)) {
    report.sync.emplace().reason = "the launch does not fit the kernel";
    return {*report.sync, std::nullopt, {toFinding(std::move(error))}};
  }
  problem.staticSmemBytes = report.staticSmemBytes;
  if (!report.hasRuntimeSmem || evidence.launch.dynamicSmemBytes)
    problem.dynamicSmemBytes = report.dynamicSmemBytes;
  problem.entryCount = entryCount;
  if (report.smem)
    problem.buffers = *report.smem;
  if (report.tmem)
    problem.tmemBuffers = *report.tmem;
  problem.roles = report.roles;
  problem.framesAt = [&](size_t origin) {
    return evidence.ptx->framesAt(origin);
  };
  problem.drawsTimeline = evidence.launch.drawsTimeline;

  SyncAnswer answer = checkSync(model, problem);
  report.sync = std::move(answer.report);
  report.bankConflicts = std::move(answer.bankConflicts);
  for (Finding &finding : answer.findings)
    finding.kernel = report.name;
  return answer;
}

void kopt::addOptionalFindings(Report &report, ArrayRef<std::string> warn,
                               ArrayRef<std::string> deny) {
  auto isWanted = [&](Rule rule) {
    return is_contained(warn, idOf(rule)) || is_contained(deny, idOf(rule));
  };
  for (const KernelReport &kernel : report.kernels) {
    size_t first = report.diagnostics.size();
    if (isWanted(Rule::SyncUnproven) &&
        (!kernel.sync || kernel.sync->verdict == SyncVerdict::Unknown))
      report.diagnostics.push_back(makeFinding(
          Rule::SyncUnproven,
          kernel.location.file.empty() ? SourceLocation{kernel.file}
                                       : kernel.location,
          formatv("cannot prove that '{0}' is free of deadlocks and races: {1}",
                  readableName(kernel.name),
                  kernel.sync ? kernel.sync->reason
                              : "there is no PTX for it")));
    if (isWanted(Rule::BankConflict) && kernel.bankConflicts)
      for (const BankConflict &conflict : *kernel.bankConflicts)
        report.diagnostics.push_back(
            makeFinding(Rule::BankConflict, conflict.location,
                        formatv("this access has a {0}-way bank conflict, so "
                                "it takes {0} passes where one could do",
                                conflict.ways),
                        conflict.fix));
    for (Finding &finding : drop_begin(report.diagnostics, first))
      finding.kernel = kernel.name;
  }
}
