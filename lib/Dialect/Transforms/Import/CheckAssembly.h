//===- CheckAssembly.h - Does inline assembly fit its operands? -----------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_CHECKASSEMBLY_H
#define KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_CHECKASSEMBLY_H

#include "Dialect/Analysis/Findings.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace kopt {

/// Refuses what LLVM would crash on, or would silently cut short. Assembly that
/// has an effect without saying so is marked, or LLVM would delete it.
void checkAssembly(mlir::LLVM::InlineAsmOp op, Reporter &reporter);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_CHECKASSEMBLY_H
