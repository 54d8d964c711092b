//===- TmemShadow.h - Who last touched tensor memory ----------------------===//
//
// An access is a rectangle, and a kernel has few different ones. So each block
// keeps a list, from which an access drops those that it stands for.
//
// Two accesses are ordered if a wait for the first lies before the second. Two
// ops of the tensor cores need only be issued in order, unless one MMA reads
// another's sums, and so do one warp's own loads and stores.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_TMEMSHADOW_H
#define KOPT_LIB_PROOFS_SYNC_TMEMSHADOW_H

#include "Proofs/Sync/Journal.h"

namespace kopt::interpreter {

/// Some columns of some lanes of one block.
struct TmemCells {
  unsigned block = 0;
  /// One bit for each 16 lanes.
  uint8_t lanes = UINT8_MAX;
  unsigned first = 0, end = 0;

  bool overlaps(const TmemCells &other) const {
    return lanes & other.lanes && first < other.end && other.first < end;
  }
  bool covers(const TmemCells &other) const {
    return !(other.lanes & ~lanes) && first <= other.first && other.end <= end;
  }
};

struct TmemAccess {
  Actor actor;
  TmemCells cells;
  bool writes = false;
  /// 0 for a dealloc.
  Completion ending = 0;
  Taint taint = 0;
  /// It stands behind a branch that could go either way.
  bool isMaybe = false;
  Stamp issue = {};
};

class TmemShadow {
public:
  explicit TmemShadow(Journal &journal)
      : journal(journal), order(journal.order),
        accesses(journal.setting.blocks()) {}

  void touch(TmemAccess access);
  /// For example `columns 0 to 63 of 'sums' in block 1`.
  std::string nameOf(TmemCells cells) const;

private:
  bool isOrdered(const TmemAccess &earlier, const TmemAccess &later) const;
  void reportRace(const TmemAccess &earlier, const TmemAccess &later);

  Journal &journal;
  Order &order;
  /// For each block, those that a later one could race with.
  std::vector<std::vector<TmemAccess>> accesses;
};

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_TMEMSHADOW_H
