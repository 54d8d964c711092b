//===- GridClock.cpp - A vector clock for all the warps of a grid ---------===//

#include "Checks/GridClock.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// Nodes are numbered as in a binary heap. The root is 1, and represents the
/// previous grid.
static uint64_t positionOf(uint64_t cluster) { return cluster + 2; }

GridClock::GridClock(uint64_t cluster, ArrayRef<uint32_t> times) {
  root = std::make_shared<Node>(Node{{}, std::make_shared<Clock>(times.vec())});
  for (uint64_t position = positionOf(cluster); position > 1; position /= 2) {
    Node parent;
    parent.children[position % 2] = std::move(root);
    root = std::make_shared<Node>(std::move(parent));
  }
}

GridClock GridClock::afterPreviousGrid() {
  GridClock clock;
  clock.root = std::make_shared<Node>(Node{{}, std::make_shared<Clock>()});
  return clock;
}

bool GridClock::covers(uint64_t cluster, Stamp stamp) const {
  const Node *node = root.get();
  uint64_t position = positionOf(cluster);
  for (unsigned bit = Log2_64(position); node && bit--;)
    node = node->children[position >> bit & 1].get();
  return node && node->times && Order::precedes(stamp, *node->times);
}

static std::shared_ptr<const Clock>
joinTimes(const std::shared_ptr<const Clock> &one,
          const std::shared_ptr<const Clock> &other) {
  if (!one || !other || one == other)
    return one ? one : other;
  Clock both(*one);
  for (auto [own, theirs] : zip_equal(both, *other))
    own = std::max(own, theirs);
  return both == *other ? other
         : both == *one ? one
                        : std::make_shared<Clock>(std::move(both));
}

GridClock::Tree GridClock::join(const Tree &one, const Tree &other) {
  if (!one || !other || one == other)
    return one ? one : other;
  Node both{{join(one->children[0], other->children[0]),
             join(one->children[1], other->children[1])},
            joinTimes(one->times, other->times)};
  for (const Tree *tree : {&other, &one})
    if (both.children == (*tree)->children && both.times == (*tree)->times)
      return *tree;
  return std::make_shared<Node>(std::move(both));
}
