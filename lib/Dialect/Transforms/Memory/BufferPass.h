//===- BufferPass.h - What the passes on shared memory have in common -----===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_BUFFERPASS_H
#define KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_BUFFERPASS_H

#include "Dialect/Analysis/BufferReuse.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/Analysis/LiveCode.h"
#include "Dialect/Transforms/DependentDialects.h"

namespace kopt {

/// Caches the buffer analyses of a module's kernels. A pass that only sets
/// attributes preserves it.
class KernelBuffers {
public:
  explicit KernelBuffers(mlir::Operation *) {}

  const BufferOrigins &originsOf(const Kernel &kernel,
                                 Memory memory = Memory::Shared);
  const BufferReuse &reuseOf(const Kernel &kernel,
                             Memory memory = Memory::Shared);

  mlir::SymbolTableCollection symbols;

private:
  using Key = std::pair<mlir::Operation *, Memory>;
  llvm::DenseMap<Key, std::unique_ptr<BufferOrigins>> origins;
  llvm::DenseMap<Key, std::unique_ptr<BufferReuse>> reuse;
};

/// Visits each kernel, and each other function that allocates, which keeps
/// tests short. Skips any in which an earlier pass has found an error, so that
/// kopt-plan-smem can go on with the others. Fails if `visit` reports one.
mlir::LogicalResult
forEachBufferOwner(mlir::ModuleOp module, mlir::AnalysisManager analyses,
                   llvm::function_ref<void(const Kernel &, Reporter &)> visit);

/// Runs a checker, made from a kernel, its origins and a reporter, on each
/// kernel.
template <typename Checker>
mlir::LogicalResult check(mlir::ModuleOp module, mlir::AnalysisManager analyses,
                          Memory memory = Memory::Shared) {
  auto &buffers = analyses.getAnalysis<KernelBuffers>();
  return forEachBufferOwner(
      module, analyses, [&](const Kernel &kernel, Reporter &reporter) {
        Checker(kernel, buffers.originsOf(kernel, memory), reporter).run();
      });
}

/// Reports on the uses of one kernel's buffers.
class UseReporter {
public:
  UseReporter(const Kernel &kernel, const BufferOrigins &origins,
              Reporter &reporter)
      : liveCode(kernel), origins(origins), reporter(reporter) {}

  /// A finding at `op`, with a note at the buffer if there is one.
  void report(Rule rule, mlir::Operation *op, const llvm::Twine &message,
              const llvm::Twine &fix, const Origin *origin = nullptr,
              std::vector<Note> notes = {});
  /// The same, for a fault that does no harm in code that never runs.
  void reportIfLive(Rule rule, mlir::Operation *op, const llvm::Twine &message,
                    const llvm::Twine &fix, const Origin *origin = nullptr) {
    if (liveCode.mayRun(op))
      report(rule, op, message, fix, origin);
  }

  /// Refuses each buffer that its loop carries into the next iteration.
  void refuseCarriedBuffers(const Kernel &kernel);

  LiveCode liveCode;

private:
  const BufferOrigins &origins;
  Reporter &reporter;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_MEMORY_BUFFERPASS_H
