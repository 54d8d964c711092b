//===- RunPasses.cpp - Running a flat list of passes ----------------------===//

#include "Pipeline/RunPasses.h"

#include "Pipeline/Stages.h"
#include "Support/Cancellation.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

using namespace kopt;
using namespace mlir;

namespace {

/// The pass manager's own verifier would also run between upstream's passes
/// inside kopt-lower-to-llvm, where it is slow and finds nothing of kopt's.
class Supervisor : public PassInstrumentation {
public:
  Supervisor(ModuleOp module, Compilation &compilation, size_t &succeeded)
      : module(module), compilation(compilation), succeeded(succeeded) {}

  void runBeforePass(Pass *pass, Operation *) override {
    if (depth++)
      return;
    timer.emplace(compilation, pass->getArgument());
    if (isCancelled())
      signalPassFailure(pass);
  }

  void runAfterPass(Pass *pass, Operation *) override {
    if (--depth)
      return;
    // In `compile`, kopt-assemble leaves the IR as it is.
    StringRef name = pass->getArgument();
    bool changesIr =
        !name.starts_with("kopt-check-") && name != "kopt-assemble";
    if (changesIr && failed(verify(module)))
      signalPassFailure(pass);
    else
      ++succeeded;
    timer.reset();
  }

  void runAfterPassFailed(Pass *, Operation *) override {
    if (!--depth)
      timer.reset();
  }

private:
  ModuleOp module;
  Compilation &compilation;
  size_t &succeeded;
  /// How many passes are running, one inside the other.
  unsigned depth = 0;
  std::optional<StageTimer> timer;
};

} // namespace

size_t kopt::runPasses(MutableArrayRef<std::unique_ptr<Pass>> passes,
                       ModuleOp module, const Options &options,
                       Compilation &compilation) {
  size_t succeeded = 0;
  PassManager manager(module.getContext());
  manager.enableVerifier(false);
  if (options.configurePasses)
    options.configurePasses(manager);
  manager.addInstrumentation(
      std::make_unique<Supervisor>(module, compilation, succeeded));
  for (std::unique_ptr<Pass> &pass : passes)
    manager.addPass(std::move(pass));
  std::ignore = manager.run(module);
  return succeeded;
}
