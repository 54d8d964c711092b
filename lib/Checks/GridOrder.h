//===- GridOrder.h - What flags, locks and tickets put in order -----------===//
//
// `Order` records what barriers order within a cluster. This class adds the
// release and acquire patterns of PTX's memory model. A strong write carries
// what its warp has released, through its own `.release` or an earlier fence,
// and an atomic passes on what it finds. A strong read acquires that, through
// its own `.acquire` or a later fence. The write, the read and both fences must
// have a scope that includes both threads.
//
// The fence may also be another warp's, on the far side of a barrier. The ISA
// does not promise that, but it holds on GPUs, and CUB and NCCL rely on it.
//
// A fence counts for all lanes of its warp. So a race can be missed if one lane
// relies on another lane's fence with no barrier between them. No false race is
// reported.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_CHECKS_GRIDORDER_H
#define KOPT_LIB_CHECKS_GRIDORDER_H

#include "Checks/GridClock.h"
#include "Exec/Run.h"

namespace kopt::exec {

/// What has been released through the words of some memory.
struct Releases {
  /// The memory, and an offset in it.
  using Key = std::pair<const void *, uint64_t>;
  struct Word {
    /// For the whole GPU.
    GridClock clock;
    /// Incremented by each store that ends a release sequence.
    uint64_t sequence = 0;
    /// The cluster and the warp of the last release.
    std::pair<uint64_t, unsigned> releaser;
  };
  llvm::DenseMap<Key, Word> words;
};

/// The ordering state that the clusters of a launch share. Only the cluster
/// whose turn it is changes it.
struct SharedOrder {
  explicit SharedOrder(const Program &program);

  /// Whether the kernel has a strong read whose value it uses.
  bool canAcquire = false;
  MemoryScope narrowestScope = MemoryScope::Gpu;
  Releases releases;
  /// Whether a fence, a flag or a lock depends on unknown data.
  std::atomic<bool> isOrderUnknown = false;
};

class GridOrder final : public Observer {
public:
  GridOrder(Run &run, SharedOrder &shared);

  /// Whether an access of `otherCluster` precedes the warp's next action.
  bool precedes(uint64_t otherCluster, Stamp stamp, unsigned warp);
  /// Whether the access would be ordered if some warp had run a fence after
  /// reading a flag.
  bool lacksOnlyFence(uint64_t otherCluster, Stamp stamp) const;
  /// The lanes that are sure to come after the grid before this one.
  Lanes lanesAfterPreviousGrid(unsigned warp);
  bool isOrderUnknown() const { return shared.isOrderUnknown; }

  const uint64_t cluster;

private:
  static constexpr size_t kScopes = 3;
  using ByScope = std::array<GridClock, kScopes>;

  /// A clock that grows, with its value at each of a warp's times.
  class ClockHistory {
  public:
    GridClock at(uint32_t time) const;
    GridClock latest() const { return at(UINT32_MAX); }
    /// Joins in the clock, and returns whether that changed anything.
    bool add(uint32_t now, const GridClock &clock);

  private:
    std::vector<std::pair<uint32_t, GridClock>> steps;
  };
  using Histories = std::array<ClockHistory, kScopes>;

  struct WarpState {
    /// All that the warp itself has acquired.
    ClockHistory acquired;
    /// What the warp's fences have released, and what the warp has read that a
    /// fence would acquire.
    Histories fenced, unfenced;
    /// The result of `knownTo`, and the time for which it holds.
    GridClock known;
    uint32_t knownAt = 0;
    /// The lanes that have waited for the previous grid, and when.
    Lanes waiters = 0;
    uint32_t waitedAt = 0;
  };

  EventKinds watchedKinds() const override {
    return kindsOf<event::MemoryFence, event::GridWait>();
  }
  void onInstruction(const Step &step) override;
  void onGlobalAccess(const GlobalAccess &access) override;
  void onSharedAccess(const SharedAccess &access) override;

  auto scopesUpTo(MemoryScope scope) const {
    return llvm::seq_inclusive(size_t(shared.narrowestScope), size_t(scope));
  }
  const GridClock &knownTo(unsigned warp);
  /// Joins the histories of the block's warps, each at its last time that
  /// precedes the next action of `warp`.
  GridClock gather(Histories WarpState::*histories, unsigned warp,
                   size_t scope);
  GridClock presentOf(unsigned warp);
  void acquire(unsigned warp, const GridClock &clock);
  void fence(unsigned warp, const event::MemoryFence &fence);
  void synchronise(const Step &step, Releases &releases, const void *memory,
                   llvm::ArrayRef<uint64_t> offsets);
  GridClock &clockOf(Releases::Word &word, Releases::Key key, size_t scope,
                     unsigned block);

  const Order &order;
  uint64_t &work;
  const unsigned warpsPerBlock;
  SharedOrder &shared;
  std::vector<WarpState> warps;
  bool hasAcquired = false, hasFenced = false;
  Releases sharedMemory;
  /// The clocks of the block and cluster scopes, keyed by the word and the
  /// block (-1 for the cluster). Each is paired with its release sequence.
  llvm::DenseMap<std::pair<Releases::Key, int>, std::pair<uint64_t, GridClock>>
      narrowClocks;
};

} // namespace kopt::exec

#endif // KOPT_LIB_CHECKS_GRIDORDER_H
