//===- Footprint.h - The global memory that clusters have touched ---------===//

#ifndef KOPT_LIB_LAUNCHES_FOOTPRINT_H
#define KOPT_LIB_LAUNCHES_FOOTPRINT_H

#include "Exec/LaunchValues.h"

namespace kopt::exec {

/// That of one cluster.
class Footprint {
public:
  struct Span {
    const Storage *storage;
    uint64_t first, end;
    Touch touch;
  };

  void add(Span span);
  /// Whether it has grown so large that it should be merged now.
  bool isFull() const;

  std::vector<Span> spans;

private:
  void compact();

  size_t sizeAtNextCompaction = 1 << 12;
};

/// That of all clusters which have had their turn, with some bits for each
/// byte.
class MergedFootprints {
public:
  /// Whether the two have touched the same bytes, and one has written them.
  /// Strong accesses take turns, so two of those are no conflict.
  bool conflictsWith(const Footprint &footprint);
  /// It leaves the footprint empty.
  void merge(Footprint &footprint);

private:
  static constexpr uint64_t kPageBytes = 1 << 14, kWordBits = 64;
  /// For each kind of `Touch`, a word for each 64 bytes. Empty if it has none.
  using Page = std::array<std::vector<uint64_t>, 4>;

  template <typename Visit>
  void forEachWord(const Footprint::Span &span, Visit visit);

  llvm::DenseMap<std::pair<const Storage *, uint64_t>, Page> pages;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_FOOTPRINT_H
