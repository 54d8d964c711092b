//===- BufferUses.h - What each op does with a shared address -------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_BUFFERUSES_H
#define KOPT_LIB_DIALECT_ANALYSIS_BUFFERUSES_H

#include "Proofs/Reuse/Reuse.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

namespace kopt {

struct BufferUse {
  enum Kind {
    /// The op only passes the address on, and BufferOrigins follows it.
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
  /// The alignment that the op needs of the address.
  unsigned alignment = 1;
  /// The op only starts the access, and joins this queue.
  std::optional<AsyncQueue> queue = {};
  bool viaAsyncProxy = false;
  /// The address also refers to another block of the cluster.
  bool remote = false;
  /// The op is assembly that does more than `kind` says.
  bool alsoEscapes = false;

  enum Swizzling {
    None,
    /// One of kopt's accessors.
    Honours,
    /// The op computes addresses as if there were no swizzle.
    Ignores,
    /// The op accesses `bytes` at a pointer, which may have been swizzled.
    AtAddress,
    /// The op copies bytes in storage order, from an unswizzled address.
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
  /// The op may skip any of its elements, even the first.
  bool isMasked = false;

  bool escapes() const { return kind == Escape || alsoEscapes; }
  bool isMBarrier() const { return kind >= MBarrier && kind <= MBarrierWait; }
};

/// 1 for a type that cannot be in shared memory.
unsigned naturalAlignmentOf(mlir::Type type);

/// Null unless the op takes one of nvgpu's tensor maps.
mlir::nvgpu::TensorMapDescriptorType tensorMapOf(mlir::Operation *op);

/// Whether the type is a memref, a pointer or one of nvgpu's handles.
bool isAddressType(mlir::Type type);

/// Whether the op only computes new values from its operands, so that an
/// address can be followed through it.
bool forwardsAddresses(mlir::Operation *op);

/// The values that receive the operand unchanged through a branch or a region.
/// Empty for a loop's bound.
llvm::SmallVector<mlir::Value> followControlFlow(mlir::OpOperand &use);

/// The reverse: the values that a select, a branch or a region can pass on as
/// this value.
llvm::SmallVector<mlir::Value> controlFlowSourcesOf(mlir::Value value);

/// Looks the use up in SharedUses.def. Assumes that the operand holds a shared
/// address.
BufferUse classifyUse(mlir::OpOperand &use);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_BUFFERUSES_H
