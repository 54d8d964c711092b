//===- VerifyTmem.cpp - Tensor memory, as part of a report ----------------===//

#include "Verify/VerifyTmem.h"

#include "Hardware/TensorMemory.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

TmemAnswer kopt::verifyTmem(StringRef kernel, const KernelModel &model,
                            const LaunchBounds &bounds,
                            exec::SyncAnswer &sync) {
  TmemAnswer answer = checkTmemAllocations(model, bounds);
  for (Finding &finding : answer.findings)
    finding.kernel = kernel.str();
  if (answer.findings.empty())
    return answer;
  erase_if(sync.findings, [](const Finding &finding) {
    return StringRef(finding.id).starts_with("tmem-");
  });
  if (any_of(answer.findings, [](const Finding &finding) {
        return finding.severity == Severity::Error;
      })) {
    sync.report.verdict = SyncVerdict::Broken;
    sync.report.anyLaunch = sync.report.hangFree = false;
  } else if (sync.report.verdict == SyncVerdict::Safe) {
    sync.report.verdict = SyncVerdict::Conditional;
    sync.report.anyLaunch = sync.report.hangFree = false;
    sync.report.preconditions.push_back(
        "misuses tensor memory if it takes the path that the warning names");
  }
  return answer;
}

Finding kopt::describeHeldPermit(const KernelReport &report,
                                 const SourceLocation &alloc) {
  return makeFinding(
      Rule::TmemPermitHeld, alloc,
      formatv(
          "the block takes {0} of {1} columns of tensor memory, so another "
          "would fit beside it, but it never gives up the right to allocate",
          report.tmemColumns.value_or(0), kTmemColumns),
      "run tcgen05.relinquish_alloc_permit after the last alloc");
}
