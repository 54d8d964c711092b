//===- Stages.h - The pipeline, as `compile` and `check` run it -----------===//

#ifndef KOPT_LIB_PIPELINE_STAGES_H
#define KOPT_LIB_PIPELINE_STAGES_H

#include "Build/Scan.h"
#include "kopt/Pipeline/Pipeline.h"

#include "mlir/Pass/Pass.h"

#include <chrono>

namespace kopt {

/// The passes up to LLVM's dialect, and if `assembles`, the two after it.
std::vector<std::unique_ptr<mlir::Pass>> createStages(const Options &options,
                                                      bool assembles);

/// With `-c` for --relocatable.
std::vector<std::string> ptxasArgumentsOf(const Options &options);

/// Compiles MLIR text or bytecode in a context of its own. If
/// `verifiesBinaries` and the input has a gpu.binary, it only verifies those.
Compilation compileMlir(llvm::MemoryBufferRef input, const Options &options,
                        bool verifiesBinaries = false);
/// Compiles a copy of the module.
Compilation compileMlir(mlir::ModuleOp module, const Options &options);

ScanOptions scanOptionsOf(const Options &options);

inline bool isMlirBytecode(llvm::StringRef bytes) {
  return bytes.starts_with("ML\xefR");
}

/// Applies the limits, the baseline, --allow and --deny.
void applyOptions(Report &report, const Options &options);

/// Adds the time that it lives to a compilation's timings.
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
