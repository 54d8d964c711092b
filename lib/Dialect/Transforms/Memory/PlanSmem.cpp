//===- PlanSmem.cpp - Give each shared buffer its offset ------------------===//

#include "Dialect/Analysis/BufferReuse.h"
#include "Dialect/Analysis/KernelFacts.h"
#include "Dialect/IR/AddressSpace.h"
#include "Dialect/Transforms/Steps.h"
#include "kopt/Planning/Packing.h"

namespace kopt {
#define GEN_PASS_DEF_PLANSMEM
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

/// What upstream gives its dynamic buffer, and what a 128-bit access needs.
static constexpr uint64_t kVectorAlignment = 16;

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

namespace {

/// Plans one kernel.
class Planner {
public:
  Planner(const Kernel &kernel, std::optional<Arch> arch, StringRef layout,
          SymbolTableCollection &symbols, Reporter &reporter)
      : kernel(kernel), arch(arch), symbols(symbols), reporter(reporter),
        origins(kernel) {
    plan.layout = layout.str();
  }

  void run() {
    unsigned errors = reporter.errors();
    collectBuffers(checkBufferUses(kernel, origins, reporter));
    countGlobals();
    if (reporter.errors() > errors)
      return;
    checkUsesAfterFree();
    adopt(plan.layout == "pack" ? pack() : bumpBuffers(unshared));
    checkCapacity();
    if (plan.layout == "pack")
      advise();
    apply();
    for (Operation *launch : kernel.launches)
      settleLaunch(launch);
    recordPlan(kernel.op, plan);
  }

private:
  void collectBuffers(ArrayRef<uint64_t> needs) {
    std::vector<std::array<unsigned, 2>> lifetimes =
        drawnLifetimes(kernel, origins);
    for (auto [index, op] : llvm::enumerate(origins.buffers)) {
      auto alloc = dyn_cast<SmemAllocOp>(op);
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
      if (alloc.getIsStatic()) {
        staticBytes =
            llvm::alignTo(staticBytes, alignment) + extent.sizeInBytes;
        continue;
      }
      arena.push_back(index);
      unshared.addBuffer(extent.sizeInBytes, alignment);
      plan.buffers.push_back({origins.nameOf(index), 0, extent.sizeInBytes,
                              alignment, toSourceLocation(op->getLoc()),
                              lifetimes[index]});
      plan.alignment = std::max(plan.alignment, alignment);
    }
    plan.alignment = std::max(plan.alignment, runtimeAlignment);
  }

  void countGlobals() {
    DenseSet<Operation *> counted;
    kernel.walkCallTree(symbols, [&](Operation *op) {
      hasDealloc |= isa<SmemDeallocOp>(op);
      if (auto store = dyn_cast<SmemStoreOp>(op))
        storesWords |= packedBitsOf(store.getValue().getType()) != 0;
      if (!isa<memref::GetGlobalOp, LLVM::AddressOfOp>(op))
        return;
      Operation *global = symbols.lookupNearestSymbolFrom(
          op, op->getAttrOfType<FlatSymbolRefAttr>(
                  isa<LLVM::AddressOfOp>(op) ? "global_name" : "name"));
      if (!counted.insert(global).second)
        return;
      staticBytes += sharedBytesOf(global);
      plan.hasRuntimeBuffer |= isExternalArray(global);
      if (isExternalArray(global) && !arena.empty())
        std::ignore = reporter.emit(
            Rule::InvalidInput, op->getLoc(),
            "this external shared array starts at the same address as kopt's "
            "buffers",
            "use gpu.dynamic_shared_memory, which starts after them");
    });
    // The driver rounds the static bytes up to the dynamic array's alignment.
    staticBytes = llvm::alignTo(staticBytes, plan.alignment);
  }

  const BufferReuse &reuse() {
    if (!lazyReuse)
      lazyReuse.emplace(kernel, origins, symbols);
    return *lazyReuse;
  }

  void checkUsesAfterFree() {
    if (!hasDealloc)
      return;
    for (const UseAfterFree &misuse : reuse().analysis().findUsesAfterFree()) {
      Finding finding = makeFinding(
          Rule::SmemUseAfterDealloc, misuse.use->location,
          "'" + origins.nameOf(misuse.buffer) + "' is used after its dealloc",
          "move the dealloc after the last use");
      finding.notes.push_back(
          {misuse.free->location, "it is deallocated here"});
      reporter.emit(std::move(finding));
    }
  }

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
    if (plan.layout != "pack")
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
    neededBytes = plan.sizeInBytes;
  }

  void settleLaunch(Operation *launch) {
    auto outlined = dyn_cast<gpu::LaunchFuncOp>(launch);
    MutableOperandRange size =
        outlined
            ? outlined.getDynamicSharedMemorySizeMutable()
            : cast<gpu::LaunchOp>(launch).getDynamicSharedMemorySizeMutable();
    std::optional<int64_t> given =
        size.empty() ? std::nullopt : getConstantIntValue(size[0].get());
    if (given < int64_t(neededBytes) && given) {
      std::ignore = reporter.emit(
          Rule::SmemLaunchTooSmall, launch->getLoc(),
          formatv("the launch passes {0} bytes of dynamic shared memory, but "
                  "'{1}' allocates {2}",
                  *given, kernel.name(), neededBytes),
          "remove dynamic_shared_memory_size, and kopt fills it in");
    } else if (given && capacity() && uint64_t(*given) > capacity() &&
               neededBytes <= capacity()) {
      std::ignore =
          reporter.emit(Rule::SmemCapacity, launch->getLoc(),
                        formatv("the launch passes {0} dynamic bytes beside "
                                "{1} static, but {2} allows a block {3}",
                                *given, staticBytes, arch->name(),
                                arch->limits()->smemBytesPerBlock),
                        "pass fewer bytes");
    } else if (given && plan.hasRuntimeBuffer) {
      plan.sizeInBytes = std::max<uint64_t>(plan.sizeInBytes, *given);
    } else if (!given && neededBytes) {
      // A size that is known only at run time is raised if it falls short.
      ImplicitLocOpBuilder b(launch->getLoc(), launch);
      Value needed = arith::ConstantIntOp::create(
          b, int64_t(std::min<uint64_t>(neededBytes, INT32_MAX)), 32);
      size.assign(size.empty()
                      ? needed
                      : arith::MaxSIOp::create(b, size[0].get(), needed));
    }
  }

  const Kernel &kernel;
  std::optional<Arch> arch;
  SymbolTableCollection &symbols;
  Reporter &reporter;
  BufferOrigins origins;
  std::optional<BufferReuse> lazyReuse;
  /// The indices in `origins` of the buffers that are placed, and those buffers
  /// with no conflicts.
  SmallVector<unsigned> arena;
  PackingProblem unshared;
  SmemPlan plan;
  uint64_t staticBytes = 0, arenaBytes = 0, neededBytes = 0,
           runtimeAlignment = 1;
  bool hasDealloc = false, storesWords = false;
};

struct PlanSmemPass : kopt::impl::PlanSmemBase<PlanSmemPass> {
  using PlanSmemBase::PlanSmemBase;

  void plan(const Kernel &kernel, SymbolTableCollection &symbols,
            Reporter &reporter) {
    auto target = kernel.arch(arch);
    if (!target)
      return reporter.emit(target.takeError(), kernel.location());
    unsigned errors = reporter.errors();
    adoptSharedMemory(kernel, reporter);
    auto own = kernel.op->getAttrOfType<StringAttr>(kLayoutAttr);
    if (reporter.errors() == errors)
      Planner(kernel, *target, own ? own.getValue() : StringRef(layout),
              symbols, reporter)
          .run();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Reporter reporter(module);
    if (layout != "bump" && layout != "pack") {
      std::ignore = reporter.emit(Rule::InvalidUsage, module.getLoc(),
                                  "the layout must be bump or pack, got '" +
                                      layout + "'");
      return signalPassFailure();
    }
    inlineIntoKernels(module, reporter);
    SymbolTableCollection symbols;
    forEachKernel(module, reporter, [&](const Kernel &kernel) {
      plan(kernel, symbols, reporter);
    });
    // A bare function is planned as if it were a kernel, which keeps tests
    // short.
    for (auto function : module.getOps<FunctionOpInterface>()) {
      auto ownsBuffer = [&](Operation *op) {
        return isa<gpu::LaunchOp>(op)             ? WalkResult::skip()
               : isa<SmemAllocOp, SmemSizeOp>(op) ? WalkResult::interrupt()
                                                  : WalkResult::advance();
      };
      if (!reporter.failed() && !isKernel(function) &&
          function->walk<WalkOrder::PreOrder>(ownsBuffer).wasInterrupted())
        plan(Kernel{function}, symbols, reporter);
    }
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
