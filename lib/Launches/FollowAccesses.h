//===- FollowAccesses.h - Running a launch with all its accesses ----------===//

#ifndef KOPT_LIB_LAUNCHES_FOLLOWACCESSES_H
#define KOPT_LIB_LAUNCHES_FOLLOWACCESSES_H

#include "Launches/Runner.h"

namespace kopt::exec {

/// Runs the launch of `ofBarriers` again with all accesses. An input that no
/// barrier depends on is first left unknown, and gets a value only if a check
/// needs one.
Trial &followAccesses(Runner &runner, const Trial &ofBarriers, Origin origin,
                      std::optional<uint64_t> mostWork = {});

/// For each fault whose operands depend on invented values, tries other round
/// values, since the first may be one that no host would pass.
void tryAlternatives(Runner &runner, const Trial &trial, Taint ofBarriers);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_FOLLOWACCESSES_H
