//===- PlaceBuffers.cpp - Give each buffer its offset ---------------------===//

#include "Dialect/Analysis/BufferNeeds.h"
#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/KernelFacts.h"
#include "Dialect/Analysis/StaticMemory.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/IR/TmemTiles.h"
#include "Dialect/Transforms/Memory/Arena.h"
#include "Hardware/TensorMemory.h"

#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_PLACEBUFFERS
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

/// What upstream gives its dynamic buffer, and what a 128-bit access needs.
static constexpr uint64_t kVectorAlignment = 16;

/// Returns the alignment that the global then has.
static uint64_t raiseAlignment(Operation *global, uint64_t needed) {
  auto stated = global->getAttrOfType<IntegerAttr>("alignment");
  // With no stated alignment, LLVM uses that of the type, or that of a vector
  // if the global is large.
  auto memref = dyn_cast<memref::GlobalOp>(global);
  uint64_t own =
      stated
          ? stated.getValue().getLimitedValue(kMaxSmemAlignment)
          : naturalAlignmentOf(memref ? memref.getType().getElementType()
                                      : cast<LLVM::GlobalOp>(global).getType());
  if (needed <= own)
    return own;
  needed = stated ? needed : std::max(needed, kVectorAlignment);
  global->setAttr("alignment",
                  Builder(global).getI64IntegerAttr(int64_t(needed)));
  return needed;
}

template <typename SizeOp>
static void replaceSizes(const Kernel &kernel, uint64_t size) {
  kernel.body().walk([&](SizeOp op) {
    OpBuilder builder(op);
    op->replaceAllUsesWith(
        arith::ConstantIndexOp::create(builder, op->getLoc(), int64_t(size)));
    op->erase();
  });
}

static void planTensorMemory(const Kernel &kernel, StringRef layout,
                             KernelBuffers &buffers, Reporter &reporter) {
  Arena arena(kernel, Memory::Tensor, buffers, reporter);
  arena.capacity = kTmemColumns;
  DenseSet<size_t> multiplied;
  kernel.body().walk([&](TmemMmaOp mma) {
    for (Value tile : mma->getOperands())
      for (const Origin &origin : arena.origins.of(tile))
        multiplied.insert(origin.buffer);
  });
  for (auto [index, op] : llvm::enumerate(arena.origins.buffers))
    arena.add(index, *arena.origins.sizeOf(index),
              std::max<uint64_t>(
                  cast<TmemAllocOp>(op).getAlignment().value_or(kTmemAlignment),
                  multiplied.contains(index) ? kMmaColumnAlignment : 1));
  if (arena.buffers.empty())
    return replaceSizes<TmemSizeOp>(kernel, 0);
  uint64_t columns = arena.place(layout).sizeInBytes;
  if (columns > kTmemColumns) {
    auto [location, notes, padding, fix] =
        arena.explainOverflow(layout, columns);
    std::ignore = reporter.emit(
        Rule::TmemCapacity, location,
        formatv(
            "'{0}' needs {1} columns of tensor memory ({2} in buffers + {3} "
            "of padding), but an SM has {4}",
            kernel.name(), columns, columns - padding, padding, kTmemColumns),
        fix.empty() ? formatv("free {0} columns, with fewer stages or narrower "
                              "tiles",
                              columns - kTmemColumns)
                          .str()
                    : fix,
        std::move(notes));
  }
  replaceSizes<TmemSizeOp>(kernel, tmemAllocationFor(columns));
  recordTmemPlan(kernel.op, arena.buffers);
}

namespace {

/// Plans one kernel's shared memory.
class SmemPlanner {
public:
  SmemPlanner(const Kernel &kernel, std::optional<Arch> arch, StringRef layout,
              KernelBuffers &buffers, Reporter &reporter)
      : kernel(kernel), arch(arch), buffers(buffers), reporter(reporter),
        arena(kernel, Memory::Shared, buffers, reporter),
        origins(arena.origins) {
    plan.layout = layout.str();
  }

  void run() {
    collectBuffers();
    StaticMemory fixed = StaticMemory::of(kernel, buffers.symbols);
    if (fixed.externalUse && !arena.buffers.empty()) {
      std::ignore = reporter.emit(
          Rule::UnsupportedUse, fixed.externalUse->getLoc(),
          "this external shared array starts at the same address as kopt's "
          "buffers",
          "use gpu.dynamic_shared_memory, which starts after them");
      return;
    }
    // Once the buffers are lowered to that array, only the recorded plan
    // describes them.
    std::optional<SmemPlan> lowered =
        fixed.externalUse && llvm::all_of(origins.buffers, isSharedGlobal)
            ? planOf(kernel.op)
            : std::nullopt;
    plan.hasRuntimeBuffer |= fixed.externalUse != nullptr;
    plan = lowered.value_or(plan);
    staticBytes = fixed.chargedBytes(plan.alignment);
    if (arch)
      arena.capacity = arch->limits()->smemBytesPerBlock -
                       std::min(staticBytes, arch->limits()->smemBytesPerBlock);
    if (lowered)
      arena.buffers = plan.buffers;
    else
      adopt(arena.place(plan.layout));
    checkCapacity();
    if (plan.layout == "pack" && !lowered)
      advise();
    apply();
    recordPlan(kernel.op, plan);
  }

private:
  void collectBuffers() {
    SmallVector<uint64_t> needs(origins.buffers.size(), 1);
    forEachAlignmentNeed(
        kernel, origins, buffers.symbols, [&](const AlignmentNeed &need) {
          needs[need.origin.buffer] = std::clamp(
              need.alignment, needs[need.origin.buffer], kMaxSmemAlignment);
        });
    for (auto [index, op] : llvm::enumerate(origins.buffers)) {
      auto alloc = dyn_cast<SmemAllocOp>(op);
      if (origins.isGlobal(index)) {
        uint64_t alignment = raiseAlignment(op, needs[index]);
        if (!origins.sizeOf(index))
          plan.alignment = std::max(plan.alignment, alignment);
        continue;
      }
      if (!alloc) {
        plan.hasRuntimeBuffer = true;
        runtimeAlignment =
            std::max({runtimeAlignment, needs[index], kVectorAlignment});
        continue;
      }
      Extent extent = alloc.getExtent();
      uint64_t alignment = std::max(extent.alignment, needs[index]);
      if (alloc.getIsStatic() && extent.sizeInBytes >= kVectorAlignment)
        alignment = std::max(alignment, kVectorAlignment);
      if (alignment > extent.alignment)
        alloc.setAlignmentAttr(
            Builder(op).getI64IntegerAttr(int64_t(alignment)));
      if (alloc.getIsStatic())
        continue;
      arena.add(index, extent.sizeInBytes, alignment);
      plan.alignment = std::max(plan.alignment, alignment);
    }
    plan.alignment = std::max(plan.alignment, runtimeAlignment);
  }

  void adopt(const PackingPlan &placed) {
    plan.buffers = arena.buffers;
    arenaBytes = placed.sizeInBytes;
    if (plan.layout == "pack")
      plan.optimal = placed.optimal;
    // A packed store touches the whole 32-bit word that its element is in.
    bool storesWords = false;
    kernel.body().walk([&](SmemStoreOp store) {
      storesWords |= packedBitsOf(store.getValue().getType()) != 0;
    });
    plan.sizeInBytes = llvm::alignTo(
        arenaBytes, std::max<uint64_t>(runtimeAlignment, storesWords ? 4 : 1));
  }

  void checkCapacity() {
    if (!arch ||
        staticBytes + plan.sizeInBytes <= arch->limits()->smemBytesPerBlock)
      return;
    uint64_t limit = arch->limits()->smemBytesPerBlock;
    auto [location, notes, padding, fix] =
        arena.explainOverflow(plan.layout, plan.sizeInBytes);
    if (fix.empty())
      fix = formatv("free {0} bytes, with fewer stages or smaller tiles",
                    staticBytes + plan.sizeInBytes - limit);
    std::ignore = reporter.emit(
        Rule::SmemCapacity, location,
        formatv("'{0}' needs {1} bytes of shared memory ({2} in buffers + {3} "
                "of padding + {4} static), but {5} allows a block {6}",
                kernel.name(), staticBytes + plan.sizeInBytes,
                plan.sizeInBytes - padding, padding, staticBytes, arch->name(),
                limit),
        fix, std::move(notes));
  }

  /// Tries each suggestion, and remarks on the best barrier and on each dealloc
  /// that would save bytes.
  void advise() {
    constexpr size_t kMostBuffersAdvised = 64;
    if (arena.buffers.size() < 2 || arena.buffers.size() > kMostBuffersAdvised)
      return;
    arena.remarkOnObstacles(arenaBytes);
    const Suggestion *bestBarrier = nullptr;
    uint64_t bestSaving = 0;
    for (const Suggestion &suggestion : arena.reuse().suggestions()) {
      if (!suggestion.frees &&
          !arena.reuse().analysis().isRunByWholeBlock(suggestion.effect))
        continue;
      uint64_t saving =
          arenaBytes -
          std::min(arenaBytes, arena.pack(suggestion.effect).sizeInBytes);
      if (saving && suggestion.frees)
        std::ignore = reporter.emit(
            Rule::SmemReuseAdvice, suggestion.before->getLoc(),
            formatv("a dealloc of '{0}' before this op would free {1} bytes",
                    origins.nameOf(*suggestion.frees), saving),
            "add kopt.smem.dealloc, if no thread uses the buffer's address "
            "after that");
      else if (saving > bestSaving)
        std::tie(bestBarrier, bestSaving) = std::pair(&suggestion, saving);
    }
    if (bestBarrier)
      std::ignore = reporter.emit(
          Rule::SmemReuseAdvice, bestBarrier->before->getLoc(),
          formatv("a barrier before this op would free {0} bytes", bestSaving),
          "add gpu.barrier, if the bytes are worth its time");
  }

  void apply() {
    kernel.body().walk([&](gpu::DynamicSharedMemoryOp op) {
      op->setAttr(kOffsetAttr,
                  Builder(op).getI64IntegerAttr(int64_t(plan.sizeInBytes)));
    });
    replaceSizes<SmemSizeOp>(kernel, plan.sizeInBytes);
  }

  const Kernel &kernel;
  std::optional<Arch> arch;
  KernelBuffers &buffers;
  Reporter &reporter;
  Arena arena;
  const BufferOrigins &origins;
  SmemPlan plan;
  uint64_t staticBytes = 0, arenaBytes = 0, runtimeAlignment = 1;
};

struct PlaceBuffersPass : kopt::impl::PlaceBuffersBase<PlaceBuffersPass> {
  using PlaceBuffersBase::PlaceBuffersBase;

  void place(const Kernel &kernel, Reporter &reporter) {
    auto target = kernel.arch(arch);
    if (!target)
      return reporter.emit(target.takeError(), kernel.location());
    auto own = kernel.op->getAttrOfType<StringAttr>(kLayoutAttr);
    StringRef chosen = own ? own.getValue() : StringRef(layout);
    auto &buffers = getAnalysis<KernelBuffers>();
    SmemPlanner(kernel, *target, chosen, buffers, reporter).run();
    planTensorMemory(kernel, chosen, buffers, reporter);
  }

  void runOnOperation() override {
    if (layout != "bump" && layout != "pack") {
      std::ignore =
          Reporter(getOperation())
              .emit(Rule::InvalidUsage, getOperation().getLoc(),
                    "the layout must be bump or pack, got '" + layout + "'");
      return signalPassFailure();
    }
    if (failed(
            forEachBufferOwner(getOperation(), getAnalysisManager(),
                               [&](const Kernel &kernel, Reporter &reporter) {
                                 place(kernel, reporter);
                               })))
      signalPassFailure();
  }
};

} // namespace
