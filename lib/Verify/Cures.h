//===- Cures.h - What to change, in the reader's own terms ------*- C++ -*-===//

#ifndef KOPT_LIB_VERIFY_CURES_H
#define KOPT_LIB_VERIFY_CURES_H

#include "Verify/Verify.h"

namespace kopt {

/// Whether ptxas ran with optimisation off, as it does for debugging.
bool isUnoptimized(const Evidence &evidence);

/// The target in `not supported on .target 'sm_90'`.
std::optional<Arch> refusedTargetOf(const PtxasMessage &message);

/// What ptxas's message means, in plain words and with its code.
std::string causeOf(const PtxasMessage &message, const Evidence &evidence);

/// Only who wrote MLIR is sent to kopt's ops, and nobody to a flag that was
/// given. Empty for a message that kopt does not know.
std::string cureOf(const PtxasMessage &message, const Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_CURES_H
