//===- Protocol.h - The pieces that a ring is lowered to ------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_PROTOCOL_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_PROTOCOL_H

#include "Dialect/Transforms/Rings/RingPlan.h"

namespace kopt {

/// Writes barriers, waits and copies at one op.
class ProtocolBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  /// Gives, for a block's rank, one bit for each rank that it acts on.
  using Ranks = llvm::function_ref<uint32_t(unsigned rank)>;

  ProtocolBuilder(const RingPlan &plan, Arch arch, unsigned waitLimitMs);

  void moveTo(mlir::Operation *op);

  Value number(int64_t value);
  Value toIndex(Value number);
  Value equals(Value left, int64_t right);
  Value thread();
  /// The index of the thread's warpgroup within the team.
  Value warpgroupIn(Team team);
  /// The team's first thread, or that of each of its warpgroups.
  Value isLeader(Team team, bool perWarpgroup = false);
  void when(Value condition, llvm::function_ref<void()> body);
  Value rank();
  /// The block's place among those that "x", "y" or "cluster" names.
  struct Place {
    /// Its index among them, and the rank of the first.
    Value index, firstRank;
    /// From one's rank to the next's.
    int64_t stride;
  };
  Place placeAlong(llvm::StringRef along);
  Value isFirstWarp(Team team);
  /// Whether the block is the one of its pair that issues MMAs. True with no
  /// pair.
  Value isIssuingBlock();
  /// Runs it in the one thread of the team's first warp that issues MMAs.
  void whenElected(Team team, llvm::function_ref<void()> body);
  /// The same, in the issuing block alone.
  void whenIssuing(Team team, llvm::function_ref<void()> body);

  /// An i32 of the thread's own, which starts at `first`.
  Value addVariable(int64_t first);
  Value read(Value variable);
  void write(Value variable, Value value);

  /// An array of mbarriers, or of other words.
  Value addWords(const llvm::Twine &name, int64_t count, unsigned bits);
  Value addressOf(Value words, Value index);
  /// `forPeers` if other blocks arrive on the barrier, or complete its bytes.
  void wait(Value barrier, Value parity, const llvm::Twine &what,
            bool forPeers = false);
  void arrive(Value barrier);
  /// Arrives on the barrier's copy in another block of the cluster. With
  /// `releases`, it orders the ordinary accesses to this block's shared memory.
  void arriveInPeer(Value barrier, Value rank, bool releases);
  /// Once for each warp, after all its lanes, in this block or in those ranks.
  void arriveForWarp(Value barrier, Ranks ranks = nullptr,
                     bool releases = false);
  /// Arrives in those ranks once the MMAs that the team has issued have ended.
  void arriveAfterMmas(Team team, Value barrier, Ranks ranks);
  /// The tcgen05.fence "before" or "after" a barrier.
  mlir::Operation *fenceTmem(llvm::StringRef side);
  void syncWarp();
  /// For this block's shared memory, or else for the whole cluster's.
  void fenceProxy(bool isRemote = false);
  void syncCluster(bool ordersMemory = false);
  /// The first of `count` ids that are free, the same for each call with a key.
  unsigned reserveBarriers(mlir::Region *key, unsigned count);
  /// A barrier of the team, or of each of its warpgroups.
  void syncTeam(Team team, bool perWarpgroup = false);
  /// Waits until all but that many of the thread's stores have read their
  /// tiles.
  void waitForStores(int64_t allowed);
  /// Waits until they have all written their bytes.
  void completeStores();

  void load(TmaLoadOp op, const TileCopy &copy, Value barrier, bool isDrained);
  /// Starts the copies, as one group.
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
  /// One bit for each id.
  unsigned takenBarriers = 1;
  bool hasComputedBarriers = false;
  llvm::DenseMap<std::pair<mlir::Region *, unsigned>, unsigned> barrierIds;
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_PROTOCOL_H
