//===- AddressSpace.h - NVPTX's address spaces ----------------------------===//

#ifndef KOPT_LIB_DIALECT_IR_ADDRESSSPACE_H
#define KOPT_LIB_DIALECT_IR_ADDRESSSPACE_H

#include "kopt/Dialect/IR/Layout.h"

namespace kopt {

inline constexpr unsigned kSharedSpace = 3, kTensorSpace = 6, kClusterSpace = 7;

/// Where a kernel's buffers are placed.
enum class Memory { Shared, Tensor };

/// Whether the type is a shared memref of sub-byte elements.
inline bool isPackedMemRef(mlir::Type type) {
  return isSharedMemRef(type) &&
         packedBitsOf(mlir::cast<mlir::MemRefType>(type).getElementType());
}

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_ADDRESSSPACE_H
