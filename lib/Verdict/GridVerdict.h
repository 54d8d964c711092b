//===- GridVerdict.h - From a real launch to its verdict ------------------===//

#ifndef KOPT_LIB_VERDICT_GRIDVERDICT_H
#define KOPT_LIB_VERDICT_GRIDVERDICT_H

#include "Launches/Grid.h"
#include "Verdict/Verdict.h"

namespace kopt::exec {

/// A fault is an error, except that a copy which can overtake loads is only a
/// warning in PTX, because libraries ship such code.
Severity severityOf(const Fault &fault, const SyncProblem &problem);

/// Turns the result of a real launch into a verdict. It runs nothing.
SyncAnswer reachVerdict(const GridProblem &grid, GridResult result);

} // namespace kopt::exec

#endif // KOPT_LIB_VERDICT_GRIDVERDICT_H
