//===- OrderingOps.h - The ops that end asynchronous accesses -------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_ORDERINGOPS_H
#define KOPT_LIB_DIALECT_ANALYSIS_ORDERINGOPS_H

#include "Proofs/Reuse/Reuse.h"

#include "mlir/IR/Operation.h"

namespace kopt {

/// The commit, wait or proxy fence that the op is, if any.
std::optional<MemoryEffect> orderingEffectOf(mlir::Operation *op);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_ORDERINGOPS_H
