//===- CheckAssembly.h - Does inline assembly fit its operands? -----------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_CHECKASSEMBLY_H
#define KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_CHECKASSEMBLY_H

#include "Dialect/Analysis/Findings.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace kopt {

/// Refuses constraints that would crash LLVM, or make it silently truncate a
/// value. Also sets `has_side_effects` on assembly that has an effect, because
/// LLVM would otherwise delete it.
void checkAssembly(mlir::LLVM::InlineAsmOp op, Reporter &reporter);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_CHECKASSEMBLY_H
