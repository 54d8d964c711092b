//===- PlaceBuffers.cpp - Give each shared buffer its offset --------------===//

#include "Dialect/Analysis/BufferNeeds.h"
#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/KernelFacts.h"
#include "Dialect/Analysis/StaticMemory.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/Transforms/Memory/BufferPass.h"
#include "kopt/Planning/Packing.h"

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
  // Without one, LLVM gives it that of its type, and a vector's if it is large.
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

namespace {

/// Plans one kernel.
class Planner {
public:
  Planner(const Kernel &kernel, std::optional<Arch> arch, StringRef layout,
          KernelBuffers &buffers, Reporter &reporter)
      : kernel(kernel), arch(arch), buffers(buffers), reporter(reporter),
        origins(buffers.originsOf(kernel)) {
    plan.layout = layout.str();
  }

  void run() {
    collectBuffers();
    StaticMemory fixed = StaticMemory::of(kernel, buffers.symbols);
    if (fixed.externalUse && !arena.empty()) {
      std::ignore = reporter.emit(
          Rule::UnsupportedUse, fixed.externalUse->getLoc(),
          "this external shared array starts at the same address as kopt's "
          "buffers",
          "use gpu.dynamic_shared_memory, which starts after them");
      return;
    }
    // Once the buffers are lowered to that array, only the plan tells of them.
    std::optional<SmemPlan> lowered =
        fixed.externalUse && llvm::all_of(origins.buffers, isSharedGlobal)
            ? planOf(kernel.op)
            : std::nullopt;
    plan.hasRuntimeBuffer |= fixed.externalUse != nullptr;
    plan = lowered.value_or(plan);
    staticBytes = fixed.chargedBytes(plan.alignment);
    if (!lowered)
      adopt(plan.layout == "pack" ? pack() : bumpBuffers(unshared));
    checkCapacity();
    if (plan.layout == "pack")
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
    std::vector<std::array<unsigned, 2>> lifetimes =
        drawnLifetimes(kernel, origins);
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
      arena.push_back(index);
      unshared.addBuffer(extent.sizeInBytes, alignment);
      plan.buffers.push_back({origins.nameOf(index), 0, extent.sizeInBytes,
                              alignment, toSourceLocation(op->getLoc()),
                              lifetimes[index]});
      plan.alignment = std::max(plan.alignment, alignment);
    }
    plan.alignment = std::max(plan.alignment, runtimeAlignment);
  }

  const BufferReuse &reuse() { return buffers.reuseOf(kernel); }

  std::optional<uint64_t> capacity() const {
    if (!arch)
      return std::nullopt;
    return arch->limits()->smemBytesPerBlock -
           std::min(staticBytes, arch->limits()->smemBytesPerBlock);
  }

  PackingPlan pack(std::optional<unsigned> hypothetical = std::nullopt) {
    PackingProblem problem = unshared;
    if (arena.size() > 1) {
      std::vector<llvm::BitVector> conflicts =
          reuse().analysis().findConflicts(hypothetical);
      for (auto [first, row] : llvm::enumerate(arena))
        for (auto [second, column] :
             llvm::enumerate(ArrayRef(arena).take_front(first)))
          if (conflicts[row][column])
            problem.addConflict(first, second);
    }
    constexpr double kEffortForAdvice = 0.02;
    PackingPlan packed =
        packBuffers(problem, hypothetical ? PackingOptions{{}, kEffortForAdvice}
                                          : PackingOptions{capacity()});
    if (llvm::Error error = checkPacking(problem, packed))
      reporter.emit(std::move(error), kernel.location());
    return packed;
  }

  void adopt(const PackingPlan &placed) {
    for (auto [buffer, offset] : llvm::zip(plan.buffers, placed.offsets))
      buffer.offset = offset;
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
    uint64_t limit = arch->limits()->smemBytesPerBlock, covered = 0,
             padding = 0;
    std::vector<SmemBuffer> byOffset = plan.buffers;
    llvm::stable_sort(byOffset, [](auto &left, auto &right) {
      return left.offset < right.offset;
    });
    std::vector<Note> notes;
    SourceLocation culprit;
    for (const SmemBuffer &buffer : byOffset) {
      uint64_t gap = buffer.offset - std::min(covered, buffer.offset);
      padding += gap;
      covered = std::max(covered, buffer.offset + buffer.size);
      notes.push_back(
          {buffer.location,
           formatv("'{0}' takes {1} bytes at offset {2}{3}", buffer.name,
                   buffer.size, buffer.offset,
                   gap ? formatv(", after {0} of padding", gap).str() : "")});
      if (culprit.file.empty() && staticBytes + covered > limit)
        culprit = buffer.location;
    }
    padding += plan.sizeInBytes - covered;

    std::string fix =
        formatv("free {0} bytes, with fewer stages or smaller tiles",
                staticBytes + plan.sizeInBytes - limit);
    if (plan.layout != "pack" && !arena.empty())
      if (uint64_t packed = pack().sizeInBytes; staticBytes + packed <= limit)
        fix = formatv(
            "pass --smem-layout pack, which fits the buffers in {0} bytes",
            packed);
    std::ignore = reporter.emit(
        Rule::SmemCapacity,
        culprit.file.empty() ? kernel.location()
                             : toLocation(kernel.op->getContext(), culprit),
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
    if (arena.size() < 2 || arena.size() > kMostBuffersAdvised)
      return;
    const Suggestion *bestBarrier = nullptr;
    uint64_t bestSaving = 0;
    for (const Suggestion &suggestion : reuse().suggestions()) {
      if (!suggestion.frees &&
          !reuse().analysis().isRunByWholeBlock(suggestion.effect))
        continue;
      uint64_t saving =
          arenaBytes -
          std::min(arenaBytes, pack(suggestion.effect).sizeInBytes);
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
    OpBuilder builder(kernel.op);
    for (auto [index, buffer] : llvm::zip(arena, plan.buffers))
      cast<SmemAllocOp>(origins.buffers[index])
          .setOffsetAttr(builder.getI64IntegerAttr(int64_t(buffer.offset)));
    kernel.body().walk([&](Operation *op) {
      if (isa<gpu::DynamicSharedMemoryOp>(op))
        op->setAttr(kOffsetAttr,
                    builder.getI64IntegerAttr(int64_t(plan.sizeInBytes)));
      if (!isa<SmemSizeOp>(op))
        return;
      builder.setInsertionPoint(op);
      op->replaceAllUsesWith(arith::ConstantIndexOp::create(
          builder, op->getLoc(), int64_t(plan.sizeInBytes)));
      op->erase();
    });
  }

  const Kernel &kernel;
  std::optional<Arch> arch;
  KernelBuffers &buffers;
  Reporter &reporter;
  const BufferOrigins &origins;
  /// The indices in `origins` of the buffers that are placed, and those buffers
  /// with no conflicts.
  SmallVector<unsigned> arena;
  PackingProblem unshared;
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
    Planner(kernel, *target, own ? own.getValue() : StringRef(layout),
            getAnalysis<KernelBuffers>(), reporter)
        .run();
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
