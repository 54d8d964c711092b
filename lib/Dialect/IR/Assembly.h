//===- Assembly.h - Writing inline PTX ------------------------------------===//

#ifndef KOPT_DIALECT_IR_ASSEMBLY_H
#define KOPT_DIALECT_IR_ASSEMBLY_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace kopt {

/// Assembly with side effects. `result` may be null.
mlir::LLVM::InlineAsmOp buildAssembly(mlir::ImplicitLocOpBuilder &b,
                                      mlir::Type result,
                                      mlir::ValueRange operands,
                                      llvm::StringRef text,
                                      llvm::StringRef constraints);

/// For example `{$2, $3}`.
std::string operandList(int64_t first, int64_t count);

/// Maps a shared address to the same offset in another block of the cluster, as
/// an i32.
mlir::Value buildPeerAddress(mlir::ImplicitLocOpBuilder &b, mlir::Value address,
                             mlir::Value rank);

/// Splits a vector into 32-bit registers, and joins them again.
llvm::SmallVector<mlir::Value> splitRegisters(mlir::ImplicitLocOpBuilder &b,
                                              mlir::Value vector);
mlir::Value joinRegisters(mlir::ImplicitLocOpBuilder &b,
                          llvm::ArrayRef<mlir::Value> registers,
                          mlir::Type type);

} // namespace kopt

#endif // KOPT_DIALECT_IR_ASSEMBLY_H
