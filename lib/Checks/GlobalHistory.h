//===- GlobalHistory.h - Who has touched each part of global memory -------===//

#ifndef KOPT_LIB_CHECKS_GLOBALHISTORY_H
#define KOPT_LIB_CHECKS_GLOBALHISTORY_H

#include "Exec/Observer.h"

namespace kopt::exec {

/// The accesses of one instruction in one warp, at one time of the warp's
/// clock.
struct Accessor {
  /// The time of a copy that has not been waited for.
  static constexpr uint32_t kUnfinished = UINT32_MAX;

  const Site *site = nullptr;
  uint64_t cluster = 0;
  Stamp stamp;
  Lanes lanes = 0;
  GlobalAccess::Kind kind = GlobalAccess::Read;
  /// Null unless the access is strong, in the sense of PTX's memory model.
  std::optional<MemoryScope> scope;
  bool isCertain = true;

  bool isStrongForAll() const { return scope == MemoryScope::Gpu; }
};

class GlobalHistory {
public:
  /// One lane of an accessor. Later entries have greater values.
  struct Entry {
    uint32_t bits = 0;

    Entry() = default;
    Entry(uint32_t accessor, unsigned lane)
        : bits(accessor * kWarpSize + lane) {}
    uint32_t accessor() const { return bits / kWarpSize; }
    unsigned lane() const { return bits % kWarpSize; }
  };
  /// A list of entries, initially empty.
  struct List {
    /// One entry, or `kSeveral` and an index.
    Entry first;
  };
  /// `writes` holds the stores of the current value and the atomics since then.
  /// `reads` holds the reads, but its first entry may be a store of the
  /// previous value.
  struct Cell {
    List writes, reads;
  };

  /// Null if there is no room for more.
  std::optional<uint32_t> add(const Accessor &accessor);
  Accessor &operator[](uint32_t index) { return accessors[index]; }

  /// The cells of these bytes up to the end of their page, and the width of
  /// each cell in bytes.
  std::pair<llvm::MutableArrayRef<Cell>, unsigned>
  cellsAt(const Storage *storage, uint64_t offset, uint64_t bytes,
          uint64_t &work);

  /// Strong accesses at GPU scope are kept separately, as they never conflict
  /// with each other.
  struct Entries {
    llvm::ArrayRef<Entry> others, strong;
  };
  Entries entriesOf(const List &list) const {
    if (!list.first.bits)
      return {};
    if (list.first.bits & kSeveral)
      return {several[list.first.bits - kSeveral].others,
              several[list.first.bits - kSeveral].strong};
    return accessors[list.first.accessor()].isStrongForAll()
               ? Entries{{}, list.first}
               : Entries{list.first, {}};
  }
  void append(List &list, Entry entry, uint64_t &work) {
    if (list.first.bits)
      appendToOthers(list, entry, work);
    else
      list.first = entry;
  }
  void clear(List &list) {
    if (list.first.bits & kSeveral)
      unused.push_back(list.first.bits - kSeveral);
    list = {};
  }

private:
  static constexpr uint32_t kSeveral = 1u << 31;
  static constexpr uint64_t kPageBytes = 512, kWidestCell = 16;

  struct Several {
    llvm::SmallVector<Entry, 2> others, strong;
  };

  void appendToOthers(List &list, Entry entry, uint64_t &work);
  List makeList(Several entries);
  void split(std::vector<Cell> &page, size_t count);
  void dropRepeats(llvm::SmallVectorImpl<Entry> &entries) const;

  std::vector<Accessor> accessors = {{}};
  using PageKey = std::pair<const Storage *, uint64_t>;
  /// The cells of a page are as wide as its narrowest access.
  llvm::DenseMap<PageKey, std::vector<Cell>> pages;
  PageKey lastKey = {};
  std::vector<Cell> *lastPage = nullptr;
  std::deque<Several> several;
  std::vector<uint32_t> unused;
};

} // namespace kopt::exec

#endif // KOPT_LIB_CHECKS_GLOBALHISTORY_H
