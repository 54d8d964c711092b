//===- Footprint.h - The global memory that clusters have touched ---------===//

#ifndef KOPT_LIB_LAUNCHES_FOOTPRINT_H
#define KOPT_LIB_LAUNCHES_FOOTPRINT_H

#include "Exec/LaunchValues.h"

namespace kopt::exec {

/// The global memory that one cluster has touched.
class Footprint {
public:
  struct Span {
    const Storage *storage;
    uint64_t first, end;
    Touch touch;
  };

  void add(Span span);
  /// Whether the footprint has grown so large that it should be merged now.
  bool isFull() const;

  std::vector<Span> spans;

private:
  void compact();

  size_t sizeAtNextCompaction = 1 << 12;
};

/// The footprints of all clusters that have had their turn, as a bit for each
/// byte and kind of access.
class MergedFootprints {
public:
  /// Whether `footprint` and an earlier one touch the same bytes, and one of
  /// them writes those. Two strong (atomic or volatile) accesses do not
  /// conflict, as they run in the order of the turns.
  bool conflictsWith(const Footprint &footprint);
  /// Leaves `footprint` empty.
  void merge(Footprint &footprint);

private:
  static constexpr uint64_t kPageBytes = 1 << 14, kWordBits = 64;
  /// For each kind of `Touch`, a word for each 64 bytes. A vector is empty if
  /// the page has no access of that kind.
  using Page = std::array<std::vector<uint64_t>, 4>;

  template <typename Visit>
  void forEachWord(const Footprint::Span &span, Visit visit);

  llvm::DenseMap<std::pair<const Storage *, uint64_t>, Page> pages;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_FOOTPRINT_H
