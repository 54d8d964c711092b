//===- PlanSmem.cpp - All the passes on shared memory, in order -----------===//

#include "Dialect/Transforms/DependentDialects.h"

#include "mlir/Pass/PassManager.h"

namespace kopt {
#define GEN_PASS_DEF_PLANSMEM
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

namespace {

struct PlanSmemPass : kopt::impl::PlanSmemBase<PlanSmemPass> {
  using PlanSmemBase::PlanSmemBase;

  void runOnOperation() override {
    std::unique_ptr<Pass> steps[] = {createLowerRings(),
                                     createInlineIntoKernels(),
                                     createAdoptGlobals(),
                                     createAdoptSmem(),
                                     createPropagateSwizzles(),
                                     createCheckSmemUses(),
                                     createCheckSwizzles(),
                                     createCheckWgmma(),
                                     createCheckTmemUses(),
                                     createExpandWgmmaStore(),
                                     createPlaceBuffers({arch, layout}),
                                     createSizeLaunches({arch})};
    // A step that fails for one kernel does not hide the errors of the others.
    for (std::unique_ptr<Pass> &step : steps) {
      OpPassManager passes(ModuleOp::getOperationName());
      passes.addPass(std::move(step));
      if (failed(runPipeline(passes, getOperation())))
        signalPassFailure();
    }
  }
};

} // namespace
