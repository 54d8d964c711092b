//===- VerifySync.h - The synchronisation check, as part of a report ------===//

#ifndef KOPT_LIB_VERIFY_VERIFYSYNC_H
#define KOPT_LIB_VERIFY_VERIFYSYNC_H

#include "Verdict/Verdict.h"
#include "Verify/Evidence.h"

namespace kopt {

/// Collects what the report and the options say of the kernel's launch. The
/// result refers to `report` and `evidence`.
llvm::Expected<exec::SyncProblem> describeProblem(const KernelReport &report,
                                                  const PtxFunction &kernel,
                                                  const Evidence &evidence);

/// Runs the synchronisation check on the launch that the report describes. With
/// `entryCount`, the register count at entry, a `setmaxnreg.inc` can wait.
exec::SyncAnswer verifySync(const KernelReport &report,
                            const KernelModel &model, const PtxFunction &kernel,
                            const Evidence &evidence,
                            std::optional<unsigned> entryCount);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFYSYNC_H
