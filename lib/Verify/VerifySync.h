//===- VerifySync.h - The synchronisation check, as part of a report ------===//

#ifndef KOPT_LIB_VERIFY_VERIFYSYNC_H
#define KOPT_LIB_VERIFY_VERIFYSYNC_H

#include "Verify/Verify.h"

namespace kopt {

/// Runs the check on what the report says of the launch. With `entryCount`, an
/// alloc of registers can wait.
SyncAnswer verifySync(const KernelReport &report, const KernelModel &model,
                      const PtxFunction &kernel, const Evidence &evidence,
                      std::optional<unsigned> entryCount);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFYSYNC_H
