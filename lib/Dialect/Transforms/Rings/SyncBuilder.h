//===- SyncBuilder.h - Building barriers, waits and copies ----------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_SYNCBUILDER_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_SYNCBUILDER_H

#include "Dialect/Transforms/Rings/RingPlan.h"

namespace kopt {

/// Emits the barriers, waits and copies that ring ops are lowered to.
class SyncBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  /// Maps a block's rank to a mask of the ranks that it signals.
  using Ranks = llvm::function_ref<uint32_t(unsigned rank)>;

  SyncBuilder(const RingPlan &plan, Arch arch, unsigned waitLimitMs);

  void moveTo(mlir::Operation *op);

  Value number(int64_t value);
  Value toIndex(Value number);
  Value equals(Value left, int64_t right);
  Value thread();
  /// The index of the thread's warpgroup within the thread group.
  Value warpgroupIn(ThreadGroup group);
  /// The thread group's first thread, or that of each of its warpgroups.
  Value isLeader(ThreadGroup group, bool perWarpgroup = false);
  void when(Value condition, llvm::function_ref<void()> body);
  Value rank();
  /// The block's position among the blocks that "x", "y" or "cluster" selects.
  struct BlockPosition {
    /// The block's index among them, and the rank of the first of them.
    Value index, firstRank;
    /// The difference in rank between consecutive blocks.
    int64_t stride;
  };
  BlockPosition positionAlong(llvm::StringRef along);
  Value isFirstWarp(ThreadGroup group);
  /// Whether the block is the one of its pair that issues MMAs. True with no
  /// pair.
  Value isIssuingBlock();
  /// Runs `body` in the one thread of the thread group's first warp that issues
  /// MMAs.
  void whenElected(ThreadGroup group, llvm::function_ref<void()> body);
  /// The same, in the issuing block alone.
  void whenIssuing(ThreadGroup group, llvm::function_ref<void()> body);

  /// Adds a per-thread i32 variable, initialised to `first`.
  Value addVariable(int64_t first);
  Value read(Value variable);
  void write(Value variable, Value value);

  /// Adds a shared array of mbarriers, or of other 32- or 64-bit words.
  Value addWords(const llvm::Twine &name, int64_t count, unsigned bits);
  Value addressOf(Value words, Value index);
  /// Set `forPeers` if other blocks arrive on the barrier, or complete its
  /// bytes.
  void wait(Value barrier, Value parity, const llvm::Twine &what,
            bool forPeers = false);
  void arrive(Value barrier);
  /// Arrives on the barrier's copy in another block of the cluster. With
  /// `releases`, the arrival is ordered after earlier ordinary accesses to this
  /// block's shared memory.
  void arriveInPeer(Value barrier, Value rank, bool releases);
  /// Arrives once for each warp, after all its lanes have synchronised. The
  /// arrival is in this block, or in the blocks that `ranks` gives.
  void arriveForWarp(Value barrier, Ranks ranks = nullptr,
                     bool releases = false);
  /// Arrives in the blocks that `ranks` gives, once the MMAs that the thread
  /// group has issued have ended.
  void arriveAfterMmas(ThreadGroup group, Value barrier, Ranks ranks);
  /// The tcgen05.fence "before" or "after" a barrier.
  mlir::Operation *fenceTmem(llvm::StringRef side);
  void syncWarp();
  /// Fences this block's shared memory, or the whole cluster's if `isRemote`.
  void fenceProxy(bool isRemote = false);
  void syncCluster(bool ordersMemory = false);
  /// Reserves `count` consecutive named barriers, and returns the first id.
  /// Calls with the same key and count get the same ids.
  unsigned reserveBarriers(mlir::Region *key, unsigned count);
  /// A barrier of the thread group, or of each of its warpgroups.
  void syncGroup(ThreadGroup group, bool perWarpgroup = false);
  /// Waits until all but `allowed` of the thread's stores have read their
  /// tiles.
  void waitForStores(int64_t allowed);
  /// Waits until all of the thread's stores have written their bytes.
  void completeStores();

  void load(TmaLoadOp op, const TileCopy &copy, Value barrier, bool isDrained);
  /// Starts the copies, as one bulk async-group.
  void store(TmaStoreOp op, const TileCopy &copy);

  void prefetch(TmaPrefetchOp op);

  const Arch arch;
  /// Whether the roles have needed more named barriers than were free.
  bool lacksBarriers = false;

private:
  Value maskOf(Ranks ranks);
  bool isOnlyOwn(Ranks ranks) const;
  /// Null for no policy.
  Value cachePolicy(std::optional<llvm::StringRef> name);
  void fenceGlobalProxy(const TileCopy &copy);
  void forEachBox(
      Value tile, mlir::ValueRange coordinates, const TileCopy &copy,
      Value share,
      llvm::function_ref<void(Value address, mlir::ValueRange coordinates)>
          visit);

  const RingPlan &plan;
  unsigned waitLimitMs;
  Value warpgroup, warp;
  /// One bit for each named barrier that is in use.
  unsigned takenBarriers = 1;
  bool hasComputedBarriers = false;
  llvm::DenseMap<std::pair<mlir::Region *, unsigned>, unsigned> barrierIds;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_SYNCBUILDER_H
