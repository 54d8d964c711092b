//===- ClusterOrder.h - Which clusters of a grid a check visits first -----===//

#ifndef KOPT_LIB_LAUNCHES_CLUSTERORDER_H
#define KOPT_LIB_LAUNCHES_CLUSTERORDER_H

#include "Device/Cluster.h"

#include "llvm/ADT/SetVector.h"

namespace kopt::exec {

/// The corners of the grid come first, as they have the partial tiles and the
/// largest indices. Their neighbours follow, to show races with them. The other
/// clusters follow in long strides, so that any number of them is spread evenly
/// over the grid.
class ClusterOrder {
public:
  explicit ClusterOrder(Dim3 clusters);

  /// The linear index of the cluster that has this turn, for `pointOf`.
  uint64_t operator[](uint64_t turn);

  size_t corners = 0;

private:
  uint64_t count, leap, next = 0;
  llvm::SetVector<uint64_t> first;
  std::vector<uint64_t> rest;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_CLUSTERORDER_H
