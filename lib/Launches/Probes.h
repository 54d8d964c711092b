//===- Probes.h - Launches around one that works --------------------------===//

#ifndef KOPT_LIB_LAUNCHES_PROBES_H
#define KOPT_LIB_LAUNCHES_PROBES_H

#include "Launches/Search.h"

namespace kopt::exec {

/// Changes one input of the best launch at a time to each of its edge values.
/// `followed` is that launch with all its accesses.
void probeEdges(Runner &runner, const SearchResult &search,
                const Trial &followed);

/// Runs the other clusters of a grid that the caller gave, the corners first.
void visitGrid(Runner &runner, const SearchResult &search,
               const Trial &followed);

/// Where one input decides whether a launch has a fault, tries enough values of
/// that input to show the pattern.
void findBoundaries(Runner &runner, const Ties &ties);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_PROBES_H
