//===- Cures.h - The causes and fixes of ptxas's messages -----------------===//

#ifndef KOPT_LIB_VERIFY_CURES_H
#define KOPT_LIB_VERIFY_CURES_H

#include "Verify/Evidence.h"

namespace kopt {

/// Whether ptxas ran with optimisation off, as it does for debugging.
bool isUnoptimized(const Evidence &evidence);

/// The target in `not supported on .target 'sm_90'`.
std::optional<Arch> refusedTargetOf(const PtxasMessage &message);

/// What ptxas's message means, in plain words and with its code.
std::string causeOf(const PtxasMessage &message, const Evidence &evidence);

/// The fix for a message, or "" if kopt does not know the message. It names
/// kopt's ops only if the source is MLIR, and never suggests a flag that was
/// already given.
std::string cureOf(const PtxasMessage &message, const Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_CURES_H
