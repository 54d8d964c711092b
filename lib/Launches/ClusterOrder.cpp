//===- ClusterOrder.cpp - Which clusters of a grid a check visits first ---===//

#include "Launches/ClusterOrder.h"

#include <numeric>

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

ClusterOrder::ClusterOrder(Dim3 clusters)
    : count(volume(clusters)), leap(uint64_t(double(count) / numbers::phi)) {
  while (std::gcd(leap, count) != 1)
    ++leap;
  auto add = [&](Dim3 point) {
    first.insert((uint64_t(point[2]) * clusters[1] + point[1]) * clusters[0] +
                 point[0]);
  };
  SmallVector<Dim3, 8> points = cornersOf(clusters);
  for_each(points, add);
  corners = first.size();
  for (Dim3 corner : points) {
    for (unsigned dimension = 0; dimension < 3; ++dimension) {
      Dim3 neighbour = corner;
      neighbour[dimension] = corner[dimension]
                                 ? corner[dimension] - 1
                                 : std::min(clusters[dimension] - 1, 1u);
      add(neighbour);
    }
  }
}

uint64_t ClusterOrder::operator[](uint64_t turn) {
  assert(turn < count && "each cluster has one turn");
  while (first.size() + rest.size() <= turn) {
    next = (next + leap) % count;
    if (!first.contains(next))
      rest.push_back(next);
  }
  return turn < first.size() ? first[turn] : rest[turn - first.size()];
}
