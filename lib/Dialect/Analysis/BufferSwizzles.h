//===- BufferSwizzles.h - The swizzle of each view ------------------------===//
//
// A view has the swizzle of its struct member, or else of its buffer, or else
// of the tensor maps that fill or read the same tile.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_BUFFERSWIZZLES_H
#define KOPT_LIB_DIALECT_ANALYSIS_BUFFERSWIZZLES_H

#include "Dialect/Analysis/BufferOrigins.h"

namespace kopt {

/// Null unless the op uses its first operand with one of nvgpu's tensor maps.
std::optional<Swizzle> tensorMapSwizzleOf(mlir::Operation *op);

/// Null unless the accessor has `swizzle_bits`.
std::optional<Swizzle> statedSwizzleOf(mlir::Operation *accessor);

class BufferSwizzles {
public:
  BufferSwizzles(const Kernel &kernel, const BufferOrigins &origins);

  /// The swizzle that the member or the buffer declares.
  Swizzle declared(const Origin &origin) const;
  /// The possible swizzles: one, or several if tensor maps disagree.
  llvm::SmallVector<Swizzle, 1> of(const Origin &origin) const;
  /// The first of the view's possible swizzles.
  Swizzle of(mlir::Value view) const;
  /// The accessor's own `swizzle_bits`, or else the swizzle of its view.
  Swizzle at(mlir::Operation *accessor, mlir::Value view) const {
    return statedSwizzleOf(accessor).value_or(of(view));
  }

private:
  const BufferOrigins &origins;
  llvm::SmallVector<std::pair<Origin, Swizzle>> mapped;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_BUFFERSWIZZLES_H
