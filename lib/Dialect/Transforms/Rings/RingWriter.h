//===- RingWriter.h - The lowering of one ring ----------------------------===//
//
// Emits the protocol that RingProtocol.h describes. Each thread keeps the next
// stage to fill, to wait for and to release in variables.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGWRITER_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGWRITER_H

#include "Dialect/Transforms/Rings/RingProtocol.h"
#include "Dialect/Transforms/Rings/SyncBuilder.h"

namespace kopt {

class RingWriter {
public:
  /// Writes the buffers and the init, but not the barrier that has to follow.
  RingWriter(SyncBuilder &b, const RingPlan &plan, const Ring &ring);

  /// Emits the code for each of the ring's ops and for the loads into its
  /// tiles. Does not erase the ops.
  void writeSteps();

private:
  using Value = mlir::Value;
  struct Cursor {
    Value stage, parity;
  };

  void allocateTiles();
  Value fullCount();
  void initialise();
  /// Returns the stage at the cursor, and advances the cursor.
  Value advance(Cursor cursor);
  void replaceTiles(mlir::Operation *op, Value stage);
  void waitIn(Waiters waiters, const RingRole &role,
              llvm::function_ref<void()> wait);
  void acquire(mlir::Operation *op, const RingRole &role);
  void acquireOutgoing(mlir::Operation *op, const RingRole &role);
  void load(TmaLoadOp op, const TileCopy &copy, const RingRole &role);
  void commit(mlir::Operation *op, const RingRole &role);
  void wait(mlir::Operation *op, const RingRole &role);
  void signalIssuingBlock(Value barrier, const RingRole &role);
  void release(const RingRole &role);
  void turn(mlir::Operation *op, const RingRole &role);
  void saveCursorFor(Value warpgroupIndex);
  void drain();

  SyncBuilder &b;
  const RingPlan &plan;
  const Ring &ring;
  RingProtocol protocol;
  bool perWarpgroup, holdsTmem = false;
  /// For each member: the buffer of all its stages, and the size of one stage
  /// in bytes or columns.
  llvm::SmallVector<std::pair<Value, int64_t>> buffers;
  Value full, empty, turns, savedCursors, turnParity;
  Cursor filling, reading, releasing;
  /// For each commit, the bytes of the loads that are sure to lead up to it.
  llvm::DenseMap<mlir::Operation *, uint64_t> bytesAt;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGWRITER_H
