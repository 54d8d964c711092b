//===- Lowerings.h - The code that each of kopt's ops becomes -------------===//
//
// Each function builds an op's replacement at the builder's insertion point.
// Memrefs cross to and from LLVM's descriptors through unrealized casts, which
// cancel once upstream's lowerings have run.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_CONVERSION_LOWERINGS_H
#define KOPT_LIB_CONVERSION_LOWERINGS_H

#include "Dialect/IR/Assembly.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace kopt {

/// Whether the passes that the op's lowering depends on have run.
bool isReadyForLowering(mlir::Operation *op);

/// Builds a view with static strides. A dynamic size takes the value
/// `dynamicSize`, an i32.
mlir::Value buildView(mlir::ImplicitLocOpBuilder &b, mlir::MemRefType type,
                      mlir::Value pointer, mlir::Value dynamicSize = {});

/// The address of the view's first element, and an index, each as an i32.
mlir::Value startOf(mlir::ImplicitLocOpBuilder &b, mlir::Value view);
mlir::Value narrowIndex(mlir::ImplicitLocOpBuilder &b, mlir::Value index);

/// The upper half of a matrix descriptor, for rows as wide as their swizzle.
uint64_t descriptorBitsOf(Swizzle swizzle, bool isForTcgen05);

mlir::Value lowerField(mlir::ImplicitLocOpBuilder &b, SmemFieldOp op);
mlir::Value lowerAddress(mlir::ImplicitLocOpBuilder &b, SmemAddressOp op);
mlir::Value lowerLoad(mlir::ImplicitLocOpBuilder &b, SmemLoadOp op);
void lowerStore(mlir::ImplicitLocOpBuilder &b, SmemStoreOp op);
mlir::Value lowerDescriptor(mlir::ImplicitLocOpBuilder &b, SmemDescriptorOp op);

mlir::Value lowerWgmma(mlir::ImplicitLocOpBuilder &b, WgmmaOp op);
/// Moves the registers of an operand of tf32, or else of 8 bits, from the order
/// of an accumulator to the one that wgmma reads.
void toOperandOrder(mlir::ImplicitLocOpBuilder &b,
                    llvm::MutableArrayRef<mlir::Value> registers, bool isTf32);
/// Passes the vectors through empty inline assembly, which LLVM can neither
/// move nor see through. This is called pinning a value.
llvm::SmallVector<mlir::Value> pinInPlace(mlir::ImplicitLocOpBuilder &b,
                                          mlir::ValueRange vectors);
/// Pins each value that a loop or a branch merges with the result of a wgmma in
/// flight. PinAccumulators.cpp explains why.
void pinAccumulators(mlir::Operation *root);

mlir::Value lowerTmemAlloc(mlir::ImplicitLocOpBuilder &b, TmemAllocOp op);
mlir::Value lowerTmemView(mlir::ImplicitLocOpBuilder &b, TmemViewOp op);
mlir::Value lowerTmemAddress(mlir::ImplicitLocOpBuilder &b, TmemAddressOp op);
mlir::Value lowerTmemLoad(mlir::ImplicitLocOpBuilder &b, TmemLoadOp op);
void lowerTmemStore(mlir::ImplicitLocOpBuilder &b, TmemStoreOp op);
void lowerTmemMma(mlir::ImplicitLocOpBuilder &b, TmemMmaOp op);

void lowerPrint(mlir::ImplicitLocOpBuilder &b, PrintOp op);
/// False in host code, and for a type that `kopt.print` cannot print.
bool isPrintableOnDevice(mlir::vector::PrintOp op);
void lowerVectorPrint(mlir::ImplicitLocOpBuilder &b, mlir::vector::PrintOp op);

} // namespace kopt

#endif // KOPT_LIB_CONVERSION_LOWERINGS_H
