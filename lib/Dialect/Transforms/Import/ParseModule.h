//===- ParseModule.h - Reading MLIR text and bytecode ---------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_PARSEMODULE_H
#define KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_PARSEMODULE_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace kopt {

/// The dialects that device code may use.
void registerDeviceDialects(mlir::DialectRegistry &registry);

/// Parses MLIR text or bytecode and verifies it. Errors go to the context's
/// diagnostic handler.
mlir::OwningOpRef<mlir::ModuleOp> parseModule(llvm::MemoryBufferRef input,
                                              mlir::MLIRContext *context);

/// Repairs text that MLIR or an earlier kopt printed, but MLIR cannot parse.
std::string repairPrintedIr(llvm::StringRef text);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_IMPORT_PARSEMODULE_H
