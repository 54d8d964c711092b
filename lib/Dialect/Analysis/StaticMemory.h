//===- StaticMemory.h - Shared memory outside kopt's dynamic array --------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_STATICMEMORY_H
#define KOPT_LIB_DIALECT_ANALYSIS_STATICMEMORY_H

#include "Dialect/Analysis/Kernel.h"

namespace kopt {

bool isSharedGlobal(mlir::Operation *symbol);
/// Null unless the op takes the address of a global in shared memory.
mlir::Operation *sharedGlobalOf(mlir::Operation *op,
                                mlir::SymbolTableCollection &symbols);
/// The size in bytes of a shared global. 0 means an external array.
uint64_t sharedBytesOf(mlir::Operation *symbol);

struct StaticMemory {
  /// The globals that the kernel uses, and its buffers that are static.
  uint64_t sizeInBytes = 0;
  /// The first use of an external array, which starts at the same address as
  /// kopt's dynamic buffers.
  mlir::Operation *externalUse = nullptr;

  static StaticMemory of(const Kernel &kernel,
                         mlir::SymbolTableCollection &symbols);

  /// The driver rounds the static bytes up to the dynamic array's alignment.
  uint64_t chargedBytes(uint64_t dynamicAlignment) const {
    return llvm::alignTo(sizeInBytes, dynamicAlignment);
  }
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_STATICMEMORY_H
