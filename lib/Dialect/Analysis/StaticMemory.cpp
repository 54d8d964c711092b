//===- StaticMemory.cpp - Shared memory outside kopt's dynamic array ------===//

#include "Dialect/Analysis/StaticMemory.h"

#include "Dialect/IR/AddressSpace.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace kopt;
using namespace mlir;

uint64_t kopt::sharedBytesOf(Operation *symbol) {
  if (auto global = dyn_cast_or_null<memref::GlobalOp>(symbol);
      global && isSharedMemRef(global.getType()))
    return llvm::expectedToOptional(extentOf(global.getType()))
        .value_or(Extent())
        .sizeInBytes;
  if (auto global = dyn_cast_or_null<LLVM::GlobalOp>(symbol);
      global && global.getAddrSpace() == kSharedSpace)
    return DataLayout::closest(global).getTypeSize(global.getType());
  return 0;
}

bool kopt::isSharedGlobal(Operation *symbol) {
  if (auto global = dyn_cast_or_null<memref::GlobalOp>(symbol))
    return isSharedMemRef(global.getType());
  auto global = dyn_cast_or_null<LLVM::GlobalOp>(symbol);
  return global && global.getAddrSpace() == kSharedSpace;
}

Operation *kopt::sharedGlobalOf(Operation *op, SymbolTableCollection &symbols) {
  if (!isa<memref::GetGlobalOp, LLVM::AddressOfOp>(op))
    return nullptr;
  Operation *symbol = symbols.lookupNearestSymbolFrom(
      op, op->getAttrOfType<FlatSymbolRefAttr>(
              isa<LLVM::AddressOfOp>(op) ? "global_name" : "name"));
  return isSharedGlobal(symbol) ? symbol : nullptr;
}

StaticMemory StaticMemory::of(const Kernel &kernel,
                              SymbolTableCollection &symbols) {
  StaticMemory memory;
  uint64_t globalBytes = 0;
  DenseSet<Operation *> counted;
  kernel.walkCallTree(symbols, [&](Operation *op) {
    if (auto alloc = dyn_cast<SmemAllocOp>(op); alloc && alloc.getIsStatic()) {
      Extent extent = alloc.getExtent();
      memory.sizeInBytes = llvm::alignTo(memory.sizeInBytes, extent.alignment) +
                           extent.sizeInBytes;
    }
    Operation *global = sharedGlobalOf(op, symbols);
    if (!global)
      return;
    if (counted.insert(global).second)
      globalBytes += sharedBytesOf(global);
    if (!memory.externalUse && !sharedBytesOf(global))
      memory.externalUse = op;
  });
  memory.sizeInBytes += globalBytes;
  return memory;
}
