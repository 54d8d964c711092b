//===- MatrixDescriptor.h - The bytes that a descriptor refers to ---------===//

#ifndef KOPT_LIB_DEVICE_MATRIXDESCRIPTOR_H
#define KOPT_LIB_DEVICE_MATRIXDESCRIPTOR_H

#include "Model/Event.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <map>
#include <optional>

namespace kopt::exec {

/// Some rows of a matrix in shared memory. A row runs along K.
struct MatrixRows {
  uint64_t descriptor = 0;
  bool isTcgen05 = false;
  unsigned first = 0, count = 0;
  unsigned depthBytes = 0, elementBytes = 0;
  bool isTransposed = false;
};

inline constexpr unsigned kChunkBytes = 16;

/// The 16-byte chunks that some rows occupy.
struct MatrixChunks {
  llvm::SmallVector<uint32_t, 0> addresses;
  uint32_t lowest = 0, highest = 0;
};

/// A kernel has few different descriptors, so each is decoded once.
class MatrixCache {
public:
  /// Null for a layout that kopt does not know.
  const MatrixChunks *chunksOf(const MatrixRows &rows);

private:
  std::map<std::pair<uint64_t, uint64_t>, std::optional<MatrixChunks>> known;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_MATRIXDESCRIPTOR_H
