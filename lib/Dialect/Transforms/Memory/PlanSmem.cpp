//===- PlanSmem.cpp - The passes on shared and tensor memory, in order ----===//

#include "Dialect/Transforms/Memory/PlanSmem.h"

#include "Dialect/Transforms/DependentDialects.h"

#include "mlir/Pass/PassManager.h"

namespace kopt {
#define GEN_PASS_DEF_PLANSMEM
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

std::vector<std::unique_ptr<Pass>>
kopt::createMemoryPasses(const std::string &arch, const std::string &layout) {
  std::unique_ptr<Pass> passes[] = {createAdoptGlobals(),
                                    createAdoptSmem(),
                                    createPropagateSwizzles(),
                                    createCheckSmemUses(),
                                    createCheckSwizzles(),
                                    createCheckWgmma(),
                                    createCheckTmemUses(),
                                    createExpandWgmmaStore(),
                                    createPlaceBuffers({arch, layout}),
                                    createSizeLaunches({arch})};
  return {std::make_move_iterator(std::begin(passes)),
          std::make_move_iterator(std::end(passes))};
}

namespace {

/// Runs that part of the pipeline under one name, for tests and frontends. The
/// pipeline itself lists the passes one by one.
struct PlanSmemPass : kopt::impl::PlanSmemBase<PlanSmemPass> {
  using PlanSmemBase::PlanSmemBase;

  void runOnOperation() override {
    std::vector<std::unique_ptr<Pass>> steps = createMemoryPasses(arch, layout);
    steps.insert(steps.begin(), createLowerRings());
    steps.insert(steps.begin(), createInlineIntoKernels());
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
