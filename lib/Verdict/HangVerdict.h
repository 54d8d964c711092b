//===- HangVerdict.h - The proof against hangs, as part of a verdict ------===//

#ifndef KOPT_LIB_VERDICT_HANGVERDICT_H
#define KOPT_LIB_VERDICT_HANGVERDICT_H

#include "Verdict/Verdict.h"

namespace kopt::exec {

/// Sets `hangFree`. If the proof has failed, adds a remark where the kernel's
/// author can act on it.
void addHangProof(SyncAnswer &answer, const HangProof &proof,
                  const SyncProblem &problem);

} // namespace kopt::exec

#endif // KOPT_LIB_VERDICT_HANGVERDICT_H
