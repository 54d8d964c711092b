//===- ExpandForNVVM.h - Rewriting what convert-gpu-to-nvvm cannot lower --===//

#ifndef KOPT_LIB_CONVERSION_EXPANDFORNVVM_H
#define KOPT_LIB_CONVERSION_EXPANDFORNVVM_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace kopt {

/// Rewrites vector ops of several dimensions, subgroup ops and tensor-map
/// arguments into forms that upstream lowers. It costs little if there are
/// none.
void expandForNVVM(mlir::gpu::GPUModuleOp module);

} // namespace kopt

#endif // KOPT_LIB_CONVERSION_EXPANDFORNVVM_H
