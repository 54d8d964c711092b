//===- Explore.h - All the launches that are tried on a kernel ------------===//
//
// What the caller does not give is invented, from the outside in: the block,
// the cluster, and then the values. For each shape, a search finds a launch
// that exercises the protocol (Search.h), and that launch is run with all its
// accesses (FollowAccesses.h). The shape that fits the kernel best is then
// probed at the values where faults hide (Probes.h).
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_LAUNCHES_EXPLORE_H
#define KOPT_LIB_LAUNCHES_EXPLORE_H

#include "Launches/Runner.h"

namespace kopt::exec {

/// Whether the kernel has nothing that a launch could get wrong: no barrier, no
/// shared memory, and no warp-wide instruction in a branch that can part a
/// warp.
bool needsNoLaunch(const KernelModel &model, const SyncProblem &problem);

/// Fills the runner's trials.
void exploreLaunches(Runner &runner);

/// Null if the block or the cluster has to be invented.
std::optional<ClusterShape> statedShapeOf(const KernelModel &model,
                                          const SyncProblem &problem);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_EXPLORE_H
