//===- BufferReuse.cpp - An MLIR kernel's buffers, as a reuse problem -----===//

#include "Dialect/Analysis/BufferReuse.h"

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/BuildModel.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/Analysis/OrderingOps.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/IR/TmemTiles.h"

#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace kopt;
using namespace mlir;

/// Each suggestion costs a run of the analysis and of the packer.
static constexpr size_t kMostSuggestions = 24;

static bool mayBeOfBuffer(Type type) {
  auto pointer = dyn_cast<LLVM::LLVMPointerType>(type);
  return isSharedMemRef(type) || isTensorMemRef(type) ||
         (pointer &&
          llvm::is_contained({3u, 6u, 7u}, pointer.getAddressSpace()));
}

namespace {

/// Where an mbarrier is.
struct Slot {
  SmallVector<unsigned, 2> buffers;
  std::optional<int64_t> offset;
  /// The address and the index within a group, which identify a slot whose
  /// offset is not constant as long as no loop changes them.
  Value address, index;

  bool isSurely(const Slot &other) const {
    if (buffers.size() != 1 || buffers != other.buffers)
      return false;
    if (offset || other.offset)
      return offset == other.offset;
    auto isFixed = [](Value value) {
      Operation *parent =
          value ? value.getParentRegion()->getParentOp() : nullptr;
      return !value || (!isa<LoopLikeOpInterface>(parent) &&
                        !parent->getParentOfType<LoopLikeOpInterface>() &&
                        value.getParentBlock()->isEntryBlock());
    };
    return address == other.address && index == other.index &&
           isFixed(address) && isFixed(index);
  }

  bool mayBe(const Slot &other) const {
    bool overlap = llvm::any_of(buffers, [&](unsigned buffer) {
      return llvm::is_contained(other.buffers, buffer);
    });
    return overlap && (!offset || !other.offset || offset == other.offset);
  }
};

/// Something that keeps a buffer busy until an op on an mbarrier ends it.
struct Hold {
  unsigned buffer;
  Slot barrier;
  /// True for a TMA load, and false for the lifetime of the mbarrier itself.
  bool isFill;
  bool isAwaited = false;
};

class ProblemBuilder {
public:
  ProblemBuilder(const BufferOrigins &origins, ReuseProblem &problem)
      : origins(origins), problem(problem) {}

  void run(const Kernel &kernel, SymbolTableCollection &symbols) {
    problem.bufferCount = origins.buffers.size();
    problem.escaping.resize(problem.bufferCount);
    problem.remote.resize(problem.bufferCount);
    SmallVector<Operation *> ops;
    kernel.walkCallTree(symbols, [&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops)
      for (OpOperand &use : op->getOpOperands())
        for (const Origin &origin : origins.of(use.get()))
          if (classifyUse(use).escapes())
            problem.escaping.set(origin.buffer);
    for (Operation *op : ops)
      describe(op);
    closeHolds();
  }

  /// Each op's effects in order of execution, as indices into the problem's.
  DenseMap<Operation *, SmallVector<unsigned, 1>> effectsOf;
  /// For each buffer, the ops that touch it, in program order.
  DenseMap<unsigned, SmallVector<Operation *>> users;
  DenseMap<unsigned, Operation *> fills;

private:
  /// An address of unknown origin can be any that has escaped.
  SmallVector<unsigned, 2> buffersOf(OpOperand &use) const {
    SmallVector<unsigned, 2> buffers;
    for (const Origin &origin : origins.of(use.get()))
      buffers.push_back(origin.buffer);
    if (problem.escaping.any() && origins.isLost(use.get()) &&
        (mayBeOfBuffer(use.get().getType()) ||
         (buffers.empty() && use.get().getType().isInteger(64) &&
          classifyUse(use).queue)))
      llvm::append_range(buffers, problem.escaping.set_bits());
    return buffers;
  }

  Slot slotOf(OpOperand &use) const {
    Slot slot{buffersOf(use), {}, use.get(), {}};
    slot.index =
        llvm::TypeSwitch<Operation *, Value>(use.getOwner())
            .Case<nvgpu::MBarrierInitOp, nvgpu::MBarrierTryWaitParityOp,
                  nvgpu::MBarrierTestWaitOp, nvgpu::TmaAsyncLoadOp>(
                [](auto op) { return op.getMbarId(); })
            .Default(Value());
    ArrayRef<Origin> found = origins.of(use.get());
    std::optional<int64_t> index =
        slot.index ? getConstantIntValue(slot.index) : 0;
    if (found.size() == 1 && found.front().offset && index)
      slot.offset = *found.front().offset + 8 * *index;
    return slot;
  }

  void openHolds(MemoryEffect &effect, ArrayRef<unsigned> buffers,
                 const Slot &barrier, bool isFill) {
    for (unsigned buffer : buffers) {
      effect.opensHolds.push_back(holds.size());
      holds.push_back({buffer, barrier, isFill});
      problem.holds.push_back(buffer);
    }
  }

  void describeUse(OpOperand &use, MemoryEffect &effect) {
    SmallVector<unsigned, 2> buffers = buffersOf(use);
    if (buffers.empty())
      return;
    BufferUse how = classifyUse(use);
    for (unsigned buffer : buffers)
      if (how.remote)
        problem.remote.set(buffer);
    bool isDrained = use.getOwner()->hasAttr(kDrainedAttr);
    how.viaAsyncProxy |= isDrained;
    if (how.kind == BufferUse::Forward ||
        (isDrained && how.kind == BufferUse::AsyncFill))
      return;
    bool isCertain = !origins.isLost(use.get()) && llvm::all_equal(buffers);
    if (isCertain)
      effect.certainlyUsed.push_back(buffers.front());
    if (how.kind == BufferUse::Free) {
      if (isCertain)
        effect.frees = {buffers.front()};
      return;
    }

    effect.touched.append(buffers);
    if (how.kind != BufferUse::Read && how.kind != BufferUse::AsyncFill)
      effect.written.append(buffers);
    // Only shared memory has two proxies.
    if (how.kind == BufferUse::Read && !how.viaAsyncProxy &&
        !isa<TmemAllocOp>(origins.buffers[buffers.front()]))
      effect.read.append(buffers);
    if (how.viaAsyncProxy || (how.kind == BufferUse::Escape &&
                              isa<CallOpInterface>(use.getOwner()))) {
      effect.touchedAsync.append(buffers);
      if (how.kind != BufferUse::Read && !how.isMBarrier())
        effect.writtenAsync.append(buffers);
    }
    if (how.queue) {
      effect.queue = how.queue;
      effect.enqueued.append(buffers);
    }
    if (how.kind == BufferUse::MBarrierInit)
      openHolds(effect, buffers, slotOf(use), /*isFill=*/false);
    else if (how.isMBarrier())
      barrierOps.push_back({problem.effects.size(), how.kind, slotOf(use)});
    if (how.kind != BufferUse::AsyncFill)
      return;
    for (unsigned buffer : buffers)
      fills.try_emplace(buffer, use.getOwner());
    Slot barrier;
    for (OpOperand &other : use.getOwner()->getOpOperands())
      if (!buffersOf(other).empty() && classifyUse(other).isMBarrier())
        barrier = slotOf(other);
    openHolds(effect, buffers, barrier, /*isFill=*/true);
  }

  void add(Operation *op, MemoryEffect effect) {
    for (unsigned buffer : effect.touched)
      users[buffer].push_back(op);
    effectsOf[op].push_back(problem.effects.size());
    owners.push_back(op);
    problem.effects.push_back(std::move(effect));
  }

  void describe(Operation *op) {
    if (std::optional<MemoryEffect> ordering = orderingEffectOf(op))
      return add(op, *ordering);
    MemoryEffect effect;
    if (auto found = origins.indices.find(op);
        found != origins.indices.end() && !origins.isGlobal(found->second))
      effect.allocates = found->second;
    for (OpOperand &use : op->getOpOperands())
      describeUse(use, effect);
    if (!effect.allocates && effect.touched.empty() && effect.frees.empty())
      return;
    add(op, std::move(effect));
    // This op lowers to its wgmma, a commit and a wait.
    if (auto mma = dyn_cast<nvgpu::WarpgroupMmaOp>(op)) {
      MemoryEffect commit, wait;
      commit.queue = wait.queue = AsyncQueue::Wgmma;
      commit.commits = true;
      wait.waitsForAllBut = mma.getWaitGroup();
      add(op, commit);
      add(op, wait);
    }
  }

  /// A TMA load has ended for a thread that waits on its mbarrier. The issuing
  /// thread may never wait. Its dealloc then declares that other threads' waits
  /// cover the load.
  void closeHolds() {
    for (const BarrierOp &op : barrierOps) {
      MemoryEffect &effect = problem.effects[op.effect];
      StringRef name = owners[op.effect]->getName().getStringRef();
      for (auto [index, hold] : llvm::enumerate(holds)) {
        if (hold.isFill && name.contains("wait") &&
            hold.barrier.mayBe(op.slot)) {
          effect.touched.push_back(hold.buffer);
          hold.isAwaited = true;
        }
        if (op.kind == (hold.isFill ? BufferUse::MBarrierWait
                                    : BufferUse::MBarrierInvalidate) &&
            hold.barrier.isSurely(op.slot))
          effect.closesHolds.push_back(index);
      }
    }
    for (MemoryEffect &effect : problem.effects)
      for (unsigned buffer : effect.frees)
        for (auto [index, hold] : llvm::enumerate(holds))
          if (hold.isAwaited && hold.buffer == buffer)
            effect.closesHolds.push_back(index);
  }

  struct BarrierOp {
    size_t effect;
    BufferUse::Kind kind;
    Slot slot;
  };

  const BufferOrigins &origins;
  ReuseProblem &problem;
  std::vector<Operation *> owners;
  std::vector<Hold> holds;
  std::vector<BarrierOp> barrierOps;
};

} // namespace

/// Suggests a barrier before each buffer's first use, and before each op that
/// encloses that use. Also suggests a dealloc after the last use of each buffer
/// that would otherwise stay live.
static std::vector<Suggestion> suggest(const Kernel &kernel,
                                       const BufferOrigins &origins,
                                       ProblemBuilder &builder,
                                       const ReuseProblem &problem) {
  std::vector<Suggestion> suggestions;
  DenseSet<Operation *> barriers;
  for (auto [buffer, alloc] : llvm::enumerate(origins.buffers)) {
    ArrayRef<Operation *> users = builder.users[buffer];
    if (users.empty() || origins.isGlobal(buffer) ||
        !kernel.op->isAncestor(users.back()))
      continue;
    for (Operation *op = users.front(); op != kernel.op; op = op->getParentOp())
      if (barriers.insert(op).second)
        suggestions.push_back({op, std::nullopt});
    bool isFreed =
        llvm::any_of(problem.effects, [buffer = buffer](auto &effect) {
          return llvm::is_contained(effect.frees, buffer);
        });
    Operation *last = alloc->getBlock()->findAncestorOpInBlock(*users.back());
    if (!isFreed &&
        (problem.escaping[buffer] ||
         llvm::is_contained(problem.holds, buffer)) &&
        last && last->getNextNode())
      suggestions.push_back({last->getNextNode(), buffer});
  }
  suggestions.resize(std::min(suggestions.size(), kMostSuggestions));
  return suggestions;
}

BufferReuse::BufferReuse(const Kernel &kernel, const BufferOrigins &origins,
                         SymbolTableCollection &symbols) {
  ProblemBuilder builder(origins, problem);
  builder.run(kernel, symbols);
  fills = std::move(builder.fills);
  suggested = suggest(kernel, origins, builder, problem);
  for (Suggestion &suggestion : suggested) {
    suggestion.effect = problem.effects.size();
    MemoryEffect &effect = problem.effects.emplace_back();
    effect.hypothetical = true;
    if (suggestion.frees)
      effect.frees = {*suggestion.frees};
    auto &effects = builder.effectsOf[suggestion.before];
    effects.insert(effects.begin(), suggestion.effect);
  }
  model = buildModel(kernel, symbols, [&](Operation *op, ModelBuilder &b) {
    for (unsigned effect : builder.effectsOf.lookup(op))
      b.addEvent({event::BufferEffect{effect}, toSourceLocation(op->getLoc())});
  });
  reuse.emplace(*model, kernel.exactBlock(), problem);
}

std::vector<std::array<unsigned, 2>>
kopt::drawnLifetimes(const Kernel &kernel, const BufferOrigins &origins) {
  DenseMap<Operation *, std::array<unsigned, 2>> spans;
  unsigned count = 0;
  kernel.op->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      spans[op][0] = count++;
    spans[op][1] = count;
  });

  std::vector<std::array<unsigned, 2>> lifetimes(origins.buffers.size(),
                                                 {count, 0});
  llvm::BitVector open(origins.buffers.size());
  kernel.body().walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      for (const Origin &origin : origins.of(use.get())) {
        BufferUse::Kind kind = classifyUse(use).kind;
        if (kind == BufferUse::Forward || origins.isGlobal(origin.buffer) ||
            (kind == BufferUse::Free && !open[origin.buffer]))
          continue;
        open[origin.buffer] = kind == BufferUse::Escape ||
                              kind == BufferUse::MBarrierInit ||
                              (open[origin.buffer] && kind != BufferUse::Free &&
                               kind != BufferUse::MBarrierInvalidate);
        Operation *widest = op;
        for (Operation *outer = op;
             !outer->isAncestor(origins.buffers[origin.buffer]);
             outer = outer->getParentOp())
          widest = isa<LoopLikeOpInterface>(outer) ? outer : widest;
        auto &[begin, end] = lifetimes[origin.buffer];
        begin = std::min(begin, spans[widest][0]);
        end = std::max(end, spans[widest][1]);
      }
    }
  });
  for (auto [buffer, lifetime] : llvm::enumerate(lifetimes))
    lifetime = !lifetime[1] ? spans[origins.buffers[buffer]]
                            : std::array{lifetime[0],
                                         open[buffer] ? count : lifetime[1]};
  return lifetimes;
}
