//===- InlineIntoKernels.h - Bringing a callee's buffers to its kernel ----===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_INLINEINTOKERNELS_H
#define KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_INLINEINTOKERNELS_H

#include "Dialect/Analysis/Findings.h"

namespace kopt {

/// Inlines each call that leads to a kopt op which belongs to the kernel, or
/// that passes a shared address, and erases the functions that this leaves
/// unused.
void inlineIntoKernels(mlir::ModuleOp module, Reporter &reporter);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_INLINEINTOKERNELS_H
