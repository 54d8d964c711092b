//===- Footprints.h - The bytes that a matrix descriptor stands for -------===//

#ifndef KOPT_LIB_PROOFS_SYNC_FOOTPRINTS_H
#define KOPT_LIB_PROOFS_SYNC_FOOTPRINTS_H

#include "Model/Event.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace kopt::interpreter {

/// Some rows of a matrix in shared memory. A row runs along K.
struct MatrixRows {
  uint64_t descriptor = 0;
  bool isTcgen05 = false;
  unsigned first = 0, count = 0;
  unsigned depthBytes = 0, elementBytes = 0;
  bool isTransposed = false;
};

inline constexpr unsigned kChunkBytes = 16;

/// Lists the address of each chunk. False for a layout that kopt does not know.
bool listChunks(const MatrixRows &rows,
                llvm::SmallVectorImpl<uint32_t> &addresses);

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_FOOTPRINTS_H
