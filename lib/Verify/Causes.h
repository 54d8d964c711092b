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

/// The log's messages as findings, one for each cause. Those on drops are left
/// out where a kernel's own finding has answered them.
std::vector<Finding> explainMessages(const Evidence &evidence, bool withDrops);

inline bool isAbout(const PtxasMessage &message, Rule rule) {
  return message.known && message.known->rule == rule;
}

} // namespace kopt

#endif // KOPT_LIB_VERIFY_CAUSES_H
