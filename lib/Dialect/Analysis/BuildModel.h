//===- BuildModel.h - From an MLIR kernel to the kernel model -------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_BUILDMODEL_H
#define KOPT_LIB_DIALECT_ANALYSIS_BUILDMODEL_H

#include "Dialect/Analysis/Kernel.h"
#include "Model/ModelBuilder.h"

namespace kopt {

/// Builds the model of the kernel and of all functions that it calls. The model
/// has the events that block or change registers; `beforeOp` can add others.
std::unique_ptr<KernelModel> buildModel(
    const Kernel &kernel, mlir::SymbolTableCollection &symbols,
    llvm::function_ref<void(mlir::Operation *, ModelBuilder &)> beforeOp =
        nullptr);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_BUILDMODEL_H
