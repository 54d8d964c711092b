//===- KoptPlugin.cpp - kopt's dialect and passes, for stock mlir-opt -----===//

#include "kopt/Dialect/IR/Kopt.h"
#include "kopt/Pipeline/Pipeline.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT mlir::DialectPluginLibraryInfo
mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "kopt", KOPT_VERSION,
          [](mlir::DialectRegistry *registry) {
            registry->insert<kopt::KoptDialect>();
            kopt::registerPasses();
          }};
}

extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT mlir::PassPluginLibraryInfo
mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "kopt", KOPT_VERSION, kopt::registerPasses};
}
