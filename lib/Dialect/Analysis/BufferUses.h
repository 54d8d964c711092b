//===- BufferUses.h - What each op does with a shared address -------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_BUFFERUSES_H
#define KOPT_LIB_DIALECT_ANALYSIS_BUFFERUSES_H

#include "Proofs/Reuse/Reuse.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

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

  enum Swizzling {
    None,
    /// One of kopt's accessors.
    Honours,
    /// It computes addresses as if there were no swizzle.
    Ignores,
    /// It touches `bytes` at a pointer, which may have been swizzled.
    AtAddress,
    /// It moves bytes as they lie, from an address that is not swizzled.
    Linear,
    /// TMA or the tensor cores, which swizzle such an address themselves.
    Engine,
  };
  Swizzling swizzling = None;

  /// The op's indices into the operand, if that is a memref.
  mlir::ValueRange indices = {};
  /// The access starts this far from the operand's base pointer, and takes this
  /// many bytes. Each is null unless it is constant.
  std::optional<int64_t> within = {}, bytes = {};
  /// It may skip any of its elements, even the first.
  bool isMasked = false;

  bool escapes() const { return kind == Escape || alsoEscapes; }
  bool isMBarrier() const { return kind >= MBarrier && kind <= MBarrierWait; }
};

/// 1 for a type that cannot be in shared memory.
unsigned naturalAlignmentOf(mlir::Type type);

/// Null unless the op takes one of nvgpu's tensor maps.
mlir::nvgpu::TensorMapDescriptorType tensorMapOf(mlir::Operation *op);

/// Whether it is a memref, a pointer or one of nvgpu's handles.
bool isAddressType(mlir::Type type);

/// Whether the op only computes new values from its operands, so that an
/// address can be followed through it.
bool forwardsAddresses(mlir::Operation *op);

/// The values that a branch or a region hands the operand on to, as it is. A
/// loop's bound has none.
llvm::SmallVector<mlir::Value> followControlFlow(mlir::OpOperand &use);

/// The reverse: what a select, a branch or a region can hand on as this value.
llvm::SmallVector<mlir::Value> controlFlowSourcesOf(mlir::Value value);

/// Assumes that the operand holds a shared address. SharedUses.def is its
/// table.
BufferUse classifyUse(mlir::OpOperand &use);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_BUFFERUSES_H
