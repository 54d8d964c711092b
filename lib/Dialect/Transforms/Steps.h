//===- Steps.h - The parts that kopt's passes are made of -----------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_STEPS_H
#define KOPT_LIB_DIALECT_TRANSFORMS_STEPS_H

#include "Dialect/Analysis/BufferOrigins.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/Attributes.h"
#include "kopt/Passes.h"

// The dialects that the generated pass classes name.
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace kopt {

/// Calls `visit` on each kernel, with the reporter naming it.
void forEachKernel(mlir::ModuleOp module, Reporter &reporter,
                   llvm::function_ref<void(const Kernel &)> visit);

/// The dialects that device code may use.
void registerDeviceDialects(mlir::DialectRegistry &registry);

/// Parses MLIR text or bytecode as people save it, and verifies it. Errors go
/// to the context's diagnostic handler.
mlir::OwningOpRef<mlir::ModuleOp> parseModule(llvm::MemoryBufferRef input,
                                              mlir::MLIRContext *context);

/// Leaves one gpu.module that holds every kernel, or none if there is no
/// kernel.
mlir::gpu::GPUModuleOp gatherKernels(mlir::ModuleOp module,
                                     llvm::ArrayRef<std::string> link,
                                     Reporter &reporter);

/// Inlines each call that leads to a kopt op which belongs to the kernel, or
/// that passes a shared address, and erases the functions that this leaves
/// unused.
void inlineIntoKernels(mlir::ModuleOp module, Reporter &reporter);

/// Lowers each kopt.warp_specialize.
void lowerRoles(mlir::ModuleOp module,
                llvm::ArrayRef<std::string> ptxasArguments, Reporter &reporter);

/// For a pass that must change nothing. Null if the module has no roles.
mlir::OwningOpRef<mlir::ModuleOp>
copyWithRolesLowered(mlir::ModuleOp module,
                     llvm::ArrayRef<std::string> ptxasArguments,
                     Reporter &reporter);

/// Turns upstream's ways to allocate shared memory into kopt.smem.alloc, and
/// its accesses to packed elements into kopt's.
void adoptSharedMemory(const Kernel &kernel, Reporter &reporter);

/// Whether it is a shared memref of sub-byte elements.
bool isPackedMemRef(mlir::Type type);

mlir::Value buildLinearThreadId(mlir::ImplicitLocOpBuilder &b);

/// Builds the op's stores in front of it.
void expandWgmmaStore(WgmmaStoreOp op);

/// Checks each use of a buffer, gives accessors their swizzle, and returns the
/// alignment that the uses need of each buffer.
llvm::SmallVector<uint64_t> checkBufferUses(const Kernel &kernel,
                                            const BufferOrigins &origins,
                                            Reporter &reporter);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_STEPS_H
