//===- RingPlan.h - Who does what with a kernel's rings -------------------===//
//
// The plan is read from the ops. Building it changes no IR, and reports each
// misuse that is certain. What depends on how often loops run is left to the
// synchronisation check.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGPLAN_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGPLAN_H

#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/RoleSpans.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace kopt {

/// The threads that run an op: a role's, or else the whole block's.
struct ThreadGroup {
  /// The role's region, or the kernel's.
  mlir::Region *region = nullptr;
  RoleSpan span;
};

/// What one thread group does with one ring.
struct RingRole {
  ThreadGroup group;
  llvm::SmallVector<mlir::Operation *> acquires = {}, commits = {}, waits = {},
                                       releases = {}, turns = {};
  /// How the role fills the stages.
  bool byTma = false, byCopyAsync = false, byStores = false, byMma = false;
  /// How the role reads the stages: with kopt.tmem.mma, and in any other way.
  bool readsByMma = false, readsOtherwise = false;
  /// Where all the role's threads run a proxy fence. ProxyFences.h has the
  /// rules.
  bool fencesAtCommit = false, fencesAtWait = false, fencesAtRelease = false;
};

/// The blocks of the cluster whose loads fill a block's stages, including that
/// block itself.
struct Peers {
  bool alongX = false, alongY = false, all = false;

  /// Adds the blocks that "x", "y" or "cluster" selects, and none for "".
  void add(llvm::StringRef along);
  /// One bit for each rank.
  uint32_t of(unsigned rank, Dim3 cluster) const;
};

struct Ring {
  RingAllocOp alloc;
  std::string name = {};
  llvm::MapVector<mlir::Region *, RingRole> roles = {};
  /// The swizzle of each member.
  llvm::SmallVector<int64_t> swizzles = {};
  RingDeallocOp dealloc = {};
  Peers peers = {};
  bool takesTurns = false;
  /// Its stages go to kopt.tma.store, so it needs no mbarrier.
  bool isOutgoing = false;
  /// The ops before which those stores must have written their bytes.
  /// GlobalOrder.h explains why.
  llvm::SetVector<mlir::Operation *> storesCompleteBefore = {};
  bool storesCompleteWithRole = false;
  /// Another block's copy or MMA reaches tiles that ordinary accesses use too.
  bool sharesOrdinaryAccesses = false;

  int64_t stages() const { return RingAllocOp(alloc).getType().getStages(); }
};

/// A kopt.tma.load or a kopt.tma.store.
struct TileCopy {
  TensorMapType map;
  /// The first row of the tile that the box covers. Null if it covers every
  /// row.
  mlir::Value row = {};
  /// The acquire or the wait that the tile is from. Null for an ordinary
  /// buffer.
  mlir::Operation *stage = nullptr;
  SmemAllocOp buffer = {};
  /// How many boxes lie side by side, and how many blocks share the rows.
  int64_t boxes = 1, sharers = 1;
  /// How many of the box's last sizes the tile has.
  size_t rank = 0;
  /// The kernel's ordinary stores to its array may come before it.
  bool followsStores = false;
  /// A store that must have written its bytes when the op returns.
  bool completes = false;
};

/// The work on tensor memory that kopt generates for a kernel: the allocation,
/// the issuing of MMAs, and the waits.
struct TmemWork {
  struct Mma {
    TmemMmaOp op;
    /// The thread group's own accesses to an operand have to end first.
    bool needsBarrier = false;
    /// That operand is in shared memory.
    bool needsProxyFence = false;
  };

  /// The first op that needs such work. Null if there is none.
  mlir::Operation *first = nullptr;
  bool allocates = false, isOfPair = false;
  llvm::SmallVector<Mma> mmas = {};
  llvm::SmallVector<TmemWaitOp> waits = {};
};

struct RingPlan {
  /// Finds the rings, their roles and the copies. Null, after a finding, if the
  /// kernel misuses one. The fences and the work on tensor memory are added
  /// afterwards.
  static std::optional<RingPlan> of(const Kernel &kernel, Reporter &reporter);

  ThreadGroup threadGroupOf(mlir::Operation *op) const;
  /// How many blocks "x", "y" or "cluster" names. 1 for "".
  int64_t blocksAlong(llvm::StringRef along) const;
  /// For a store, the ring that it empties. Null if it stores any other tile.
  const Ring *outgoingRingOf(const TileCopy &store) const;

  const Kernel *kernel = nullptr;
  unsigned blockWarps = 0;
  Dim3 cluster = {1, 1, 1};
  /// Keyed by the result of each ring's alloc.
  llvm::MapVector<mlir::Value, Ring> rings = {};
  llvm::MapVector<mlir::Operation *, TileCopy> copies = {};
  llvm::SmallVector<TmaPrefetchOp> prefetches = {};
  llvm::SmallVector<ClusterReduceOp> reductions = {};
  /// The asynchronous ops on a stage that need a proxy fence in front, and for
  /// each whether it writes to other blocks.
  llvm::MapVector<mlir::Operation *, bool> fencedOps = {};
  TmemWork tmem = {};
};

/// Sets the copy's `rank` and `boxes`, and reports a tile that its boxes do not
/// fit.
void matchTileToBox(mlir::Operation *op, TileCopy &copy, mlir::MemRefType tile,
                    Reporter &reporter);

/// Visits each use of the tile, and of what is made from its address.
void forEachUse(mlir::Value tile,
                llvm::function_ref<void(mlir::OpOperand &)> visit);

/// Whether this is an op on tensor memory that the rings' lowering has to
/// finish.
bool needsTmemLowering(mlir::Operation *op);
/// Reports each misuse. The plan's rings must be filled in already.
TmemWork findTmemWork(const RingPlan &plan, Reporter &reporter);

/// Any op on a ring but its alloc.
inline bool isRingStep(mlir::Operation *op) {
  return llvm::isa<RingAcquireOp, RingCommitOp, RingWaitOp, RingReleaseOp,
                   RingBeginTurnOp, RingEndTurnOp, RingDeallocOp>(op);
}

/// Reports the ops that only some threads of a thread group run, or that are
/// sure to come in a wrong order.
void checkRingOrder(const RingPlan &plan, Reporter &reporter);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_RINGPLAN_H
