//===- AccessHistory.h - Who last touched each byte of shared memory ------===//
//
// Each byte has a list of the accesses that a later one could conflict with.
// Bytes that were touched alike share one list, and 16 of them share one entry
// until they differ. So an access to a whole tile is checked once, and not for
// each of its bytes.
//
// It finds conflicts, and tells its listeners whether they are ordered. What a
// conflict means is for them to say.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_CHECKS_ACCESSHISTORY_H
#define KOPT_LIB_CHECKS_ACCESSHISTORY_H

#include "Checks/Observations.h"
#include "Exec/Run.h"

#include "llvm/ADT/FunctionExtras.h"
#include "llvm/ADT/SetVector.h"

namespace kopt::exec {

/// For an access that each lane makes by itself, where each went.
struct LaneRecord {
  Lanes lanes = 0;
  unsigned bytes = 0;
  std::array<uint32_t, kWarpSize> keys = {};
  /// Only for stores that are compared: for each element, each lane's value.
  std::vector<Scalar> values = {};
};

struct PastAccess {
  const Site *site = nullptr;
  /// For a write by lanes, and for any store that is compared.
  const LaneRecord *lanes = nullptr;
  Taint taint = 0;
  /// The accesses of a run are numbered from 1.
  uint32_t number = 0;
  Stamp stamp;
  Completion ending = 0;
  /// The address of its first target.
  uint32_t start = 0;
  SharedAccess::Kind kind = SharedAccess::Read;
  bool isCertain = true, isByLane = false, isAtomic = false, isStrong = false;
  bool viaAsyncProxy = false, isSizeInferred = false;

  const Event &event() const { return *site->event; }
  Actor actor() const { return {stamp.warp, site->event}; }
  bool writes() const {
    return kind == SharedAccess::Write || kind == SharedAccess::BarrierInit;
  }
  bool isOnBarrier() const { return kind >= SharedAccess::BarrierInit; }
  /// Whether both are one mbarrier.init, whose count is a constant.
  bool isSameInit(const PastAccess &other) const;
  /// For example `a copy`.
  llvm::StringRef noun() const;
};

/// Two accesses to the same bytes, of which one writes.
struct Conflict {
  enum Values { Differ, MayDiffer };

  const PastAccess &earlier, &later;
  Place place;
  /// How many bytes from there on they may share, up to 16.
  uint64_t bytes;
  bool isOrdered;
  /// If they are unordered. Stores of the same value are no conflict.
  Values values;

  /// Whether it is there only if an inferred size is right.
  Fault::Basis basis() const {
    bool isInferred =
        (earlier.isSizeInferred && place.address != earlier.start) ||
        (later.isSizeInferred && place.address != later.start);
    return isInferred ? Fault::InferredSize : Fault::Seen;
  }
};

class AccessHistory final : public Observer {
public:
  explicit AccessHistory(Run &run);

  void listen(llvm::unique_function<void(const Conflict &)> listener) {
    listeners.push_back(std::move(listener));
  }
  uint32_t accessCount() const { return accesses.back().number; }
  void onSharedAccess(const SharedAccess &access) override;

private:
  static constexpr unsigned kGranule = 16;
  static constexpr uint32_t kSplit = 1u << 31;
  /// An index in `nodes`. 0 for none.
  using List = uint32_t;

  struct Node {
    uint32_t access = 0;
    List next = 0;
    /// It stored what was there, so that a read may come before or after it.
    bool isTwin = false;
    /// What the last access to come to this list has made of it, by `turn()`.
    uint32_t advancedBy = 0;
    List advanced = 0;
  };
  enum class Likeness { Same, Different, Unknown };

  /// It differs for each access, and for its bytes that keep their value.
  uint32_t turn() const { return 2 * accessCount() + keepsValue; }
  void collectGarbage();
  const LaneRecord *recordLanes(const SharedAccess &access);
  bool isCoveredByFirstIssue(const SharedAccess &access) const;
  size_t indexOf(Target target) const;
  void touch(Target target, uint64_t bytes);
  void touchChunks(Target first, llvm::ArrayRef<uint32_t> addresses);
  List advance(List list);
  List update(List list);
  List share(Node node);
  bool isOrdered(const PastAccess &earlier);
  bool replaces(const PastAccess &earlier, bool isOrdered) const;
  Likeness compareWith(const PastAccess &earlier);

  const Run &run;
  const Order &order;
  uint64_t &work;
  llvm::SmallVector<llvm::unique_function<void(const Conflict &)>, 4> listeners;
  /// Whether any copy can overtake a load, so that each load has to be kept.
  bool hasAsyncWrites;

  std::vector<PastAccess> accesses = {{}};
  std::deque<LaneRecord> laneRecords;
  std::vector<Node> nodes = {{}};
  /// For each granule a list, or `kSplit` and an index in `splits`.
  std::vector<uint32_t> granules;
  std::vector<std::array<List, kGranule>> splits;
  std::vector<uint32_t> freeSplits;
  size_t nodesAtNextCollection = 1 << 15;
  /// For each wgmma, the writes that its first warp found under B.
  llvm::DenseMap<Completion, llvm::SmallVector<uint32_t, 2>> writesUnderB;

  // These are of the access in hand.
  Place here;
  unsigned hereLane = 0;
  uint64_t hereBytes = 0;
  /// As in `SharedAccess`, and whether the bytes here are as they were.
  const uint32_t *changes = nullptr;
  bool keepsValue = false;
  /// Whether the last update looked at the lane or the byte.
  bool wasParticular = false;
  llvm::SmallDenseMap<std::pair<uint32_t, List>, List, 8> newNodes;
  llvm::SmallSetVector<uint32_t, 8> writesSeen;
};

} // namespace kopt::exec

#endif // KOPT_LIB_CHECKS_ACCESSHISTORY_H
