//===- LocalVariables.h - Values that pass through stack slots ------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_LOCALVARIABLES_H
#define KOPT_LIB_DIALECT_ANALYSIS_LOCALVARIABLES_H

#include "mlir/IR/BuiltinTypeInterfaces.h"
#include "mlir/IR/Operation.h"

namespace kopt {

/// The loads and stores of one type in one stack slot. Any of the loads may see
/// any of the stores.
struct LocalVariable {
  llvm::SmallVector<mlir::Operation *> loads, stores;

  bool canHoldAddress() const {
    return !stores.empty() &&
           !llvm::isa<mlir::FloatType>(stores.front()->getOperand(0).getType());
  }
};

/// Takes a memref.alloca or an llvm.alloca. Empty if its address goes anywhere
/// but to loads and stores.
llvm::SmallVector<LocalVariable, 1> variablesIn(mlir::Operation *slot);

/// The loads that may read the stored operand. Null unless the op stores the
/// operand directly in such a slot.
std::optional<llvm::SmallVector<mlir::Value>>
followVariable(mlir::OpOperand &use);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_LOCALVARIABLES_H
