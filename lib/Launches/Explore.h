//===- Explore.h - All the launches that are tried on a kernel ------------===//
//
// kopt invents (makes up) whatever the caller does not give of a launch: first
// the block, then the cluster, and then the values. For each shape of block and
// cluster, a search finds a launch that exercises the barriers (Search.h), and
// that launch is run with all its accesses (FollowAccesses.h). The shape that
// fits the kernel best is then tried with edge values (Probes.h).
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_LAUNCHES_EXPLORE_H
#define KOPT_LIB_LAUNCHES_EXPLORE_H

#include "Launches/Runner.h"

namespace kopt::exec {

/// Whether the kernel has nothing that a launch could get wrong: no barrier, no
/// shared memory, and no warp-wide instruction in a branch at which a warp can
/// diverge.
bool needsNoLaunch(const KernelModel &model, const SyncProblem &problem);

/// Fills the runner's trials.
void exploreLaunches(Runner &runner);

/// The block and the cluster that the kernel or the caller states. Null if
/// either has to be invented.
std::optional<ClusterShape> statedShapeOf(const KernelModel &model,
                                          const SyncProblem &problem);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_EXPLORE_H
