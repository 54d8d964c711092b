//===- Grid.h - Running every cluster of a real launch --------------------===//
//
// The result is always that of one order: each cluster runs until it ends or
// waits for another, and then the next one starts. Those that wait are resumed
// in between.
//
// The clusters' places in that order are their *turns*. Host threads run
// clusters ahead of their turn, as long as those use no atomic and no volatile
// or ordered access to global memory. Each cluster looks for races within
// itself. When its turn comes, the memory that it has touched is compared with
// that of all earlier clusters. If the two conflict, one thread runs the launch
// again, with one history for all clusters, to find out whether they race.
//
// A check, which has a budget, uses one thread from the start, and begins at
// the corners of the grid.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_LAUNCHES_GRID_H
#define KOPT_LIB_LAUNCHES_GRID_H

#include "Checks/Observations.h"
#include "Launches/SyncProblem.h"

namespace kopt::exec {

/// The limits of a check, which need not visit every cluster.
struct GridBudget {
  uint64_t work = 0, clusters = UINT64_MAX;
  bool skipsProducts = false;
};

struct GridProblem {
  /// The model must be built with values.
  const KernelModel &model;
  /// The problem must state the block, the cluster and the grid.
  const SyncProblem &problem;
  GlobalMemory &memory;
  /// The number of host threads, or 0 for one on each core.
  unsigned threads = 0;
  /// The most work for one cluster.
  uint64_t mostWork = 0;
  /// The number of clusters that can wait at once before no other starts.
  uint64_t mostResident = 1;
  /// Whether the launch ends with the cluster that has this fault.
  std::function<bool(const Fault &)> isFatal = {};
  /// Called by one thread at a time, with the blocks that have ended.
  std::function<void(uint64_t done, uint64_t total)> onProgress = {};
  /// Null for `kopt run`, which executes every cluster.
  std::optional<GridBudget> budget = {};
  /// The number of SMs that `mostResident` was computed from.
  unsigned multiprocessors = 0;
};

/// Why a cluster has not run to its end.
struct Ending {
  Outcome::End end;
  /// Where the cluster has stopped. Null if no event is to blame.
  const Event *event = nullptr;
  /// The thread, warp or block that has stopped, and the reason.
  std::string who = {}, what = {};
  /// The unknown inputs that contribute to the ending, and the location of the
  /// branch if it has stopped at one.
  Taint taint = 0;
  SourceLocation branch = {};
  /// The number of waiting blocks, if no more fit the GPU, and otherwise 0.
  uint64_t residentBlocks = 0;
};

struct GridResult {
  /// The observations of all clusters, with the first fault of each kind.
  Observations seen;
  /// For each fault, the first block of its cluster.
  std::vector<std::string> faultBlocks;
  std::optional<Ending> ending;
  /// What the kernel has printed.
  std::string output;
  bool hasFailed = false;
  /// How many clusters have run to their end, and how many had started when the
  /// last new fault was found.
  uint64_t endedClusters = 0, clustersUntilLastFault = 0;
  /// Whether a check has visited all corners of the grid.
  bool hasSeenCorners = true;
  /// Whether a cluster has waited for one that started later.
  bool needsResidency = false;

  /// The unknown inputs that have prevented a verdict.
  Taint unprovenTaint() const {
    return (ending ? ending->taint : 0) |
           (seen.unproven ? seen.unproven->taint : 0);
  }
};

/// Runs the launch. Afterwards, `grid.memory` can be restored.
GridResult runGrid(const GridProblem &grid);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_GRID_H
