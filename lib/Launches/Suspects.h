//===- Suspects.h - The proof against hangs, and its suspect launches -----===//

#ifndef KOPT_LIB_LAUNCHES_SUSPECTS_H
#define KOPT_LIB_LAUNCHES_SUSPECTS_H

#include "Launches/Runner.h"

namespace kopt::exec {

/// Tries to prove that no launch with the shape of `base` hangs. Where the
/// proof gets stuck, runs a *suspect*: a launch that may reach the stuck state,
/// and is otherwise like `base`.
HangProof proveOrRefute(Runner &runner, const Trial &base, bool wantsAllChecks);

/// Tries the proof for a known block and cluster, and runs no suspects.
HangProof proveForShape(Runner &runner, const ClusterShape &shape);

/// Proves only that all loops end, for a kernel whose waits do not depend on
/// the launch.
HangProof proveLoopsEnd(Runner &runner);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_SUSPECTS_H
