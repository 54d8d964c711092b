//===- NamedBarrier.h - Barriers in the code of a role --------------------===//

#ifndef KOPT_LIB_DIALECT_IR_NAMEDBARRIER_H
#define KOPT_LIB_DIALECT_IR_NAMEDBARRIER_H

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace kopt {

/// `barrier.sync`, for `threads` or else the whole block, and `barrier.arrive`.
/// Upstream's ops are `.aligned`, which promises that every thread of the block
/// runs that one instruction. In a role, only some threads do.
inline void buildBarrierSync(mlir::ImplicitLocOpBuilder &b, mlir::Value id,
                             mlir::Value threads = nullptr) {
  if (threads)
    mlir::LLVM::CallIntrinsicOp::create(
        b, b.getStringAttr("llvm.nvvm.barrier.cta.sync.count"), {id, threads});
  else
    mlir::LLVM::CallIntrinsicOp::create(
        b, b.getStringAttr("llvm.nvvm.barrier.cta.sync.all"), id);
}

inline void buildBarrierArrive(mlir::ImplicitLocOpBuilder &b, mlir::Value id,
                               mlir::Value threads) {
  mlir::LLVM::CallIntrinsicOp::create(
      b, b.getStringAttr("llvm.nvvm.barrier.cta.arrive.count"), {id, threads});
}

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_NAMEDBARRIER_H
