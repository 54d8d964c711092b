//===- RingWriter.h - The lowering of one ring ----------------------------===//
//
// A stage has two mbarriers. `full` counts one arrival for each producer that
// is one thread, one for each warp of any other, and the bytes of the copies.
// `empty` counts one for each warp that reads the stage, in all blocks that
// share it. Each thread keeps the next stage to fill, to wait for and to
// release in variables.
//
// A role's MMAs count as one more arrival, which comes when they have ended. In
// a pair the first block issues them for both. So the second tells it of each
// full stage, and the readers of both tell it of each free accumulator.
//
// Warpgroups that take turns have one more mbarrier each, and a word in which
// the one before leaves the place where it has stopped.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGWRITER_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGWRITER_H

#include "Dialect/Transforms/Rings/Protocol.h"

namespace kopt {

class RingWriter {
public:
  /// Writes the buffers and the init, but not the barrier that has to follow.
  RingWriter(ProtocolBuilder &b, const RingPlan &plan, const Ring &ring);

  /// Writes each of the ring's ops, and its tiles' loads, and leaves the ops
  /// there.
  void writeSteps();

private:
  using Value = mlir::Value;
  struct Cursor {
    Value stage, parity;
  };

  void allocateTiles();
  /// The blocks that a release tells: by its warps, and by its MMAs.
  uint32_t toldByWarps(unsigned rank) const;
  uint32_t toldByMmas(unsigned rank) const;
  Value countFull();
  int64_t countEmpty() const;
  void initialise();
  /// The stage at the cursor, which moves on.
  Value advance(Cursor cursor);
  void giveTiles(mlir::Operation *op, Value stage);
  void acquire(mlir::Operation *op, const RingRole &role);
  void acquireOutgoing(mlir::Operation *op, const RingRole &role);
  void load(TmaLoadOp op, const TileCopy &copy, const RingRole &role);
  void commit(mlir::Operation *op, const RingRole &role);
  void wait(mlir::Operation *op, const RingRole &role);
  void tellIssuingBlock(Value barrier, const RingRole &role);
  void release(const RingRole &role);
  void turn(mlir::Operation *op, const RingRole &role);
  void leavePlace(Value taker);
  void drain();

  ProtocolBuilder &b;
  const RingPlan &plan;
  const Ring &ring;
  bool perWarpgroup, holdsTmem = false;
  /// For each member: all its stages, and the bytes or columns of one.
  llvm::SmallVector<std::pair<Value, int64_t>> buffers;
  Value full, empty, turns, places, turnParity;
  Cursor filling, reading, releasing;
  int64_t takers = 0;
  /// For each commit, the bytes of the loads that are sure to lead up to it.
  llvm::DenseMap<mlir::Operation *, uint64_t> bytesAt;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGWRITER_H
