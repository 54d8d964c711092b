//===- LocalVariables.cpp - Values that pass through stack slots ----------===//

#include "Dialect/Analysis/LocalVariables.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace kopt;
using namespace mlir;

void LocalVariables::add(Operation *slot) {
  SmallVector<Operation *> loads, writes;
  llvm::SetVector<Value> addresses;
  addresses.insert(slot->getResult(0));
  for (size_t i = 0; i < addresses.size(); ++i) {
    for (OpOperand &use : addresses[i].getUses()) {
      Operation *user = use.getOwner();
      if (isa<memref::LoadOp, LLVM::LoadOp>(user))
        loads.push_back(user);
      else if (isa<memref::StoreOp, LLVM::StoreOp>(user) &&
               use.getOperandNumber() == 1)
        writes.push_back(user);
      else if (isa<LLVM::GEPOp, LLVM::AddrSpaceCastOp, memref::SubViewOp,
                   memref::CastOp>(user))
        addresses.insert(user->getResult(0));
      else if (!isa<LLVM::LifetimeStartOp, LLVM::LifetimeEndOp>(user))
        return;
    }
  }
  stores.insert_range(writes);
  for (Operation *load : loads) {
    Type type = load->getResult(0).getType();
    for (Operation *store :
         isa<FloatType>(type) ? ArrayRef<Operation *>() : ArrayRef(writes))
      if (store->getOperand(0).getType() == type)
        seenByLoad[load].push_back(store->getOperand(0));
  }
}

std::optional<SmallVector<Value>> kopt::followVariable(OpOperand &use) {
  Operation *store = use.getOwner();
  if (!isa<memref::StoreOp, LLVM::StoreOp>(store) ||
      use.getOperandNumber() != 0)
    return std::nullopt;
  LocalVariables variable;
  if (Operation *slot = store->getOperand(1).getDefiningOp();
      isa_and_nonnull<memref::AllocaOp, LLVM::AllocaOp>(slot))
    variable.add(slot);
  if (!variable.stores.contains(store))
    return std::nullopt;
  SmallVector<Value> loaded;
  for (Operation *load : llvm::make_first_range(variable.seenByLoad))
    loaded.push_back(load->getResult(0));
  return loaded;
}
