//===- RunPasses.h - Running a flat list of passes ------------------------===//

#ifndef KOPT_LIB_PIPELINE_RUNPASSES_H
#define KOPT_LIB_PIPELINE_RUNPASSES_H

#include "kopt/Pipeline/Pipeline.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace kopt {

/// Runs the passes in order, verifies the IR after each, and adds their times
/// to `compilation`. Returns how many succeeded before one failed, or before
/// the compile was cancelled.
size_t runPasses(llvm::MutableArrayRef<std::unique_ptr<mlir::Pass>> passes,
                 mlir::ModuleOp module, const Options &options,
                 Compilation &compilation);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_RUNPASSES_H
