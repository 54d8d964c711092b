//===- TmemTiles.h - Tiles in tensor memory, and those of an MMA ----------===//

#ifndef KOPT_DIALECT_IR_TMEMTILES_H
#define KOPT_DIALECT_IR_TMEMTILES_H

#include "kopt/Dialect/IR/Kopt.h"

namespace kopt {

/// The default alignment of a buffer, in columns.
inline constexpr int64_t kTmemAlignment = 16;
/// The depth of one tcgen05.mma.
inline constexpr int64_t kMmaStepBytes = 32;

/// Any memref in space 6 or `#nvvm.memory_space<tensor>`.
bool isTensorMemRef(mlir::Type type);
/// Whether the type is a memref in tensor memory that kopt's ops accept.
bool isTmemTile(mlir::Type type);

/// For a tile of tensor memory, or a vector of its elements.
int64_t elementsPerCell(mlir::ShapedType type);
int64_t columnsOf(mlir::ShapedType type);

/// A or B of a kopt.tmem.mma, within one block.
struct MmaOperand {
  MmaOperand(mlir::MemRefType type, bool isTransposed);

  /// The bytes from the tile's start to the part that an instruction reads.
  int64_t offsetOfStep(int64_t step) const;

  bool isTransposed;
  int64_t elementBytes, rowBytes;
  /// The stride of the leading dimension along which the rows continue. 0 if
  /// they do not continue.
  int64_t chunkBytes;
  /// M or N, and K.
  int64_t across, depth;
};

} // namespace kopt

#endif // KOPT_DIALECT_IR_TMEMTILES_H
