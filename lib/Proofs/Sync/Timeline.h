//===- Timeline.h - A run, cut down to what a page can show ---------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_TIMELINE_H
#define KOPT_LIB_PROOFS_SYNC_TIMELINE_H

#include "Proofs/Sync/Journal.h"

namespace kopt::interpreter {

/// One lane for each set of warps that do the same. It shows the steps that
/// lead up to the first fault, or else the first ones.
std::vector<TimelineLane> drawTimeline(const Outcome &outcome,
                                       const Setting &setting);

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_TIMELINE_H
