//===- VerifySass.cpp - Confirm that the machine code has what was asked --===//

#include "Dialect/Analysis/Findings.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Pipeline/GpuBinary.h"

namespace kopt {
#define GEN_PASS_DEF_VERIFYSASS
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

namespace {

struct VerifySassPass : kopt::impl::VerifySassBase<VerifySassPass> {
  void runOnOperation() override {
    Reporter reporter(getOperation());
    getOperation().walk([&](gpu::BinaryOp binary) {
      Report report = verifyBinary(binary);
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
