//===- BufferNeeds.h - The swizzle and the alignment that uses need -------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_BUFFERNEEDS_H
#define KOPT_LIB_DIALECT_ANALYSIS_BUFFERNEEDS_H

#include "Dialect/Analysis/BufferOrigins.h"

namespace kopt {

Swizzle swizzleOf(const Origin &origin, const BufferOrigins &origins);

/// The accessor's own swizzle, or else that of its first buffer.
template <typename Accessor>
Swizzle swizzleAt(Accessor op, const BufferOrigins &origins) {
  if (op.getSwizzleBits())
    return llvm::cantFail(Swizzle::ofBits(*op.getSwizzleBits()));
  llvm::ArrayRef<Origin> found = origins.of(op.getView());
  return found.empty() ? Swizzle() : swizzleOf(found.front(), origins);
}

/// Null unless the op uses its first operand with one of nvgpu's tensor maps.
std::optional<Swizzle> tensorMapSwizzleOf(mlir::Operation *op);

struct AlignmentNeed {
  mlir::Operation *op;
  const Origin &origin;
  uint64_t alignment;
  /// The bytes from the origin to the address that needs it, if constant.
  std::optional<int64_t> within;
};

void forEachAlignmentNeed(
    const Kernel &kernel, const BufferOrigins &origins,
    llvm::function_ref<void(const AlignmentNeed &)> visit);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_BUFFERNEEDS_H
