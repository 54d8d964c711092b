//===- Kernel.h - A kernel, in whichever op it is written -----------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_KERNEL_H
#define KOPT_LIB_DIALECT_ANALYSIS_KERNEL_H

#include "Hardware/LaunchBounds.h"
#include "kopt/Report/Report.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace kopt {

inline constexpr llvm::StringLiteral kRequiredBlockAttr = "nvvm.reqntid";
inline constexpr llvm::StringLiteral kMaxBlockAttr = "nvvm.maxntid";
inline constexpr llvm::StringLiteral kMinBlocksAttr = "nvvm.minctasm";
inline constexpr llvm::StringLiteral kMaxRegistersAttr = "nvvm.maxnreg";
inline constexpr llvm::StringLiteral kClusterAttr = "nvvm.cluster_dim";

/// A function that is marked as a kernel, or the body of a gpu.launch.
struct Kernel {
  mlir::Operation *op = nullptr;
  /// The gpu.launch_func ops that name it; for a gpu.launch, itself.
  llvm::SmallVector<mlir::Operation *, 1> launches;

  mlir::Region &body() const { return op->getRegion(0); }
  mlir::Location location() const { return op->getLoc(); }
  std::string name() const;

  /// The result has no block size if no GPU could launch the stated one.
  LaunchBounds bounds(llvm::ArrayRef<std::string> ptxasArguments = {}) const;
  /// The block size. Null if only an upper bound is known, because a smaller
  /// block changes which threads run which code.
  std::optional<Dim3> exactBlock() const;
  /// The block that `known_block_size` gives.
  std::optional<Dim3> knownBlock() const;
  /// `requested`, or else the target of its gpu.module.
  llvm::Expected<std::optional<Arch>> arch(llvm::StringRef requested) const;

  /// Visits the ops of the kernel, and of each function that it can call, once
  /// each.
  void walkCallTree(mlir::SymbolTableCollection &symbols,
                    llvm::function_ref<void(mlir::Operation *)> visit) const;
  /// Whether there is a register op in the kernel or its callees.
  bool changesRegisters(mlir::SymbolTableCollection &symbols) const;
};

bool isKernel(mlir::Operation *op);
/// In program order.
std::vector<Kernel> collectKernels(mlir::Operation *root);

/// Null for an indirect call, and for a function that is only declared.
mlir::FunctionOpInterface calleeOf(mlir::Operation *op,
                                   mlir::SymbolTableCollection &symbols);

/// An array attribute of up to three sizes. A negative size reads as 0.
std::optional<Dim3> readExtent(mlir::Attribute attribute);
mlir::DenseI32ArrayAttr extentAttr(mlir::MLIRContext *context,
                                   const Dim3 &extent);
/// Null unless all three sizes of the launch are constants.
std::optional<Dim3> constantBlockOf(mlir::Operation *launch);
std::optional<Dim3> constantClusterOf(mlir::gpu::LaunchFuncOp launch);

/// For kopt's register ops and upstream's.
std::optional<RegisterChange> asRegisterChange(mlir::Operation *op);
/// Whether the op is a register op, or setmaxnreg as an intrinsic or in inline
/// assembly.
bool mayChangeRegisters(mlir::Operation *op);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_KERNEL_H
