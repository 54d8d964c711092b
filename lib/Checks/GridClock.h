//===- GridClock.h - A vector clock for all the warps of a grid -----------===//
//
// With a lock or a ticket, each cluster knows of all before it. To copy that
// would take time in the square of the grid, so a clock is a binary tree that
// is never changed, with a node for each cluster. A join shares what it can.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_CHECKS_GRIDCLOCK_H
#define KOPT_LIB_CHECKS_GRIDCLOCK_H

#include "Device/Order.h"

namespace kopt::exec {

class GridClock {
public:
  GridClock() = default;
  /// It knows of one cluster, with a time for each warp.
  GridClock(uint64_t cluster, llvm::ArrayRef<uint32_t> times);
  /// It knows only that the grid before this one has ended.
  static GridClock afterPreviousGrid();

  void join(const GridClock &other) { root = join(root, other.root); }
  bool covers(uint64_t cluster, Stamp stamp) const;
  bool coversPreviousGrid() const { return root && root->times; }

  explicit operator bool() const { return bool(root); }
  /// It may be false for two that know the same.
  bool operator==(const GridClock &other) const { return root == other.root; }

private:
  struct Node;
  using Tree = std::shared_ptr<const Node>;
  struct Node {
    std::array<Tree, 2> children;
    std::shared_ptr<const Clock> times;
  };

  static Tree join(const Tree &one, const Tree &other);

  Tree root;
};

} // namespace kopt::exec

#endif // KOPT_LIB_CHECKS_GRIDCLOCK_H
