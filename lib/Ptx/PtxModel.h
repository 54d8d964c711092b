//===- PtxModel.h - From PTX to the kernel model --------------------------===//

#ifndef KOPT_LIB_PTX_PTXMODEL_H
#define KOPT_LIB_PTX_PTXMODEL_H

#include "Model/ModelBuilder.h"
#include "Ptx/Ptx.h"

namespace kopt {

/// Builds the model of the kernel and all that it calls.
std::unique_ptr<KernelModel> buildModel(const PtxModule &module,
                                        const PtxFunction &kernel,
                                        bool withValues = false);

/// Writes what `PtxModule::parseAssembly` read, at the builder's insertion
/// point. `operands` holds the value of each operand, or null for an output,
/// and is left with their values afterwards.
void writeAssembly(ModelBuilder &b, const PtxModule &assembly,
                   const SourceLocation &location,
                   llvm::MutableArrayRef<llvm::Value *> operands);

} // namespace kopt

#endif // KOPT_LIB_PTX_PTXMODEL_H
