//===- VerifyKernel.h - Resource usage and findings of one kernel ---------===//

#ifndef KOPT_LIB_VERIFY_VERIFYKERNEL_H
#define KOPT_LIB_VERIFY_VERIFYKERNEL_H

#include "Verify/Verify.h"

namespace kopt {

/// One kernel's part of the evidence. The log may be null.
struct KernelEvidence {
  const CubinKernel &code;
  const SassSummary &sass;
  Arch arch;
  const KernelLog *log;
};

/// `lines` is read from the cubin when a kernel first needs it.
KernelReport verifyKernel(const Evidence &evidence,
                          const KernelEvidence &kernel,
                          std::optional<LineTable> &lines,
                          std::vector<Finding> &findings);

/// Fills in the parts of the report that follow from the PTX alone.
void readPtxFacts(KernelReport &report, const PtxFunction &kernel,
                  const Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFYKERNEL_H
