//===- ViewIndices.h - What all ops on a shared view verify ---------------===//

#ifndef KOPT_LIB_DIALECT_IR_VIEWINDICES_H
#define KOPT_LIB_DIALECT_IR_VIEWINDICES_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace kopt {

/// The view must be strided, have a known element, and get an index for each
/// dimension.
mlir::LogicalResult verifyIndices(mlir::Operation *op, mlir::MemRefType type,
                                  mlir::ValueRange indices);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_VIEWINDICES_H
