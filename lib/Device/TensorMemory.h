//===- TensorMemory.h - The columns of a block's tensor memory ------------===//

#ifndef KOPT_LIB_DEVICE_TENSORMEMORY_H
#define KOPT_LIB_DEVICE_TENSORMEMORY_H

#include "Device/Bytes.h"
#include "Device/Cluster.h"
#include "Hardware/TensorMemory.h"

namespace kopt::exec {

/// Some columns of some lanes of one block.
struct TmemCells {
  /// Each bit of `lanes` represents this many lanes of tensor memory.
  static constexpr unsigned kLanesPerBit = 16;

  unsigned block = 0;
  uint8_t lanes = UINT8_MAX;
  unsigned first = 0, end = 0;

  bool overlaps(const TmemCells &other) const {
    return lanes & other.lanes && first < other.end && other.first < end;
  }
  bool covers(const TmemCells &other) const {
    return !(other.lanes & ~lanes) && first <= other.first && other.end <= end;
  }
};

/// An alloc, or a dealloc.
struct TmemRequest {
  Actor actor;
  unsigned count = 0;
  /// The first column. For an alloc, it is set once the request is granted.
  unsigned first = 0;

  bool allocates() const { return actor.event->is<event::TmemAlloc>(); }
};

class TensorMemory {
public:
  enum class Refusal {
    BadCount,
    Relinquished,
    Full,
    Grows,
    NotAllocated,
    NoPeer,
    PeerDiffers
  };

  std::optional<Refusal> refuses(const TmemRequest &request) const;
  void grant(TmemRequest request);
  bool holds(const TmemCells &cells) const;
  /// Null if no allocation starts at the column.
  const TmemRequest *allocationAt(unsigned column) const;
  unsigned heldColumns() const;
  void describe(StateWords &words) const;
  /// In a run with values: the cells of a column, by lane.
  uint32_t *cellsOf(unsigned column) {
    cells.resize(size_t(kTmemColumns) * kTmemLanes);
    return &cells[size_t(column % kTmemColumns) * kTmemLanes];
  }
  /// The same cells, from this lane on.
  Bytes bytesOf(unsigned column, unsigned lane) {
    uint32_t *cell = cellsOf(column) + lane;
    states.resize(cells.size() * sizeof(uint32_t));
    return {reinterpret_cast<uint8_t *>(cell),
            &states[(cell - cells.data()) * sizeof(uint32_t)]};
  }

  llvm::SmallVector<TmemRequest, 1> allocations;
  unsigned lastCount = UINT_MAX;
  bool mayAllocate = true;
  /// A `cta_group::2` request that waits for the other block's.
  std::optional<TmemRequest> waiting;
  /// The number of requests granted, and the first column of the last
  /// allocation.
  uint32_t grants = 0, lastColumn = 0;
  std::vector<uint32_t> cells;
  std::vector<ByteState> states;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_TENSORMEMORY_H
