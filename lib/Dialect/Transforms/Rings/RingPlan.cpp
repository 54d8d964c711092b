//===- RingPlan.cpp - Who does what with a kernel's rings -----------------===//

#include "Dialect/Transforms/Rings/RingPlan.h"

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/Analysis/LocalVariables.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Ptx/Instructions.h"
#include "Report/Names.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;

using llvm::formatv;

void Peers::add(StringRef along) {
  alongX |= along == "x";
  alongY |= along == "y";
  all |= along == "cluster";
}

uint32_t Peers::of(unsigned rank, Dim3 cluster) const {
  uint32_t ranks = 0;
  for (unsigned other = 0; other < volume(cluster); ++other) {
    unsigned row = cluster[0], plane = row * cluster[1];
    if (all || other == rank || (alongX && other / row == rank / row) ||
        (alongY && other % row == rank % row && other / plane == rank / plane))
      ranks |= 1u << other;
  }
  return ranks;
}

ThreadGroup RingPlan::threadGroupOf(Operation *op) const {
  for (Region *region = op->getParentRegion(); region != &kernel->body();
       region = region->getParentRegion())
    if (auto roles = dyn_cast<WarpSpecializeOp>(region->getParentOp()))
      return {region, spansOf(roles)[region->getRegionNumber()]};
  return {&kernel->body(), {0, blockWarps}};
}

int64_t RingPlan::blocksAlong(StringRef along) const {
  return along.empty()        ? 1
         : along == "cluster" ? int64_t(volume(cluster))
                              : cluster[along == "y"];
}

const Ring *RingPlan::outgoingRingOf(const TileCopy &store) const {
  if (!isa_and_nonnull<RingAcquireOp>(store.stage))
    return nullptr;
  const Ring &ring = rings.find(store.stage->getOperand(0))->second;
  return ring.isOutgoing ? &ring : nullptr;
}

/// Whether the op is assembly, or an exchange within a warp, that touches no
/// memory.
static bool onlyComputes(Operation *op) {
  std::optional<InlineAssembly> assembly = readAssembly(op);
  return assembly && assembly->ptx &&
         llvm::none_of(assembly->instructions(), [](const auto &instruction) {
           return effectOf(instruction) || instruction.is("call");
         });
}

void kopt::forEachUse(Value tile, function_ref<void(OpOperand &)> visit) {
  llvm::SetVector<Value> addresses;
  addresses.insert(tile);
  for (size_t i = 0; i < addresses.size(); ++i) {
    for (OpOperand &use : addresses[i].getUses()) {
      Operation *user = use.getOwner();
      if (isa<memref::DimOp, memref::RankOp, arith::CmpIOp, LLVM::ICmpOp>(user))
        continue;
      if (std::optional<SmallVector<Value>> loaded = followVariable(use))
        addresses.insert_range(*loaded);
      else if (classifyUse(use).kind != BufferUse::Forward &&
               !onlyComputes(user))
        visit(use);
      else if (auto next = followControlFlow(use); !next.empty())
        addresses.insert_range(next);
      else
        addresses.insert_range(user->getResults());
    }
  }
}

namespace {

class Planner {
public:
  Planner(RingPlan &plan, Reporter &reporter)
      : plan(plan), kernel(*plan.kernel), reporter(reporter) {}

  void run() {
    unsigned errors = reporter.errors();
    readLaunch();
    kernel.body().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto alloc = dyn_cast<RingAllocOp>(op))
        addRing(alloc);
      else if (isRingStep(op))
        addStep(op);
      else if (auto load = dyn_cast<TmaLoadOp>(op))
        addCopy(op, load.getMap().getType(), load.getTile(), load.getRow(),
                plan.blocksAlong(load.getMulticast().value_or("")));
      else if (auto store = dyn_cast<TmaStoreOp>(op))
        addCopy(op, store.getMap().getType(), store.getTile(), store.getRow(),
                1);
      else if (auto prefetch = dyn_cast<TmaPrefetchOp>(op))
        plan.prefetches.push_back(prefetch);
      else if (auto reduce = dyn_cast<ClusterReduceOp>(op))
        addReduction(reduce);
      else if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<RingType>))
        misuse(op, "a ring can be passed only to its own ops and to calls",
               "use the result of its kopt.ring.alloc");
      if (needsTmemLowering(op))
        requireWholeWarps(op);
    });
    for (Ring &ring : llvm::make_second_range(plan.rings))
      if (reporter.errors() == errors)
        checkRoles(ring);
  }

private:
  void misuse(Operation *op, const Twine &message, const Twine &fix) {
    std::ignore = reporter.emit(Rule::RingMisuse, op->getLoc(), message, fix);
  }

  void readLaunch() {
    for (StringRef name :
         {StringRef(kClusterAttr), StringRef("known_cluster_size")})
      if (std::optional<Dim3> cluster = readExtent(kernel.op->getAttr(name))) {
        plan.cluster = *cluster;
        knowsCluster = true;
      }
    // A later pass refuses a cluster that is too large for the masks.
    constexpr uint64_t kLargestCluster = 16;
    if (volume(plan.cluster) > kLargestCluster)
      plan.cluster = {1, 1, 1};
    std::optional<Dim3> block = kernel.exactBlock();
    if (block && volume(*block) % kopt::kWarpSize == 0)
      plan.blockWarps = volume(*block) / kopt::kWarpSize;
  }

  void requireWholeWarps(Operation *op) {
    if (!plan.blockWarps && !std::exchange(lacksBlock, true))
      std::ignore = reporter.emit(Rule::BadLaunchShape, op->getLoc(),
                                  "this op counts the block's threads, so the "
                                  "block must be known and be whole warps",
                                  "give the kernel known_block_size, or roles");
  }

  void addRing(RingAllocOp alloc) {
    requireWholeWarps(alloc);
    if (alloc->getBlock() != &kernel.body().front())
      misuse(alloc,
             "the whole block sets up a ring once, so this op cannot be inside "
             "a role, a branch or a loop",
             "move it to the start of the kernel");
    Ring ring{alloc, alloc.getName()
                         .value_or("ring" + llvm::utostr(plan.rings.size()))
                         .str()};
    for (const Member &member : alloc.getType().getMembers())
      ring.swizzles.push_back(member.swizzle);
    plan.rings.insert({alloc, std::move(ring)});
  }

  void addStep(Operation *op) {
    auto *found = plan.rings.find(op->getOperand(0));
    if (found == plan.rings.end())
      return misuse(op, "kopt cannot tell which ring this is",
                    "use the result of its kopt.ring.alloc");
    Ring &ring = found->second;
    ThreadGroup group = plan.threadGroupOf(op);
    RingRole &role = ring.roles.insert({group.region, {group}}).first->second;
    if (auto dealloc = dyn_cast<RingDeallocOp>(op)) {
      if (std::exchange(ring.dealloc, dealloc))
        misuse(op, formatv("ring '{0}' is freed twice", ring.name),
               "keep the last kopt.ring.dealloc");
      return;
    }
    (isa<RingAcquireOp>(op)   ? role.acquires
     : isa<RingCommitOp>(op)  ? role.commits
     : isa<RingWaitOp>(op)    ? role.waits
     : isa<RingReleaseOp>(op) ? role.releases
                              : role.turns)
        .push_back(op);
    ring.takesTurns |= !role.turns.empty();
    for (Value tile : op->getResults())
      forEachUse(tile, [&](OpOperand &use) { noteUse(ring, role, tile, use); });
  }

  void noteUse(Ring &ring, RingRole &role, Value tile, OpOperand &use) {
    Operation *user = use.getOwner();
    BufferUse how = classifyUse(use);
    bool isShared = isSharedMemRef(tile.getType());
    auto mma = dyn_cast<TmemMmaOp>(user);
    if (mma && mma.getByThread())
      misuse(user,
             formatv("ring '{0}' cannot wait for an MMA whose thread kopt has "
                     "not picked",
                     ring.name),
             "remove by_thread");
    if (tile.getDefiningOp<RingWaitOp>()) {
      (mma ? role.readsByMma : role.readsOtherwise) = true;
    } else if (mma) {
      role.byMma = true;
    } else if (auto load = dyn_cast<TmaLoadOp>(user)) {
      role.byTma = true;
      ring.peers.add(load.getMulticast().value_or(""));
    } else if (isa<TmaStoreOp>(user)) {
      ring.isOutgoing = true;
    } else {
      // An address that escapes may be filled by cp.async or by stores.
      role.byCopyAsync |=
          how.queue == AsyncQueue::Copy || (isShared && how.escapes());
      role.byStores |= how.queue != AsyncQueue::Copy;
    }
  }

  void addReduction(ClusterReduceOp op) {
    requireWholeWarps(op);
    plan.reductions.push_back(op);
    if (!knowsCluster) {
      std::ignore =
          reporter.emit(Rule::BadLaunchShape, op.getLoc(),
                        "this op counts the cluster's blocks, so the kernel "
                        "must state its cluster",
                        "give the kernel nvvm.cluster_dim, even for one block");
      return;
    }
    if (op.getType() == op.getValue().getType())
      return;
    int64_t blocks = plan.blocksAlong(op.getAlong()),
            whole = cast<VectorType>(op.getValue().getType()).getShape().back(),
            share = cast<VectorType>(op.getType()).getShape().back();
    if (share * blocks != whole)
      std::ignore = reporter.emit(
          Rule::BadLaunchShape, op.getLoc(),
          formatv("shares of {0} values do not make up {1}: the cluster has "
                  "{2} along \"{3}\"",
                  share, whole, counted(blocks, "block"), op.getAlong()),
          "change nvvm.cluster_dim or the result's type; with the operand's "
          "type, each block gets the whole result");
  }

  void mismatch(Operation *op, const Twine &message, const Twine &fix) {
    std::ignore = reporter.emit(Rule::TileMismatch, op->getLoc(), message, fix);
  }

  /// `own` is the swizzle that the buffer has so far.
  void matchSwizzle(Operation *op, Value buffer, int64_t &own, int64_t wanted) {
    bool isDecided = !withKnownSwizzle.insert(buffer).second || own;
    auto describeSwizzle = [](int64_t swizzle) {
      return swizzle ? "swizzle " + llvm::itostr(swizzle) : "no swizzle";
    };
    if (isDecided && own != wanted)
      mismatch(
          op,
          formatv("the tile has {0}, but this map has {1}",
                  own < 0 ? "a swizzle that TMA lacks" : describeSwizzle(own),
                  describeSwizzle(wanted)),
          "give the tile and all its maps one swizzle");
    else
      own = wanted;
  }

  void addCopy(Operation *op, TensorMapType map, Value tile, Value row,
               int64_t sharers) {
    requireWholeWarps(op);
    TileCopy copy{map, row, nullptr, {}, 1, sharers};
    matchTileToBox(op, copy, cast<MemRefType>(tile.getType()), reporter);
    while (auto view = tile.getDefiningOp<memref::SubViewOp>())
      tile = view.getSource();
    Operation *source = tile.getDefiningOp();
    if (isa_and_nonnull<RingAcquireOp>(source) ||
        (isa_and_nonnull<RingWaitOp>(source) && isa<TmaStoreOp>(op))) {
      auto *ring = plan.rings.find(source->getOperand(0));
      if (ring == plan.rings.end())
        return;
      copy.stage = source;
      unsigned member = cast<OpResult>(tile).getResultNumber();
      const RingRole &first = ring->second.roles.front().second;
      Operation *any = first.acquires.empty()
                           ? first.waits.empty() ? source : first.waits.front()
                           : first.acquires.front();
      matchSwizzle(op, any->getResult(member), ring->second.swizzles[member],
                   map.getSwizzle());
    } else if (isa<TmaLoadOp>(op)) {
      misuse(op,
             "the tile of a kopt.tma.load must come straight from a "
             "kopt.ring.acquire, because the stage's mbarrier signals when the "
             "load has ended",
             "load into a ring; one stage is enough for a single tile");
    } else if (auto buffer = dyn_cast_or_null<SmemAllocOp>(source)) {
      copy.buffer = buffer;
      Swizzle pattern = copy.buffer.getPattern();
      matchSwizzle(op, tile,
                   bufferSwizzles
                       .try_emplace(source, pattern && !pattern.mode()
                                                ? -1
                                                : int64_t(pattern.mode()))
                       .first->second,
                   map.getSwizzle());
    } else {
      mismatch(op,
               "kopt cannot tell which buffer this tile belongs to, and so "
               "cannot check its swizzle",
               "store a buffer, a tile of a ring, or a subview of one");
    }
    plan.copies.insert({op, copy});
  }

  void checkOutgoing(const Ring &ring) {
    const RingRole &role = ring.roles.front().second;
    if (ring.roles.size() > 1 || ring.swizzles.size() > 1 || role.byTma ||
        role.byCopyAsync || role.byMma || ring.dealloc ||
        role.commits.size() + role.waits.size() + role.releases.size() +
            role.turns.size())
      return misuse(ring.alloc,
                    formatv("the stages of ring '{0}' go to kopt.tma.store, so "
                            "it must have one member and one "
                            "role, which only acquires, writes and stores",
                            ring.name),
                    "use a ring of its own for the stores");
    if (RingAllocOp(ring.alloc).getPerWarpgroup() &&
        !role.group.span.isWholeWarpgroups())
      misuse(ring.alloc, "per_warpgroup needs a role of whole warpgroups",
             "count the role in warpgroups");
  }

  /// All producers of a ring work on each stage together, and so do all
  /// consumers.
  void checkSameSplit(const Ring &ring, Operation *earlier,
                      ArrayRef<Operation *> ops) {
    if (earlier && !ops.empty() &&
        plan.threadGroupOf(earlier).region->getParentOp() !=
            plan.threadGroupOf(ops.front()).region->getParentOp())
      misuse(ops.front(),
             formatv("the {0} of ring '{1}' must all be roles of one "
                     "kopt.warp_specialize, or else the whole block",
                     isa<RingAcquireOp>(earlier) ? "producers" : "consumers",
                     ring.name),
             "move the op into that role, or use a ring for each split");
  }

  void checkRoles(const Ring &ring) {
    if (ring.isOutgoing)
      return checkOutgoing(ring);
    if (RingAllocOp(ring.alloc).getPerWarpgroup())
      return misuse(
          ring.alloc,
          "per_warpgroup is for a ring whose stages go to kopt.tma.store",
          "remove it; for warpgroups that take turns, use "
          "kopt.ring.begin_turn");
    Operation *acquire = nullptr, *wait = nullptr;
    unsigned consumers = 0;
    for (const RingRole &role : llvm::make_second_range(ring.roles)) {
      checkSameSplit(ring, acquire, role.acquires);
      checkSameSplit(ring, wait, role.waits);
      acquire = role.acquires.empty() ? acquire : role.acquires.front();
      wait = role.waits.empty() ? wait : role.waits.front();
      consumers += !role.waits.empty();
      if (!role.acquires.empty() && role.commits.empty())
        misuse(role.acquires.front(),
               formatv("this role acquires a stage of ring '{0}' and never "
                       "commits one",
                       ring.name),
               "add a kopt.ring.commit after the stage is filled");
      if (ring.takesTurns && (!role.waits.empty() || !role.turns.empty()) &&
          (role.waits.empty() || role.turns.empty() ||
           !role.group.span.isWholeWarpgroups()))
        misuse(role.waits.empty() ? role.turns.front() : role.waits.front(),
               formatv("the consumers of ring '{0}' take turns, so each must "
                       "be whole warpgroups, and wait within turns",
                       ring.name),
               "put the waits between kopt.ring.begin_turn and "
               "kopt.ring.end_turn");
    }
    if (!acquire != !wait)
      misuse(acquire ? acquire : wait,
             formatv("ring '{0}' has no {1}", ring.name,
                     acquire ? "consumer" : "producer"),
             acquire ? "wait on it in a role"
                     : "acquire and commit its stages in a role");
    if (ring.dealloc &&
        (consumers != 1 || ring.takesTurns ||
         ring.dealloc->getParentRegion() != plan.threadGroupOf(wait).region))
      misuse(ring.dealloc,
             formatv("only the one role that waits for all stages of ring "
                     "'{0}' can free it, outside any branch or loop",
                     ring.name),
             "move it to that role, after its last wait");
  }

  RingPlan &plan;
  const Kernel &kernel;
  Reporter &reporter;
  DenseSet<Value> withKnownSwizzle;
  DenseMap<Operation *, int64_t> bufferSwizzles;
  bool lacksBlock = false, knowsCluster = false;
};

} // namespace

std::optional<RingPlan> RingPlan::of(const Kernel &kernel, Reporter &reporter) {
  unsigned errors = reporter.errors();
  RingPlan plan{&kernel};
  Planner(plan, reporter).run();
  if (reporter.errors() != errors)
    return std::nullopt;
  return plan;
}
