//===- LoopHints.h - Guesses at the invariants of loops -------------------===//

#ifndef KOPT_LIB_HANGS_LOOPHINTS_H
#define KOPT_LIB_HANGS_LOOPHINTS_H

#include "Hangs/Snapshot.h"

namespace kopt::exec {

/// For a paused run with these values in its registers. It suggests that each
/// branch on the way to a warp's place has gone that way, that each loop around
/// it has passed its last test, and that no counter is before its start. It
/// also suggests either side of each branch in the innermost loop.
symbolic::Hints suggestInvariants(SymbolicRun &symbolic,
                                  const Description &description,
                                  llvm::ArrayRef<Term> values);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_LOOPHINTS_H
