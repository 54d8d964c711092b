//===- VerifySync.h - The synchronisation check, as part of a report ------===//

#ifndef KOPT_LIB_VERIFY_VERIFYSYNC_H
#define KOPT_LIB_VERIFY_VERIFYSYNC_H

#include "Verdict/Verdict.h"
#include "Verify/Verify.h"

namespace kopt {

/// What the report and the options say of the kernel's launch. It refers to
/// both.
llvm::Expected<exec::SyncProblem> describeProblem(const KernelReport &report,
                                                  const PtxFunction &kernel,
                                                  const Evidence &evidence);

/// Runs the check on what the report says of the launch. With `entryCount`, an
/// alloc of registers can wait.
exec::SyncAnswer verifySync(const KernelReport &report,
                            const KernelModel &model, const PtxFunction &kernel,
                            const Evidence &evidence,
                            std::optional<unsigned> entryCount);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFYSYNC_H
