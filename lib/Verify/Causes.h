//===- Causes.h - Putting ptxas's messages in plain words, at an op -------===//

#ifndef KOPT_LIB_VERIFY_CAUSES_H
#define KOPT_LIB_VERIFY_CAUSES_H

#include "Verify/Verify.h"

namespace kopt {

/// ptxas's note on a drop names no kernel. This finds the one that is this
/// kernel's, or without a log infers it, and words the error.
Finding explainDrop(const PtxFunction &kernel,
                    llvm::ArrayRef<RegisterRequest> missing,
                    const Evidence &evidence);

/// Any message of ptxas's, as a finding.
Finding explainMessage(const PtxasMessage &message, const Evidence &evidence);

inline bool isAbout(const PtxasMessage &message, Rule rule) {
  return message.known && message.known->rule == rule;
}

} // namespace kopt

#endif // KOPT_LIB_VERIFY_CAUSES_H
