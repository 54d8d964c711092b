//===- BufferPass.h - What the passes on shared memory have in common -----===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_BUFFERPASS_H
#define KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_BUFFERPASS_H

#include "Dialect/Analysis/BufferReuse.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/Transforms/DependentDialects.h"

namespace kopt {

/// An analysis of a module. A pass that only sets attributes preserves it.
class KernelBuffers {
public:
  explicit KernelBuffers(mlir::Operation *) {}

  const BufferOrigins &originsOf(const Kernel &kernel);
  const BufferReuse &reuseOf(const Kernel &kernel);

  mlir::SymbolTableCollection symbols;

private:
  llvm::DenseMap<mlir::Operation *, std::unique_ptr<BufferOrigins>> origins;
  llvm::DenseMap<mlir::Operation *, std::unique_ptr<BufferReuse>> reuse;
};

/// Visits each kernel, and each bare function that allocates, which keeps tests
/// short. It passes over those in which an earlier pass has found an error, so
/// that kopt-plan-smem can go on with the others. Fails if `visit` reports one.
mlir::LogicalResult
forEachBufferOwner(mlir::ModuleOp module, mlir::AnalysisManager analyses,
                   llvm::function_ref<void(const Kernel &, Reporter &)> visit);

/// An error at `op`, with a note at the buffer if there is one.
void refuseUse(Reporter &reporter, mlir::Operation *op,
               const llvm::Twine &message, const llvm::Twine &fix,
               const BufferOrigins &origins, const Origin *origin = nullptr);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_BUFFERPASS_H
