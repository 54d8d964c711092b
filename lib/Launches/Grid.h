//===- Grid.h - Running every cluster of a real launch --------------------===//
//
// The result is always that of one order: each cluster runs until it ends or
// waits for another, and then the next one starts. Those that wait are resumed
// in between.
//
// Threads run clusters ahead of their turn, as long as those use no atomic and
// no volatile or ordered access to global memory. Each looks for races within
// itself. When its turn comes, what a cluster has touched is compared with all
// that came before it. If the two conflict, one thread runs the launch again,
// with one history for all clusters, to tell whether they race.
//
// A check with a budget does that from the start, and begins at the corners.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_LAUNCHES_GRID_H
#define KOPT_LIB_LAUNCHES_GRID_H

#include "Checks/Observations.h"
#include "Launches/SyncProblem.h"

namespace kopt::exec {

/// For a check, which need not visit every cluster.
struct GridBudget {
  uint64_t work = 0, clusters = UINT64_MAX;
  bool skipsProducts = false;
};

struct GridProblem {
  /// It has values.
  const KernelModel &model;
  /// It states the block, the cluster and the grid.
  const SyncProblem &problem;
  GlobalMemory &memory;
  /// 0 for one on each core.
  unsigned threads = 0;
  /// For one cluster.
  uint64_t mostWork = 0;
  /// How many clusters can wait at once before no other starts.
  uint64_t mostResident = 1;
  /// Whether the launch ends with the cluster that has this fault.
  std::function<bool(const Fault &)> isFatal = {};
  /// Called by one thread at a time, with the blocks that have ended.
  std::function<void(uint64_t done, uint64_t total)> onProgress = {};
  /// Null for a run.
  std::optional<GridBudget> budget = {};
  /// Those that `mostResident` rests on.
  unsigned multiprocessors = 0;
};

/// Why a cluster has not run to its end.
struct Ending {
  Outcome::End end;
  /// Null where the kernel has no better place than its own.
  const Event *event = nullptr;
  /// The thread, the warp or the block, and what it has come to.
  std::string who = {}, what = {};
  /// The unknown inputs that have a part in it, and the branch, if it is one.
  Taint taint = 0;
  SourceLocation branch = {};
  /// If it waits while no more fit the GPU, how many blocks that is.
  uint64_t residentBlocks = 0;
};

struct GridResult {
  /// Those of all clusters, with the first fault of each kind.
  Observations seen;
  /// For each fault, the first block of its cluster.
  std::vector<std::string> places;
  std::optional<Ending> ending;
  /// What the kernel has printed.
  std::string output;
  bool hasFailed = false;
  /// How many have run to their end, and how many had started at the last new
  /// fault.
  uint64_t endedClusters = 0, clustersUntilLastFault = 0;
  /// For a check: whether it has visited all corners.
  bool hasSeenCorners = true;
  /// Whether a cluster has waited for one that started later.
  bool needsResidency = false;

  /// The unknown inputs that have kept it from a verdict.
  Taint taintOfDoubt() const {
    return (ending ? ending->taint : 0) | (seen.doubt ? seen.doubt->taint : 0);
  }
};

/// Afterwards, the memory can be restored.
GridResult runGrid(const GridProblem &grid);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_GRID_H
