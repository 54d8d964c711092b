//===- ProxyFences.cpp - Where a ring's stages need a proxy fence ---------===//

#include "Dialect/Transforms/Rings/ProxyFences.h"

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/Analysis/LaterOps.h"
#include "Dialect/Analysis/OrderingOps.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Ptx/Instructions.h"

using namespace kopt;
using namespace mlir;

namespace {

/// The ways in which one or more ops reach a tile.
struct Access {
  bool loads = false, stores = false, copiesAsync = false;
  /// Through the async proxy.
  bool readsAsync = false, writesAsync = false;
  /// The access writes the tile of another block.
  bool isRemote = false;

  static Access ofAnyKind() { return {true, true, true, true, true}; }

  bool isOrdinary() const { return loads || stores || copiesAsync; }
  /// Whether a fence has to lie between this and a later access.
  bool needsFenceBefore(const Access &later) const {
    return (later.readsAsync && (stores || copiesAsync)) ||
           (later.writesAsync && isOrdinary());
  }
  void add(const Access &other) {
    loads |= other.loads;
    stores |= other.stores;
    copiesAsync |= other.copiesAsync;
    readsAsync |= other.readsAsync;
    writesAsync |= other.writesAsync;
    isRemote |= other.isRemote;
  }
};

/// What one role does with one member, as a producer or as a consumer.
struct Side {
  RingRole *role;
  bool produces;
  llvm::MapVector<Operation *, Access> ops = {};
  Access all = {};
};

} // namespace

static Access accessOf(const InlineAssembly &assembly) {
  Access access;
  for (const PtxInstruction &instruction : assembly.instructions()) {
    std::optional<Event> effect = effectOf(instruction);
    if (!effect)
      continue;
    const Event &event = *effect;
    if (event.is<event::Unknown>())
      return Access::ofAnyKind();
    EventEffects effects = memoryEffectsOf(event);
    if (effects.written)
      (effects.viaAsyncProxy ? access.writesAsync
       : effects.isAsync     ? access.copiesAsync
                             : access.stores) = true;
    if (effects.read || effects.readsDescriptor)
      (effects.viaAsyncProxy ? access.readsAsync : access.loads) = true;
    access.isRemote |= effects.isMulticast;
  }
  // Assembly with no known access may pass the address on.
  return access.isOrdinary() || access.readsAsync || access.writesAsync
             ? access
             : Access::ofAnyKind();
}

static Access accessOf(OpOperand &use) {
  Operation *op = use.getOwner();
  if (std::optional<InlineAssembly> assembly = readAssembly(op))
    return accessOf(*assembly);
  BufferUse how = classifyUse(use);
  Access access;
  if (how.viaAsyncProxy) {
    access.writesAsync =
        how.kind == BufferUse::AsyncFill ||
        (how.escapes() && how.remote && !use.getOperandNumber());
    access.readsAsync = !access.writesAsync;
    access.isRemote = access.writesAsync && how.remote;
  } else if (how.escapes()) {
    access = Access::ofAnyKind();
  } else {
    (how.queue == AsyncQueue::Copy ? access.copiesAsync
     : how.kind == BufferUse::Read ? access.loads
                                   : access.stores) = true;
  }
  return access;
}

static bool isProxyFence(Operation *op) {
  std::optional<MemoryEffect> effect = orderingEffectOf(op);
  return effect && effect->fencesAsyncProxy;
}

namespace {

class MemberPlanner {
public:
  MemberPlanner(RingPlan &plan, Ring &ring, unsigned member)
      : plan(plan), ring(ring) {
    for (RingRole &role : llvm::make_second_range(ring.roles)) {
      addSide({&role, /*produces=*/true}, role.acquires, member);
      addSide({&role, /*produces=*/false}, role.waits, member);
    }
  }

  void run() {
    for (const Side &side : sides) {
      fenceHandovers(side);
      fenceOps(side);
    }
  }

private:
  void addSide(Side side, ArrayRef<Operation *> takes, unsigned member) {
    for (Operation *take : takes)
      forEachUse(take->getResult(member), [&](OpOperand &use) {
        Operation *op = use.getOwner();
        Access access = accessOf(use);
        if (isa<TmaLoadOp>(op)) {
          access.isRemote = false;
          isFilledByPeers |= plan.copies.lookup(op).sharers > 1;
        }
        side.ops[op].add(access);
        side.all.add(access);
      });
    (side.produces ? produced : consumed).add(side.all);
    sides.push_back(std::move(side));
  }

  void fenceHandovers(const Side &side) {
    RingRole &role = *side.role;
    Access own = side.all;
    ring.sharesOrdinaryAccesses |=
        own.isOrdinary() &&
        (isFilledByPeers || (plan.tmem.isOfPair && consumed.readsAsync));
    if (side.produces) {
      // The threads that start a cp.async do not see it end, so they cannot
      // fence it.
      own.copiesAsync = false;
      role.fencesAtCommit |= own.needsFenceBefore(consumed) ||
                             (isFilledByPeers && own.isOrdinary());
      return;
    }
    Access copies;
    copies.copiesAsync = produced.copiesAsync;
    role.fencesAtWait |= copies.needsFenceBefore(own) ||
                         (isFilledByPeers && produced.copiesAsync);
    role.fencesAtRelease |= isFilledByPeers && own.isOrdinary();
  }

  /// The side's ops that one of its own ordinary accesses can reach with no
  /// fence between.
  DenseSet<Operation *> findUnfenced(const Side &side, bool afterLoads) const {
    SmallVector<Operation *> starts;
    for (const auto &[op, access] : side.ops)
      if (access.stores || access.copiesAsync || (afterLoads && access.loads))
        starts.push_back(op);
    DenseSet<Operation *> unfenced;
    forEachOpAfter(starts, [&](Operation *op) {
      unfenced.insert(op);
      return !isProxyFence(op);
    });
    return unfenced;
  }

  /// Whether another side's accesses come before this one with no fence at the
  /// commit, wait or release between them. A consumer's accesses to an earlier
  /// use of the stage are fenced when it is filled again.
  bool conflictsWithOthers(const Side &side, const Access &access) const {
    return llvm::any_of(sides, [&](const Side &other) {
      bool isCovered = side.produces ? isFilledByPeers : other.produces;
      return &other != &side && !isCovered &&
             other.all.needsFenceBefore(access);
    });
  }

  void fenceOps(const Side &side) {
    if (!side.all.readsAsync && !side.all.writesAsync)
      return;
    DenseSet<Operation *> afterWrites = findUnfenced(side, false),
                          afterAny = findUnfenced(side, true);
    for (const auto &[op, access] : side.ops)
      if (conflictsWithOthers(side, access) ||
          (access.readsAsync && afterWrites.contains(op)) ||
          (access.writesAsync && afterAny.contains(op)))
        plan.fencedOps[op] |= access.isRemote;
  }

  RingPlan &plan;
  Ring &ring;
  SmallVector<Side> sides;
  Access produced, consumed;
  bool isFilledByPeers = false;
};

} // namespace

/// One fence serves a run of asynchronous ops with nothing but arithmetic
/// between them, if the same threads run them.
static void dropRepeatedFences(RingPlan &plan) {
  DenseSet<Operation *> repeated;
  for (auto [op, isRemote] : plan.fencedOps) {
    auto isAlike = [op = op](Operation *other) {
      return other->getName() == op->getName() &&
             isa<TmaLoadOp, WgmmaOp, TmemMmaOp>(other);
    };
    Operation *previous = op->getPrevNode();
    while (previous && !plan.fencedOps.contains(previous) &&
           (isAlike(previous) || isMemoryEffectFree(previous)))
      previous = previous->getPrevNode();
    if (previous && isAlike(previous) && !isRemote)
      repeated.insert(op);
  }
  plan.fencedOps.remove_if(
      [&](const auto &entry) { return repeated.contains(entry.first); });
}

void kopt::planProxyFences(RingPlan &plan) {
  for (Ring &ring : llvm::make_second_range(plan.rings))
    for (auto [index, member] :
         llvm::enumerate(ring.alloc.getType().getMembers()))
      // A kopt.tma.store always fences the stage of an outgoing ring.
      if (isSharedMemRef(member.type) && !ring.isOutgoing)
        MemberPlanner(plan, ring, index).run();
  dropRepeatedFences(plan);
}
