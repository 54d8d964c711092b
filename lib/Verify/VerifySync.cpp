//===- VerifySync.cpp - The synchronisation check, as part of a report ----===//

#include "Verify/VerifySync.h"

#include "Verify/GivenLaunch.h"

using namespace kopt;
using namespace llvm;

SyncAnswer kopt::verifySync(const KernelReport &report,
                            const KernelModel &model, const PtxFunction &kernel,
                            const Evidence &evidence,
                            std::optional<unsigned> entryCount) {
  SyncProblem problem{evidence.arch.value_or(evidence.ptx->target),
                      boundsOf(kernel, evidence), report.location,
                      report.cluster, evidence.launch.grid};
  if (Error error = readArguments(kernel, report, evidence.launch)
                        .moveInto(problem.parameters)) {
    SyncReport unknown;
    unknown.reason = "the launch does not fit the kernel";
    return {unknown, std::nullopt, {toFinding(std::move(error))}};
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
  for (Finding &finding : answer.findings)
    finding.kernel = report.name;
  return answer;
}
