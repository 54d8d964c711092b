//===- LoopHints.h - Guesses at the invariants of loops -------------------===//

#ifndef KOPT_LIB_HANGS_LOOPHINTS_H
#define KOPT_LIB_HANGS_LOOPHINTS_H

#include "Hangs/Snapshot.h"

namespace kopt::exec {

/// Suggests invariants for a paused run with these values in its registers:
/// that each branch on the way to a warp's place has gone that way, that each
/// loop around the warp has passed its last test, and that no counter is before
/// its start. It also suggests both sides of each branch in the innermost loop.
symbolic::Hints suggestInvariants(SymbolicRun &symbolic,
                                  const Description &description,
                                  llvm::ArrayRef<Term> values);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_LOOPHINTS_H
