//===- LowerRings.cpp - Rings and TMA ops to mbarriers and copies ---------===//

#include "Dialect/Transforms/Rings/LowerRings.h"

#include "Dialect/IR/Attributes.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Import/InlineIntoKernels.h"
#include "Dialect/Transforms/Rings/GlobalOrder.h"
#include "Dialect/Transforms/Rings/MmaOrder.h"
#include "Dialect/Transforms/Rings/ProxyFences.h"
#include "Dialect/Transforms/Rings/ReduceWriter.h"
#include "Dialect/Transforms/Rings/RingWriter.h"
#include "Dialect/Transforms/Rings/TmemWriter.h"
#include "Hardware/TensorMemory.h"
#include "Model/Events.h"

using namespace kopt;
using namespace mlir;

namespace kopt {
#define GEN_PASS_DEF_LOWERRINGS
#include "kopt/Passes.h.inc"
} // namespace kopt

static bool isTensorMap(Type type) { return isa<TensorMapType>(type); }

static bool hasWork(Operation *root) {
  return root
      ->walk([](Operation *op) {
        auto function = dyn_cast<FunctionOpInterface>(op);
        return isa<RingAllocOp, ClusterReduceOp>(op) || isRingStep(op) ||
                       needsTmemLowering(op) ||
                       (function &&
                        llvm::any_of(function.getArgumentTypes(), isTensorMap))
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

static void passMapsByValue(const Kernel &kernel) {
  auto function = dyn_cast<FunctionOpInterface>(kernel.op);
  if (!function || llvm::none_of(function.getArgumentTypes(), isTensorMap))
    return;
  Builder b(kernel.op);
  Type pointer = LLVM::LLVMPointerType::get(b.getContext());
  SmallVector<Type> types(function.getArgumentTypes());
  for (auto [index, type] : llvm::enumerate(types)) {
    if (!isTensorMap(type))
      continue;
    function.setArgAttr(index, kTensorMapAttr,
                        TypeAttr::get(std::exchange(type, pointer)));
    function.setArgAttr(index, "llvm.byval",
                        TypeAttr::get(LLVM::LLVMArrayType::get(
                            b.getI8Type(), kTensorMapBytes)));
    function.setArgAttr(index, "llvm.align",
                        b.getI64IntegerAttr(kTensorMapAlignment));
  }
  function.setType(function.cloneTypeWith(types, function.getResultTypes()));
  auto retype = [&](ValueRange values) {
    for (Value value : values)
      if (isTensorMap(value.getType()))
        value.setType(pointer);
  };
  kernel.body().walk([&](Block *block) {
    retype(block->getArguments());
    for (Operation &op : *block)
      retype(op.getResults());
  });
}

/// A role that only starts TMA loads is run by one thread, and its other
/// threads skip it.
static void runInLeaderOnly(SyncBuilder &b, ThreadGroup group) {
  Block &body = group.region->front();
  b.setLoc(group.region->getParentOp()->getLoc());
  Operation *first = &body.front();
  b.setInsertionPoint(first);
  auto branch =
      scf::IfOp::create(b, b.isLeader(group), /*withElseRegion=*/false);
  branch.thenBlock()->getOperations().splice(branch.thenBlock()->begin(),
                                             body.getOperations(),
                                             first->getIterator(), body.end());
  // The code after the roles may rely on the other threads having waited too.
  if (branch.walk([](GridWaitOp) { return WalkResult::interrupt(); })
          .wasInterrupted()) {
    b.setInsertionPointAfter(branch);
    GridWaitOp::create(b);
  }
}

static SmallVector<ThreadGroup> singleThreadRoles(const RingPlan &plan) {
  llvm::MapVector<Region *, ThreadGroup> groups;
  for (const Ring &ring : llvm::make_second_range(plan.rings))
    for (const RingRole &role : llvm::make_second_range(ring.roles))
      if (role.byTma && role.group.region != &plan.kernel->body())
        groups.insert({role.group.region, role.group});
  groups.remove_if([](const auto &group) {
    return group.first
        ->walk([](Operation *op) {
          bool suitsOneThread =
              isa<RingAcquireOp, RingCommitOp, TmaLoadOp, TmaPrefetchOp,
                  IndexOp, GridWaitOp, memref::SubViewOp>(op) ||
              isa_and_nonnull<arith::ArithDialect, scf::SCFDialect>(
                  op->getDialect()) ||
              (isa<memref::LoadOp>(op) &&
               !isSharedMemRef(op->getOperand(0).getType()));
          return suitsOneThread ? WalkResult::advance()
                                : WalkResult::interrupt();
        })
        .wasInterrupted();
  });
  return llvm::to_vector(llvm::make_second_range(groups));
}

/// One barrier serves all rings that are set up before any is used. The cluster
/// barrier is relaxed, so a fence before it releases all the mbarrier inits.
static void syncAfterInits(SyncBuilder &b, const RingPlan &plan) {
  // The mbarriers of a reduction are set up at the very start.
  bool isOfCluster = llvm::any_of(plan.reductions, [&](ClusterReduceOp op) {
    return plan.blocksAlong(op.getAlong()) > 1;
  });
  bool isPending = isOfCluster;
  for (Operation &op :
       llvm::make_early_inc_range(plan.kernel->body().front())) {
    if (auto alloc = dyn_cast<RingAllocOp>(op)) {
      const Ring &ring = plan.rings.find(alloc)->second;
      isPending |= !ring.isOutgoing;
      isOfCluster |= RingProtocol(plan, ring).spansBlocks();
      b.setLoc(op.getLoc());
    } else if (isPending && (op.getNumRegions() || isRingStep(&op) ||
                             isa<ClusterReduceOp>(op) ||
                             op.hasTrait<OpTrait::IsTerminator>())) {
      b.setInsertionPoint(&op);
      // A relaxed arrive does not order the ordinary stores that initialise the
      // turns.
      if (!isOfCluster || llvm::any_of(llvm::make_second_range(plan.rings),
                                       std::mem_fn(&Ring::takesTurns)))
        gpu::BarrierOp::create(b);
      if (isOfCluster) {
        NVVM::FenceMbarrierInitOp::create(b);
        b.syncCluster();
      }
      isPending = isOfCluster = false;
    }
  }
}

static void writeStore(SyncBuilder &b, const RingPlan &plan, TmaStoreOp op,
                       TileCopy copy) {
  const Ring *ring = plan.outgoingRingOf(copy);
  bool perWarpgroup = ring && RingAllocOp(ring->alloc).getPerWarpgroup();
  ThreadGroup group = plan.threadGroupOf(op);
  if (copy.buffer && copy.map.getSwizzle() && !copy.buffer.getPattern())
    copy.buffer.setSwizzle(copy.map.getSwizzle());
  b.moveTo(op);
  if (!isa_and_nonnull<RingWaitOp>(copy.stage) || plan.fencedOps.contains(op))
    b.fenceProxy();
  // The barrier then also signals to the other threads that the next stage is
  // free.
  if (ring && ring->stages() > 1)
    b.waitForStores(ring->stages() - 2);
  b.syncGroup(group, perWarpgroup);
  b.when(b.isLeader(group, perWarpgroup), [&] {
    b.store(op, copy);
    if (copy.completes)
      b.completeStores();
    else if (!ring)
      b.waitForStores(0);
  });
  bool isLast = group.region->getParentOp() != plan.kernel->op &&
                op == &group.region->front().back() &&
                group.region->getParentOp()->getNextNode() ==
                    &plan.kernel->body().front().back() &&
                plan.kernel->body().hasOneBlock();
  if (copy.completes || (!ring && !isLast))
    b.syncGroup(group, perWarpgroup);
}

static void completeStoresOf(SyncBuilder &b, const Ring &ring) {
  auto complete = [&] {
    b.completeStores();
    b.syncGroup(ring.roles.front().second.group,
                RingAllocOp(ring.alloc).getPerWarpgroup());
  };
  for (Operation *op : ring.storesCompleteBefore) {
    b.moveTo(op);
    complete();
  }
  if (ring.storesCompleteWithRole) {
    b.moveTo(ring.alloc);
    b.setInsertionPointToEnd(&ring.roles.front().first->front());
    complete();
  }
}

/// Emits the planned proxy fences. kopt's TMA ops emit their own, in only the
/// threads that need them.
static void fenceOtherOps(SyncBuilder &b, const RingPlan &plan) {
  for (auto [op, isRemote] : plan.fencedOps) {
    b.moveTo(op);
    if (!isa<TmaLoadOp, TmaStoreOp>(op))
      b.fenceProxy(isRemote);
  }
}

static void writeExits(SyncBuilder &b, const RingPlan &plan) {
  auto rings = llvm::make_second_range(plan.rings);
  // Shared memory must last until the stores have read it.
  bool hasStores = llvm::any_of(rings, std::mem_fn(&Ring::isOutgoing));
  if (hasStores)
    plan.kernel->body().walk([&](NVVM::Exit exit) {
      b.moveTo(exit);
      b.waitForStores(0);
    });
  for (Block &block : plan.kernel->body()) {
    if (block.getNumSuccessors())
      continue;
    b.moveTo(block.getTerminator());
    if (hasStores)
      b.waitForStores(0);
    // A block must outlive the other blocks' arrivals on its barriers. A pair
    // gets that barrier with its dealloc.
    if (llvm::any_of(rings,
                     [&](const Ring &ring) {
                       return RingProtocol(plan, ring).spansBlocks();
                     }) &&
        !plan.tmem.isOfPair)
      b.syncCluster();
  }
}

static LogicalResult checkTarget(const RingPlan &plan, Arch arch,
                                 Reporter &reporter) {
  Operation *op = nullptr;
  if (arch.sm < 90)
    plan.kernel->body().walk<WalkOrder::PreOrder>([&](Operation *next) {
      if (!op && (isa<TmaLoadOp, TmaStoreOp, TmaPrefetchOp>(next) ||
                  (arch.sm < 80 && isa<RingAllocOp>(next))))
        op = next;
    });
  if (!op)
    return success();
  return reporter.emit(
      Rule::BadTarget, op->getLoc(),
      "'" + op->getName().getStringRef() + "' needs sm_" +
          (isa<RingAllocOp>(op) ? "80" : "90") + " or later, got " +
          arch.name(),
      "compile for a newer chip; on sm_80, fill a ring with cp.async");
}

static LogicalResult checkHasTmem(const RingPlan &plan,
                                  std::optional<Arch> arch,
                                  Reporter &reporter) {
  if (!plan.tmem.first || !arch || hasTensorMemory(*arch))
    return success();
  return reporter.emit(Rule::BadTarget, plan.tmem.first->getLoc(),
                       "this op needs tensor memory, which code for " +
                           arch->name() + " cannot use",
                       "compile for sm_100a, sm_103a, sm_107a or sm_110a");
}

/// Null, after a finding, if the kernel misuses a ring, a map or an MMA.
static std::optional<RingPlan> planKernel(const Kernel &kernel,
                                          Reporter &reporter) {
  unsigned errors = reporter.errors();
  std::optional<RingPlan> plan = RingPlan::of(kernel, reporter);
  if (plan)
    plan->tmem = findTmemWork(*plan, reporter);
  if (reporter.errors() == errors)
    checkRingOrder(*plan, reporter);
  if (reporter.errors() != errors)
    return std::nullopt;
  planProxyFences(*plan);
  planGlobalOrder(*plan);
  return plan;
}

static void lowerKernel(const Kernel &kernel, unsigned waitLimitMs,
                        Reporter &reporter) {
  waitBetweenDependentMmas(kernel);
  std::optional<RingPlan> plan = planKernel(kernel, reporter);
  // With no target, the pass that needs one will say so.
  std::optional<Arch> target =
      llvm::expectedToOptional(kernel.arch("")).value_or(std::nullopt);
  Arch arch = target.value_or(Arch{90});
  if (!plan || failed(checkHasTmem(*plan, target, reporter)) ||
      failed(checkTarget(*plan, arch, reporter)))
    return;
  SyncBuilder b(*plan, arch, waitLimitMs);
  if (plan->tmem.first)
    mergeReturns(kernel);
  passMapsByValue(kernel);
  SmallVector<ThreadGroup> singleThreaded = singleThreadRoles(*plan);
  syncAfterInits(b, *plan);
  for (const Ring &ring : llvm::make_second_range(plan->rings))
    completeStoresOf(b, ring);
  fenceOtherOps(b, *plan);
  for (auto &[op, copy] : plan->copies)
    if (auto store = dyn_cast<TmaStoreOp>(op))
      writeStore(b, *plan, store, copy);
  for (TmaPrefetchOp prefetch : plan->prefetches) {
    b.moveTo(prefetch);
    b.prefetch(prefetch);
  }
  for (const Ring &ring : llvm::make_second_range(plan->rings))
    RingWriter(b, *plan, ring).writeSteps();
  for (ClusterReduceOp op : plan->reductions)
    writeReduction(b, *plan, op);
  writeExits(b, *plan);
  if (plan->tmem.first)
    writeTmemWork(b, *plan);
  for (ThreadGroup group : singleThreaded)
    runInLeaderOnly(b, group);
  kernel.body().walk([](Operation *op) {
    if (isRingStep(op) || isa<TmaLoadOp, TmaStoreOp, TmaPrefetchOp>(op))
      op->erase();
  });
  for (Value ring : llvm::make_first_range(plan->rings))
    ring.getDefiningOp()->erase();
  if (b.lacksBarriers)
    std::ignore = reporter.emit(
        Rule::RingMisuse, kernel.location(),
        "kopt needs more named barriers than the kernel's own code leaves free",
        "use fewer named barriers, or fewer roles that store");
}

void kopt::lowerRings(ModuleOp module, unsigned waitLimitMs,
                      Reporter &reporter) {
  if (hasWork(module)) {
    inlineIntoKernels(module, reporter);
    forEachKernel(module, reporter, [&](const Kernel &kernel) {
      auto function = dyn_cast<FunctionOpInterface>(kernel.op);
      if (function && !kernel.launches.empty() &&
          llvm::any_of(function.getArgumentTypes(), isTensorMap))
        std::ignore =
            reporter.emit(Rule::NoLowering, kernel.launches.front()->getLoc(),
                          "host code in MLIR cannot make a !kopt.tensor_map",
                          "launch the kernel from Python or with the driver, "
                          "or use nvgpu's tensor maps");
      else if (hasWork(kernel.op))
        lowerKernel(kernel, waitLimitMs, reporter);
    });
  }
  expandSmallOps(module);
}

namespace {

struct LowerRingsPass : kopt::impl::LowerRingsBase<LowerRingsPass> {
  using LowerRingsBase::LowerRingsBase;

  void runOnOperation() override {
    Reporter reporter(getOperation());
    lowerRings(getOperation(), waitLimitMs, reporter);
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
