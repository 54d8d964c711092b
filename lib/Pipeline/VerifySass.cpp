//===- VerifySass.cpp - Checking the machine code of each gpu.binary ------===//

#include "Dialect/Analysis/Findings.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Pipeline/GpuBinary.h"
#include "Pipeline/Stages.h"
#include "Verify/Gates.h"

namespace kopt {
#define GEN_PASS_DEF_VERIFYSASS
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

namespace {

struct VerifySassPass : kopt::impl::VerifySassBase<VerifySassPass> {
  Options options;

  void runOnOperation() override {
    Reporter reporter(getOperation());
    getOperation().walk([&](gpu::BinaryOp binary) {
      Report report = verifyBinary(binary, options);
      addOptionalFindings(report, options.warn, reporter.denied());
      requireEvidence(report, reporter.denied());
      for (Finding &finding : report.diagnostics) {
        reporter.applyPolicyTo(finding);
        reporter.emit(finding);
      }
      attachReport(binary, report);
    });
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace

std::unique_ptr<Pass> kopt::createVerifyStage(const Options &options) {
  auto pass = std::make_unique<VerifySassPass>();
  pass->options = options;
  return pass;
}
