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

/// The i32 that names a shared address's copy in another block of the cluster.
mlir::Value buildPeerAddress(mlir::ImplicitLocOpBuilder &b, mlir::Value address,
                             mlir::Value rank);

/// The vector as 32-bit registers, and back.
llvm::SmallVector<mlir::Value> splitRegisters(mlir::ImplicitLocOpBuilder &b,
                                              mlir::Value vector);
mlir::Value joinRegisters(mlir::ImplicitLocOpBuilder &b,
                          llvm::ArrayRef<mlir::Value> registers,
                          mlir::Type type);

} // namespace kopt

#endif // KOPT_DIALECT_IR_ASSEMBLY_H
