//===- ConstantOffsets.h - What constants show of an address --------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_CONSTANTOFFSETS_H
#define KOPT_LIB_DIALECT_ANALYSIS_CONSTANTOFFSETS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace kopt {

/// count * unit + start. Null if either is, or on overflow.
std::optional<int64_t> mulAdd(std::optional<int64_t> count, int64_t unit,
                              std::optional<int64_t> start);

/// The bytes from a memref's base pointer to an element, if they are constant.
std::optional<int64_t> constantByteOffset(mlir::MemRefType type,
                                          mlir::ValueRange indices);

/// How many bytes the op moves an address, if that is constant.
std::optional<int64_t> shiftOf(mlir::Operation *op);

/// A number that the value is sure to be a multiple of. 0 if it is 0.
uint64_t knownDivisorOf(mlir::Value value);

/// A number of elements that the indices of a strided memref are sure to move
/// by a multiple of. 0 if they do not move. The layout's offset is left out.
uint64_t divisorOfOffset(mlir::MemRefType type, mlir::ValueRange indices);

/// The same for the offset in the layout of a view.
uint64_t divisorOfLayoutOffset(mlir::Value view);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_CONSTANTOFFSETS_H
