//===- Shadow.h - Who last touched each byte of shared memory -------------===//
//
// Each byte has a list of the accesses that a later one could race with. Bytes
// that were touched alike share one list, and 16 of them share one entry until
// they differ. So an access to a whole tile is checked once, and not for each
// of its bytes.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_SHADOW_H
#define KOPT_LIB_PROOFS_SYNC_SHADOW_H

#include "Proofs/Sync/Journal.h"

#include "llvm/ADT/SetVector.h"

#include <deque>

namespace kopt::interpreter {

/// What each lane of a store did.
struct StoredLanes {
  Lanes lanes = 0, unknown = kAllLanes;
  unsigned bytes = 0;
  std::array<uint32_t, kWarpSize> keys = {};
  /// Only for stores that are compared.
  std::vector<uint64_t> values = {};
  Taint taint = 0;
};

struct Access {
  enum Kind : uint8_t { Read, Write, BarrierUse };
  Kind kind = Read;
  const Site *site = nullptr;
  unsigned warp = 0;
  /// For an asynchronous one, its end.
  Completion ending = 0;
  Taint taint = 0;
  /// It stands behind a branch that could go either way.
  bool isMaybe = false;
  bool isInferred = false;
  /// Null unless it is an ordinary store, which the lanes do one by one.
  const StoredLanes *stored = nullptr;
  uint32_t time = 0;
};

class Shadow {
public:
  explicit Shadow(Journal &journal);

  /// Calls of `touch` are part of the last access that was begun.
  void begin(Access access);
  void touch(const Layout::Variable &variable, Place place, uint64_t bytes,
             unsigned lane = 0);
  /// The same for 16 aligned bytes at each address.
  void touchChunks(const Layout::Variable &variable, unsigned block,
                   llvm::ArrayRef<uint32_t> addresses);
  /// The writes that the last access, an asynchronous read, has come upon.
  llvm::ArrayRef<uint32_t> writesRead() const {
    return writesSeen.getArrayRef();
  }
  /// Whether the warp may read what they wrote through the async proxy.
  bool comeBefore(llvm::ArrayRef<uint32_t> writes, unsigned warp) const;
  /// Lasts as long as the shadow.
  StoredLanes &addLanes() { return storedLanes.emplace_back(); }
  /// Differs whenever another write has come to the byte.
  uint64_t versionOf(const Layout::Variable &variable, Place place) const;
  /// How many bytes from here on, up to `most`, were last written in like ways.
  uint64_t bytesWrittenAlike(const Layout::Variable &variable, Place place,
                             uint64_t most) const;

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
    uint32_t advancedBy = 0;
    List advanced = 0;
  };
  enum class Likeness { Same, Different, Unknown };

  size_t indexOf(const Layout::Variable &variable, Place place) const;
  const Access *lastWriteOf(size_t index) const;
  List advance(List list);
  List check(List list);
  List share(Node node);
  bool isOrdered(const Access &earlier);
  bool replaces(const Access &earlier, bool isOrdered) const;
  Likeness compareWith(const Access &earlier);
  void checkOrdered(const Access &earlier);
  void checkUnordered(const Access &earlier);
  void reportRace(const Access &earlier);
  void report(Rule rule, const Access &earlier, std::string message,
              std::string remark, llvm::StringRef fix);

  Journal &journal;
  Order &order;
  std::vector<Access> accesses = {{}};
  std::deque<StoredLanes> storedLanes;
  std::vector<Node> nodes = {{}};
  /// For each granule a list, or `kSplit` and an index in `splits`.
  std::vector<uint32_t> granules;
  std::vector<std::array<List, kGranule>> splits;
  std::vector<uint32_t> freeSplits;

  // These are of the access in hand.
  Place here;
  unsigned hereLane = 0;
  uint64_t hereBytes = 0;
  /// Whether the last check looked at the lane or the byte.
  bool wasParticular = false;
  llvm::SmallDenseMap<std::pair<uint32_t, List>, List, 8> newNodes;
  llvm::SmallSetVector<uint32_t, 8> writesSeen;
};

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_SHADOW_H
