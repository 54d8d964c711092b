//===- GatherKernels.h - From any input to one gpu.module -----------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_GATHERKERNELS_H
#define KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_GATHERKERNELS_H

#include "Dialect/Analysis/Findings.h"

namespace kopt {

/// Leaves one gpu.module that holds every kernel, or none if there is no
/// kernel.
mlir::gpu::GPUModuleOp gatherKernels(mlir::ModuleOp module,
                                     llvm::ArrayRef<std::string> link,
                                     Reporter &reporter);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_GATHERKERNELS_H
