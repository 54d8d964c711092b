//===- VerifyTmem.h - Tensor memory, as part of a report ------------------===//

#ifndef KOPT_LIB_VERIFY_VERIFYTMEM_H
#define KOPT_LIB_VERIFY_VERIFYTMEM_H

#include "Proofs/Tmem/Allocations.h"
#include "Verdict/Verdict.h"

namespace kopt {

/// Checks the allocations of tensor memory. The findings replace those that the
/// synchronisation check has made of the same mistakes.
TmemAnswer verifyTmem(llvm::StringRef kernel, const KernelModel &model,
                      const LaunchBounds &bounds, exec::SyncAnswer &sync);

/// The finding for a kernel that never runs `tcgen05.relinquish_alloc_permit`,
/// although another block could share its SM.
Finding describeHeldPermit(const KernelReport &report,
                           const SourceLocation &alloc);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFYTMEM_H
