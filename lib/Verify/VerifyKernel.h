//===- VerifyKernel.h - Resource usage and findings of one kernel ---------===//

#ifndef KOPT_LIB_VERIFY_VERIFYKERNEL_H
#define KOPT_LIB_VERIFY_VERIFYKERNEL_H

#include "Verify/Evidence.h"

namespace kopt {

/// `lines` is read from the cubin when a kernel first needs it.
KernelReport verifyKernel(const Evidence &evidence,
                          const KernelEvidence &kernel,
                          std::optional<LineTable> &lines,
                          std::vector<Finding> &findings);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFYKERNEL_H
