//===- FlattenFromTheEnd.cpp - scf to cf, in linear time ------------------===//

#include "Conversion/FlattenFromTheEnd.h"

#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"
#include "mlir/Rewrite/PatternApplicator.h"

using namespace mlir;

namespace {

struct FlattenPass : PassWrapper<FlattenPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FlattenPass)

  StringRef getName() const override { return "FlattenFromTheEnd"; }

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateSCFToControlFlowConversionPatterns(patterns);
    FrozenRewritePatternSet frozen(std::move(patterns));
    PatternApplicator applicator(frozen);
    applicator.applyDefaultCostModel();
    PatternRewriter rewriter(&getContext());

    // In reverse post-order, an op is lowered after the ops that follow it, and
    // before the ops nested in it.
    SmallVector<Operation *> ops;
    getOperation()->walk<WalkOrder::PostOrder>([&](Operation *op) {
      if (isa<scf::IfOp, scf::ForOp, scf::WhileOp, scf::IndexSwitchOp>(op))
        ops.push_back(op);
    });
    for (Operation *op : llvm::reverse(ops))
      if (isa<FunctionOpInterface>(op->getParentOp()))
        std::ignore = applicator.matchAndRewrite(op, rewriter);
  }
};

} // namespace

std::unique_ptr<Pass> kopt::createFlattenFromTheEnd() {
  return std::make_unique<FlattenPass>();
}
