//===- LocalVariables.cpp - Values that pass through stack slots ----------===//

#include "Dialect/Analysis/LocalVariables.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/MapVector.h"

using namespace kopt;
using namespace mlir;

SmallVector<LocalVariable, 1> kopt::variablesIn(Operation *slot) {
  llvm::SmallMapVector<Type, LocalVariable, 1> variables;
  llvm::SetVector<Value> addresses;
  addresses.insert(slot->getResult(0));
  for (size_t i = 0; i < addresses.size(); ++i) {
    for (OpOperand &use : addresses[i].getUses()) {
      Operation *user = use.getOwner();
      if (isa<memref::LoadOp, LLVM::LoadOp>(user))
        variables[user->getResult(0).getType()].loads.push_back(user);
      else if (isa<memref::StoreOp, LLVM::StoreOp>(user) &&
               use.getOperandNumber() == 1)
        variables[user->getOperand(0).getType()].stores.push_back(user);
      else if (isa<LLVM::GEPOp, LLVM::AddrSpaceCastOp, memref::SubViewOp,
                   memref::CastOp>(user))
        addresses.insert(user->getResult(0));
      else if (!isa<LLVM::LifetimeStartOp, LLVM::LifetimeEndOp>(user))
        return {};
    }
  }
  return llvm::to_vector<1>(llvm::make_second_range(variables));
}

std::optional<SmallVector<Value>> kopt::followVariable(OpOperand &use) {
  Operation *store = use.getOwner();
  if (!isa<memref::StoreOp, LLVM::StoreOp>(store) ||
      use.getOperandNumber() != 0)
    return std::nullopt;
  Operation *slot = store->getOperand(1).getDefiningOp();
  if (!isa_and_nonnull<memref::AllocaOp, LLVM::AllocaOp>(slot))
    return std::nullopt;
  SmallVector<LocalVariable, 1> variables = variablesIn(slot);
  if (variables.empty())
    return std::nullopt;
  SmallVector<Value> loaded;
  for (const LocalVariable &variable : variables)
    if (variable.canHoldAddress())
      for (Operation *load : variable.loads)
        loaded.push_back(load->getResult(0));
  return loaded;
}
