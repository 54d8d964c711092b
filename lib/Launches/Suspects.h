//===- Suspects.h - The proof against hangs, and the launches that it suspects
//===//

#ifndef KOPT_LIB_LAUNCHES_SUSPECTS_H
#define KOPT_LIB_LAUNCHES_SUSPECTS_H

#include "Launches/Runner.h"

namespace kopt::exec {

/// Tries to prove that no launch with the shape of `base` hangs. Where the
/// proof gets stuck, it runs a launch that gets there, and that is otherwise
/// like `base`.
HangProof proveOrRefute(Runner &runner, const Trial &base, bool wantsAllChecks);

/// The proof alone, for a block and a cluster that are known.
HangProof proveForShape(Runner &runner, const ClusterShape &shape);

/// For a kernel whose waits no launch can change.
HangProof proveLoopsEnd(Runner &runner);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_SUSPECTS_H
