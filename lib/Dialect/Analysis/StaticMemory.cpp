//===- StaticMemory.cpp - Shared memory that is not in the arena ----------===//

#include "Dialect/Analysis/StaticMemory.h"

#include "Dialect/IR/AddressSpace.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace kopt;
using namespace mlir;

/// The bytes of a global in shared memory, or 0.
static uint64_t sharedBytesOf(Operation *symbol) {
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

/// A shared array with no size of its own starts where the arena does.
static bool isExternalArray(Operation *symbol) {
  if (auto global = dyn_cast_or_null<memref::GlobalOp>(symbol))
    return isSharedMemRef(global.getType()) && global.isExternal() &&
           !sharedBytesOf(symbol);
  auto global = dyn_cast_or_null<LLVM::GlobalOp>(symbol);
  return global && global.getAddrSpace() == kSharedSpace &&
         global.getLinkage() == LLVM::Linkage::External &&
         !sharedBytesOf(symbol);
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
    if (!isa<memref::GetGlobalOp, LLVM::AddressOfOp>(op))
      return;
    Operation *global = symbols.lookupNearestSymbolFrom(
        op, op->getAttrOfType<FlatSymbolRefAttr>(
                isa<LLVM::AddressOfOp>(op) ? "global_name" : "name"));
    if (counted.insert(global).second)
      globalBytes += sharedBytesOf(global);
    if (!memory.externalUse && isExternalArray(global))
      memory.externalUse = op;
  });
  memory.sizeInBytes += globalBytes;
  return memory;
}
