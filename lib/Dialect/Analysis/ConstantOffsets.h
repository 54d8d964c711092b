//===- ConstantOffsets.h - What is known of an address at compile time ----===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_CONSTANTOFFSETS_H
#define KOPT_LIB_DIALECT_ANALYSIS_CONSTANTOFFSETS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace kopt {

/// count * unit + start. Null if `count` or `start` is null, or on overflow.
std::optional<int64_t> mulAdd(std::optional<int64_t> count, int64_t unit,
                              std::optional<int64_t> start);

/// The bytes from a memref's base pointer to an element, if they are constant.
std::optional<int64_t> constantByteOffset(mlir::MemRefType type,
                                          mlir::ValueRange indices);

/// How many bytes the op moves an address, if that is constant.
std::optional<int64_t> shiftOf(mlir::Operation *op);

/// A known divisor of the value. Returns 0 if the value is 0.
uint64_t knownDivisorOf(mlir::Value value);

/// A known divisor of the offset, in elements, that the indices select in a
/// strided memref. Returns 0 if that offset is 0. The layout's own offset is
/// not included.
uint64_t divisorOfOffset(mlir::MemRefType type, mlir::ValueRange indices);

/// The same for the offset in the layout of a view.
uint64_t divisorOfLayoutOffset(mlir::Value view);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_CONSTANTOFFSETS_H
