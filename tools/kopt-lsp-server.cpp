//===- kopt-lsp-server.cpp - MLIR's language server, with kopt's dialect --===//

#include "kopt/Pipeline/Pipeline.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  kopt::registerDialects(registry);
  kopt::registerHostDialects(registry);
  return mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
