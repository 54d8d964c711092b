//===- ClusterOrder.h - Which clusters of a grid a check visits first -----===//

#ifndef KOPT_LIB_LAUNCHES_CLUSTERORDER_H
#define KOPT_LIB_LAUNCHES_CLUSTERORDER_H

#include "Device/Cluster.h"

#include "llvm/ADT/SetVector.h"

namespace kopt::exec {

/// The corners have the ragged edges and the largest indices, and their
/// neighbours show races with them. The rest follow in leaps across the grid,
/// so that any number of them is spread evenly.
class ClusterOrder {
public:
  explicit ClusterOrder(Dim3 clusters);

  /// The cluster of that turn, as `pointOf` counts them.
  uint64_t operator[](uint64_t turn);

  size_t corners = 0;

private:
  uint64_t count, leap, next = 0;
  llvm::SetVector<uint64_t> first;
  std::vector<uint64_t> rest;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_CLUSTERORDER_H
