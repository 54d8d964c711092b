//===- BufferPass.cpp - What the passes on shared memory have in common ---===//

#include "Dialect/Transforms/Memory/BufferPass.h"

using namespace kopt;
using namespace mlir;

const BufferOrigins &KernelBuffers::originsOf(const Kernel &kernel) {
  std::unique_ptr<BufferOrigins> &known = origins[kernel.op];
  if (!known)
    known = std::make_unique<BufferOrigins>(kernel, symbols);
  return *known;
}

const BufferReuse &KernelBuffers::reuseOf(const Kernel &kernel) {
  std::unique_ptr<BufferReuse> &known = reuse[kernel.op];
  if (!known)
    known = std::make_unique<BufferReuse>(kernel, originsOf(kernel), symbols);
  return *known;
}

namespace {

/// An analysis only so that it outlives a pass.
struct RefusedKernels {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(RefusedKernels)
  explicit RefusedKernels(Operation *) {}
  bool isInvalidated(const AnalysisManager::PreservedAnalyses &) {
    return false;
  }

  DenseSet<Operation *> ops;
};

} // namespace

static bool allocates(FunctionOpInterface function) {
  return function
      ->walk<WalkOrder::PreOrder>([](Operation *op) {
        return isa<gpu::LaunchOp>(op)             ? WalkResult::skip()
               : isa<SmemAllocOp, SmemSizeOp>(op) ? WalkResult::interrupt()
                                                  : WalkResult::advance();
      })
      .wasInterrupted();
}

LogicalResult
kopt::forEachBufferOwner(ModuleOp module, AnalysisManager analyses,
                         function_ref<void(const Kernel &, Reporter &)> visit) {
  DenseSet<Operation *> &refused = analyses.getAnalysis<RefusedKernels>().ops;
  Reporter reporter(module);
  auto visitOne = [&](const Kernel &kernel) {
    unsigned errors = reporter.errors();
    if (!refused.contains(kernel.op))
      visit(kernel, reporter);
    if (reporter.errors() > errors)
      refused.insert(kernel.op);
  };
  forEachKernel(module, reporter, visitOne);
  for (auto function : module.getOps<FunctionOpInterface>())
    if (!isKernel(function) && allocates(function))
      visitOne(Kernel{function});
  return failure(reporter.failed());
}

void UseReporter::report(Rule rule, Operation *op, const Twine &message,
                         const Twine &fix, const Origin *origin,
                         std::vector<Note> notes) {
  if (origin)
    notes.push_back(
        noteAt(origins.buffers[origin->buffer]->getLoc(),
               "'" + origins.nameOf(origin->buffer) + "' is allocated here"));
  std::ignore =
      reporter.emit(rule, op->getLoc(), message, fix, std::move(notes));
}
