//===- BufferNeeds.h - The alignment that the uses of a buffer need -------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_BUFFERNEEDS_H
#define KOPT_LIB_DIALECT_ANALYSIS_BUFFERNEEDS_H

#include "Dialect/Analysis/BufferOrigins.h"

namespace kopt {

struct AlignmentNeed {
  mlir::Operation *op;
  const Origin &origin;
  uint64_t alignment;
  /// The offset in bytes from the origin to the address that must be aligned,
  /// if it is constant.
  std::optional<int64_t> within;
};

void forEachAlignmentNeed(
    const Kernel &kernel, const BufferOrigins &origins,
    mlir::SymbolTableCollection &symbols,
    llvm::function_ref<void(const AlignmentNeed &)> visit);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_BUFFERNEEDS_H
