//===- Stages.h - The pipeline, as `compile` and `check` run it -----------===//

#ifndef KOPT_LIB_PIPELINE_STAGES_H
#define KOPT_LIB_PIPELINE_STAGES_H

#include "Build/Assemble.h"
#include "kopt/Pipeline/Pipeline.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/Pass.h"

#include <chrono>

namespace kopt {

/// The passes that lower to the LLVM dialect. With `assembles`, they leave it
/// to kopt-assemble to add launch bounds, and report no warnings about
/// registers, since the PTX is checked later.
std::vector<std::unique_ptr<mlir::Pass>>
createLoweringStages(const Options &options, bool assembles);

using BuildHandler =
    std::function<void(mlir::gpu::GPUModuleOp, std::unique_ptr<PtxBuild>)>;
/// Creates kopt-assemble. If `onBuilt` is set, it receives each build, and the
/// pass makes no gpu.binary.
std::unique_ptr<mlir::Pass> createAssembleStage(const Options &options,
                                                BuildHandler onBuilt = nullptr);

/// kopt-verify-sass, for the launch and the optional findings in the options.
std::unique_ptr<mlir::Pass> createVerifyStage(const Options &options);

/// Assembles and verifies PTX. With `addsBounds`, it first adds the launch
/// bounds that make ptxas keep setmaxnreg, as `compile` does.
Compilation compilePtx(std::string text, llvm::StringRef file,
                       const Options &options, bool addsBounds);
/// Copies the build's outputs into a compilation, but not its report.
void takeOutputs(const PtxBuild &build, const Options &options,
                 Compilation &into);

/// Compiles MLIR text or bytecode in a context of its own. If
/// `verifiesBinaries` is set and the input has gpu.binary ops, it only verifies
/// them.
Compilation compileMlir(llvm::MemoryBufferRef input, const Options &options,
                        bool verifiesBinaries = false);
/// Compiles a copy of the module.
Compilation compileMlir(mlir::ModuleOp module, const Options &options);

inline bool isMlirBytecode(llvm::StringRef bytes) {
  return bytes.starts_with("ML\xefR");
}

/// Parses the PTX that belongs to a compilation's report.
llvm::Expected<std::unique_ptr<PtxModule>> parseCompiled(const Report &compiled,
                                                         llvm::StringRef ptx);

/// Returns the evidence for checking the launch in the options, and updates
/// `kernel` with that launch's resource usage.
llvm::Expected<Evidence> evidenceOfLaunch(KernelReport &kernel,
                                          const PtxModule &ptx,
                                          const Options &options);

/// Applies the limits, the baseline, --allow and --deny.
void applyOptions(Report &report, const Options &options);

/// Adds its own lifetime to a compilation's timings.
class StageTimer {
public:
  StageTimer(Compilation &compilation, llvm::StringRef name)
      : compilation(compilation), name(name) {}
  StageTimer(const StageTimer &) = delete;
  ~StageTimer() {
    compilation.timings.emplace_back(
        name, std::chrono::duration<double>(Clock::now() - start).count());
  }

private:
  using Clock = std::chrono::steady_clock;
  Compilation &compilation;
  std::string name;
  Clock::time_point start = Clock::now();
};

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_STAGES_H
