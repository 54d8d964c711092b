//===- ChooseTarget.h - One target for the module -------------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_CHOOSETARGET_H
#define KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_CHOOSETARGET_H

#include "Dialect/Analysis/Findings.h"

namespace kopt {

/// Leaves the module with one target: `arch`, or if that is empty its own. The
/// target keeps its options.
void chooseTarget(mlir::gpu::GPUModuleOp module, llvm::StringRef arch,
                  Reporter &reporter);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_CHOOSETARGET_H
