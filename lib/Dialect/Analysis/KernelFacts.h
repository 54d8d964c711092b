//===- KernelFacts.h - What the passes record for the report --------------===//
//
// The facts are attributes of the kernel, so that they survive between passes
// that run in separate processes, and lit tests can check them.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_KERNELFACTS_H
#define KOPT_LIB_DIALECT_ANALYSIS_KERNELFACTS_H

#include "Model/KernelPlan.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace kopt {

void recordPlan(mlir::Operation *kernel, const SmemPlan &plan);
std::optional<SmemPlan> planOf(mlir::Operation *kernel);
void recordTmemPlan(mlir::Operation *kernel,
                    llvm::ArrayRef<SmemBuffer> buffers);

/// The argument types before lowering.
void recordSignature(mlir::Operation *kernel, mlir::TypeRange types,
                     bool barePointers);

/// Leaves unknown whatever is absent or malformed.
KernelPlan readKernelPlan(mlir::Operation *kernel);

/// How many parameters an argument lowers to.
unsigned parameterCountOf(mlir::Type type, bool barePointers);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_KERNELFACTS_H
