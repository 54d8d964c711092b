//===- Causes.h - Explaining ptxas's messages at the op they concern ------===//

#ifndef KOPT_LIB_VERIFY_CAUSES_H
#define KOPT_LIB_VERIFY_CAUSES_H

#include "Proofs/Registers/RegisterPool.h"
#include "Verify/Evidence.h"

namespace kopt {

/// Makes the error for a kernel from which ptxas has removed setmaxnreg.
/// ptxas's note on that names no kernel. So this finds the note that fits the
/// kernel, or infers the cause if there is no log.
Finding explainRemoval(const PtxFunction &kernel,
                       llvm::ArrayRef<RegisterRequest> missing,
                       const Evidence &evidence);

/// The log's messages as findings, one for each cause. Without `withRemovals`,
/// the notes on removed setmaxnreg are left out, as each kernel's own finding
/// covers them.
std::vector<Finding> explainMessages(const Evidence &evidence,
                                     bool withRemovals);

inline bool isAbout(const PtxasMessage &message, Rule rule) {
  return message.known && message.known->rule == rule;
}

} // namespace kopt

#endif // KOPT_LIB_VERIFY_CAUSES_H
