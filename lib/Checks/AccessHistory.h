//===- AccessHistory.h - Who last touched each byte of shared memory ------===//
//
// Each byte has a list of the accesses that a later access could conflict with.
// Bytes with the same history share one list, and a granule of 16 bytes shares
// one entry until its bytes differ. So an access to a whole tile is checked
// once, not once per byte.
//
// The history finds conflicts, and reports to its listeners whether each is
// ordered. The listeners decide what a conflict means.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_CHECKS_ACCESSHISTORY_H
#define KOPT_LIB_CHECKS_ACCESSHISTORY_H

#include "Checks/Observations.h"
#include "Exec/Run.h"

#include "llvm/ADT/FunctionExtras.h"
#include "llvm/ADT/SetVector.h"

namespace kopt::exec {

/// The address of each lane, for an access that each lane makes separately.
struct LaneRecord {
  Lanes lanes = 0;
  unsigned bytes = 0;
  std::array<uint32_t, kWarpSize> keys = {};
  /// Only for stores that are compared: for each element, each lane's value.
  std::vector<Scalar> values = {};
};

struct PastAccess {
  const Site *site = nullptr;
  /// Set for a per-lane write, and for any store that is compared.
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
  /// Whether both come from the same mbarrier.init, with a constant count.
  bool isSameInit(const PastAccess &other) const;
  /// For example `a copy`.
  llvm::StringRef noun() const;
};

/// Two accesses to the same bytes, of which one writes.
struct Conflict {
  enum Values { Differ, MayDiffer };

  const PastAccess &earlier, &later;
  Place place;
  /// How many bytes from `place` on they may share, up to 16.
  uint64_t bytes;
  bool isOrdered;
  /// For unordered accesses. Stores of the same value are not a conflict.
  Values values;

  /// Whether the conflict exists only if an inferred size is right.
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
    /// The access stored the value that was already there, so a read may come
    /// before or after it.
    bool storesSameValue = false;
    /// A cache: the access whose `updateKey()` is `advancedBy` has turned this
    /// list into `advanced`.
    uint32_t advancedBy = 0;
    List advanced = 0;
  };
  enum class Likeness { Same, Different, Unknown };

  /// Unique to the current access, and to whether the bytes keep their value.
  uint32_t updateKey() const { return 2 * accessCount() + keepsValue; }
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
  /// For each wgmma, the earlier writes to B that its first warp found.
  llvm::DenseMap<Completion, llvm::SmallVector<uint32_t, 2>> writesUnderB;

  // The fields below describe the current access.
  Place here;
  unsigned hereLane = 0;
  uint64_t hereBytes = 0;
  /// `changes` is as in `SharedAccess`. `keepsValue` is set if the current
  /// bytes are unchanged.
  const uint32_t *changes = nullptr;
  bool keepsValue = false;
  /// Whether the last update depended on the lane or the byte, and so cannot be
  /// cached.
  bool dependsOnLaneOrByte = false;
  llvm::SmallDenseMap<std::pair<uint32_t, List>, List, 8> newNodes;
  llvm::SmallSetVector<uint32_t, 8> writesSeen;
};

} // namespace kopt::exec

#endif // KOPT_LIB_CHECKS_ACCESSHISTORY_H
