//===- BufferUses.h - What each op does with a shared address -------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_BUFFERUSES_H
#define KOPT_LIB_DIALECT_ANALYSIS_BUFFERUSES_H

#include "Proofs/Reuse/Reuse.h"

#include "mlir/IR/Operation.h"

namespace kopt {

struct BufferUse {
  enum Kind {
    /// The address only flows on, to where BufferOrigins follows it.
    Forward,
    Read,
    Write,
    /// A TMA load, which ends when its mbarrier completes a phase.
    AsyncFill,
    MBarrier,
    MBarrierInit,
    MBarrierInvalidate,
    /// Blocks until the mbarrier's phase completes.
    MBarrierWait,
    Free,
    Escape,
  };
  Kind kind = Escape;
  /// What the op needs of the address.
  unsigned alignment = 1;
  /// The op only starts the access, and joins this queue.
  std::optional<AsyncQueue> queue = {};
  bool viaAsyncProxy = false;
  /// The address is for another block of the cluster too.
  bool remote = false;
  /// Assembly that does more than its kind says.
  bool alsoEscapes = false;

  bool escapes() const { return kind == Escape || alsoEscapes; }
  bool isMBarrier() const { return kind >= MBarrier && kind <= MBarrierWait; }
};

/// 1 for a type that cannot be in shared memory.
unsigned naturalAlignmentOf(mlir::Type type);

/// Assumes that the operand holds a shared address.
BufferUse classifyUse(mlir::OpOperand &use);

/// The commit, wait or proxy fence that the op is, if any.
std::optional<MemoryEffect> orderingEffectOf(mlir::Operation *op);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_BUFFERUSES_H
