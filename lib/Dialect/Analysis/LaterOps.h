//===- LaterOps.h - The ops that a thread can run after others ------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_LATEROPS_H
#define KOPT_LIB_DIALECT_ANALYSIS_LATEROPS_H

#include "mlir/IR/Operation.h"

namespace kopt {

/// Visits, once each, the ops of the function that a thread can reach after one
/// of `starts`, through branches, regions and the back edges of loops. A path
/// ends at an op for which `goesOn` returns false. Calls are not entered.
void forEachOpAfter(llvm::ArrayRef<mlir::Operation *> starts,
                    llvm::function_ref<bool(mlir::Operation *)> goesOn);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_LATEROPS_H
