//===- GridVerdict.h - From a real launch to its verdict ------------------===//

#ifndef KOPT_LIB_VERDICT_GRIDVERDICT_H
#define KOPT_LIB_VERDICT_GRIDVERDICT_H

#include "Launches/Grid.h"
#include "Verdict/Verdict.h"

namespace kopt::exec {

/// A hazard that libraries ship is only a warning in PTX.
Severity severityOf(const Fault &fault, const SyncProblem &problem);

/// A pure function: it runs nothing.
SyncAnswer reachVerdict(const GridProblem &grid, GridResult result);

} // namespace kopt::exec

#endif // KOPT_LIB_VERDICT_GRIDVERDICT_H
