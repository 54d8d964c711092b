//===- BufferPass.cpp - What the passes on shared memory have in common ---===//

#include "Dialect/Transforms/Memory/BufferPass.h"

#include "mlir/IR/Dominance.h"

using namespace kopt;
using namespace mlir;

const BufferOrigins &KernelBuffers::originsOf(const Kernel &kernel,
                                              Memory memory) {
  std::unique_ptr<BufferOrigins> &known = origins[{kernel.op, memory}];
  if (!known)
    known = std::make_unique<BufferOrigins>(kernel, symbols, memory);
  return *known;
}

const BufferReuse &KernelBuffers::reuseOf(const Kernel &kernel, Memory memory) {
  std::unique_ptr<BufferReuse> &known = reuse[{kernel.op, memory}];
  if (!known)
    known = std::make_unique<BufferReuse>(kernel, originsOf(kernel, memory),
                                          symbols);
  return *known;
}

namespace {

/// The kernels that have had an error. This is an analysis only so that it
/// outlives a pass.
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
        return isa<gpu::LaunchOp>(op) ? WalkResult::skip()
               : isa<SmemAllocOp, SmemSizeOp, TmemAllocOp, TmemSizeOp>(op)
                   ? WalkResult::interrupt()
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

/// If a block argument holds a buffer and dominates the buffer's alloc, the
/// buffer comes from an earlier iteration.
void UseReporter::refuseCarriedBuffers(const Kernel &kernel) {
  DominanceInfo dominance;
  kernel.body().walk([&](Block *block) {
    for (BlockArgument argument : block->getArguments())
      for (const Origin &origin : origins.of(argument))
        if (Operation *alloc = origins.buffers[origin.buffer];
            isa<SmemAllocOp, TmemAllocOp>(alloc) &&
            !argument.getType().isIntOrIndexOrFloat() &&
            dominance.properlyDominates(argument, alloc))
          report(
              Rule::UnsupportedUse, alloc,
              "'" + origins.nameOf(origin.buffer) +
                  "' is carried into the next iteration of its loop, where the "
                  "op returns the same bytes again",
              "allocate it before the loop, once for each copy that must live");
  });
}
