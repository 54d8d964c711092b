//===- GridClock.h - A vector clock for all the warps of a grid -----------===//
//
// With a lock or a ticket, each cluster is ordered after all earlier ones.
// Copying such clocks would take time quadratic in the size of the grid. So a
// clock is an immutable binary tree with a node for each cluster, and a join
// shares the unchanged subtrees.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_CHECKS_GRIDCLOCK_H
#define KOPT_LIB_CHECKS_GRIDCLOCK_H

#include "Device/Order.h"

namespace kopt::exec {

class GridClock {
public:
  GridClock() = default;
  /// A clock that covers one cluster, with a time for each warp.
  GridClock(uint64_t cluster, llvm::ArrayRef<uint32_t> times);
  /// A clock that covers only the end of the previous grid.
  static GridClock afterPreviousGrid();

  void join(const GridClock &other) { root = join(root, other.root); }
  bool covers(uint64_t cluster, Stamp stamp) const;
  bool coversPreviousGrid() const { return root && root->times; }

  explicit operator bool() const { return bool(root); }
  /// Compares identity, so it may be false for two equivalent clocks.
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
