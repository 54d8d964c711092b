//===- VerifySync.h - The synchronisation check, as part of a report ------===//

#ifndef KOPT_LIB_VERIFY_VERIFYSYNC_H
#define KOPT_LIB_VERIFY_VERIFYSYNC_H

#include "Verify/Verify.h"

namespace kopt {

/// Fills in the kernel's `sync` and `bankConflicts`, from what the report
/// already says of its launch. With `entryCount`, an alloc of registers can
/// wait.
SyncAnswer verifySync(KernelReport &report, const KernelModel &model,
                      const PtxFunction &kernel, const Evidence &evidence,
                      std::optional<unsigned> entryCount);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFYSYNC_H
