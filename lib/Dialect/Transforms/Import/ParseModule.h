//===- ParseModule.h - Reading MLIR text and bytecode ---------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_PARSEMODULE_H
#define KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_PARSEMODULE_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/MemoryBuffer.h"

namespace kopt {

/// The dialects that device code may use.
void registerDeviceDialects(mlir::DialectRegistry &registry);

/// Parses MLIR text or bytecode and verifies it. Errors go to the context's
/// diagnostic handler.
mlir::OwningOpRef<mlir::ModuleOp> parseModule(llvm::MemoryBufferRef input,
                                              mlir::MLIRContext *context);

/// Returns what MLIR's parser is to read. Text is decoded, and repaired where
/// MLIR or an earlier kopt has printed what MLIR cannot parse.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareForParser(llvm::MemoryBufferRef input);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_PARSEMODULE_H
