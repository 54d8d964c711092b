//===- LocalVariables.h - Values that pass through stack slots ------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_LOCALVARIABLES_H
#define KOPT_LIB_DIALECT_ANALYSIS_LOCALVARIABLES_H

#include "mlir/IR/Operation.h"

namespace kopt {

/// The loads and stores of stack slots whose address goes nowhere else. Any
/// load may see any store of its type.
struct LocalVariables {
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value>> seenByLoad;
  llvm::DenseSet<mlir::Operation *> stores;

  /// Takes a memref.alloca or an llvm.alloca.
  void add(mlir::Operation *slot);
};

/// The loads that may read the stored operand. Null unless the op stores the
/// operand directly in such a slot.
std::optional<llvm::SmallVector<mlir::Value>>
followVariable(mlir::OpOperand &use);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_LOCALVARIABLES_H
