//===- VerifyTmem.h - Tensor memory, as part of a report ------------------===//

#ifndef KOPT_LIB_VERIFY_VERIFYTMEM_H
#define KOPT_LIB_VERIFY_VERIFYTMEM_H

#include "Proofs/Tmem/Allocations.h"
#include "Verdict/Verdict.h"

namespace kopt {

/// Its findings replace those that the synchronisation check has made of the
/// same mistakes.
TmemAnswer verifyTmem(llvm::StringRef kernel, const KernelModel &model,
                      const LaunchBounds &bounds, exec::SyncAnswer &sync);

/// For a kernel that another block could share an SM with.
Finding describeHeldPermit(const KernelReport &report,
                           const SourceLocation &alloc);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFYTMEM_H
