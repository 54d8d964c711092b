//===- GlobalOrder.cpp - Ordering TMA with the rest of global memory ------===//

#include "Dialect/Transforms/Rings/GlobalOrder.h"

#include "Dialect/Analysis/GlobalEffects.h"
#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/Analysis/LaterOps.h"
#include "Dialect/Transforms/Rings/RingProtocol.h"

using namespace kopt;
using namespace mlir;

namespace {

using Ops = SmallVector<Operation *>;
using OpSet = DenseSet<Operation *>;

class OrderPlanner {
public:
  explicit OrderPlanner(RingPlan &plan) : plan(plan) {
    SymbolTableCollection symbols;
    Ops informing;
    plan.kernel->body().walk([&](Operation *op) {
      GlobalEffects own = GlobalEffects::of(op, symbols);
      own.synchronises |= isa<RingCommitOp, RingEndTurnOp, RingDeallocOp>(op);
      bool hasEffect = !own.accesses.empty() || own.signals || own.synchronises;
      if (hasEffect)
        effects.insert({op, std::move(own)});
      if ((hasEffect && !plan.copies.contains(op)) || isInlineAssembly(op) ||
          isa<RingBeginTurnOp>(op) ||
          op->getName().stripDialect().contains("wait"))
        informing.push_back(op);
    });
    forEachOpAfter(informing,
                   [&](Operation *op) { return informed.insert(op).second; });
  }

  void run() {
    // The copies of one array, and for stores of one ring, are planned as one.
    llvm::MapVector<Value, Ops> ofArray;
    llvm::MapVector<std::pair<Value, const Ring *>, Ops> stores;
    for (auto &[op, copy] : plan.copies) {
      Value array = accessOf(op).array;
      ofArray[array].push_back(op);
      if (isa<TmaStoreOp>(op))
        stores[{array, plan.outgoingRingOf(copy)}].push_back(op);
    }
    for (const Ops &copies : llvm::make_second_range(ofArray))
      fenceOrdinaryStores(copies);
    for (auto &[key, ops] : stores)
      if (const Ring *ring = key.second)
        completeRingStores(plan.rings[RingAllocOp(ring->alloc)], ops);
      else
        completeStores(ops);
  }

private:
  const GlobalAccess &accessOf(Operation *copy) const {
    return effects.find(copy)->second.accesses.front();
  }

  /// If only one thread arrives for a commit, the commit does not publish other
  /// threads' stores.
  bool publishesStores(Operation *op) const {
    if (isa<RingCommitOp>(op))
      return producerOf(plan.rings.find(op->getOperand(0))
                            ->second.roles.find(plan.threadGroupOf(op).region)
                            ->second) == Producer::AllThreads;
    const auto *found = effects.find(op);
    return found != effects.end() &&
           (found->second.synchronises || found->second.signals);
  }

  void fenceOrdinaryStores(ArrayRef<Operation *> copies) {
    Ops stores;
    for (const auto &[op, own] : effects)
      if (llvm::any_of(own.accesses, [&](const GlobalAccess &access) {
            return access.writes && !access.viaAsyncProxy &&
                   access.mayOverlap(accessOf(copies.front()));
          }))
        stores.push_back(op);
    bool arePublished = llvm::any_of(
        stores, [&](Operation *op) { return publishesStores(op); });
    forEachOpAfter(stores, [&](Operation *op) {
      arePublished |= publishesStores(op);
      return !arePublished;
    });
    for (Operation *copy : copies)
      plan.copies[copy].followsStores = arePublished && informed.contains(copy);
  }

  /// The ops that must not run until such a store has written its bytes.
  OpSet findObservers(Operation *store, const Ring *ring) const {
    const GlobalAccess &stored = accessOf(store);
    OpSet observers;
    bool loadsOwnMap = false;
    for (const auto &[op, own] : effects) {
      const auto *copy = plan.copies.find(op);
      if (ring && copy != plan.copies.end() &&
          plan.outgoingRingOf(copy->second) == ring)
        continue;
      loadsOwnMap |= isa<TmaLoadOp>(op) && accessOf(op).array == stored.array;
      if (own.signals ||
          llvm::any_of(own.accesses, [&](const GlobalAccess &access) {
            return access.mayOverlap(stored);
          }))
        observers.insert(op);
    }
    // A barrier matters only if it can lead to another observer.
    if (observers.size() == observers.count(store))
      return observers;
    plan.kernel->body().walk([&](Operation *op) {
      const auto *found = effects.find(op);
      if ((found != effects.end() && found->second.synchronises) ||
          isa<TmemWaitOp>(op) || (loadsOwnMap && isa<RingReleaseOp>(op)))
        observers.insert(op);
    });
    return observers;
  }

  /// Such a store already waits for its tile to be read, so any wait for its
  /// writes goes there too.
  void completeStores(ArrayRef<Operation *> stores) {
    OpSet observers = findObservers(stores.front(), nullptr);
    for (Operation *store : stores) {
      bool &completes = plan.copies[store].completes;
      forEachOpAfter(store, [&](Operation *op) {
        completes |= observers.contains(op);
        return !completes;
      });
    }
  }

  /// The wait comes as late as it can, but in a block that holds one of the
  /// stores, because all threads of the role are known to run those blocks.
  void completeRingStores(Ring &ring, ArrayRef<Operation *> stores) {
    Region *role = plan.threadGroupOf(stores.front()).region;
    OpSet observers = findObservers(stores.front(), &ring), aroundObservers,
          aroundStores;
    DenseSet<Block *> uniformBlocks;
    for (Operation *op : observers)
      while (aroundObservers.insert(op).second && op != plan.kernel->op)
        op = op->getParentOp();
    for (Operation *op : stores)
      for (; role->findAncestorOpInRegion(*op); op = op->getParentOp()) {
        aroundStores.insert(op);
        uniformBlocks.insert(op->getBlock());
      }
    bool completesAtOnce = false;
    forEachOpAfter(stores, [&](Operation *op) {
      if (ring.storesCompleteBefore.contains(op))
        return false;
      if (uniformBlocks.contains(op->getBlock()) &&
          aroundObservers.contains(op) && !aroundStores.contains(op)) {
        ring.storesCompleteBefore.insert(op);
        return false;
      }
      if (observers.contains(op))
        (role->findAncestorOpInRegion(*op) ? completesAtOnce
                                           : ring.storesCompleteWithRole) =
            true;
      return true;
    });
    for (Operation *store : stores)
      plan.copies[store].completes = completesAtOnce;
  }

  RingPlan &plan;
  llvm::MapVector<Operation *, GlobalEffects> effects;
  /// The ops that a thread can run once it may have learnt of another's stores.
  OpSet informed;
};

} // namespace

void kopt::planGlobalOrder(RingPlan &plan) {
  if (!plan.copies.empty())
    OrderPlanner(plan).run();
}
