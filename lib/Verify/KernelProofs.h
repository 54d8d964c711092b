//===- KernelProofs.h - All that is proven of one kernel in PTX -----------===//

#ifndef KOPT_LIB_VERIFY_KERNELPROOFS_H
#define KOPT_LIB_VERIFY_KERNELPROOFS_H

#include "Proofs/Registers/RegisterPool.h"
#include "Proofs/Tmem/Allocations.h"
#include "Verdict/Verdict.h"
#include "Verify/Evidence.h"

namespace kopt {

/// What the proofs take from the machine code.
struct ProofPremises {
  Arch arch;
  std::optional<uint64_t> staticSmemBytes;
  std::optional<Dim3> cluster;
  /// The register count at entry. Null where no setmaxnreg is known to run.
  std::optional<unsigned> entryCount;

  bool operator==(const ProofPremises &other) const {
    return arch.name() == other.arch.name() &&
           std::tie(staticSmemBytes, cluster, entryCount) ==
               std::tie(other.staticSmemBytes, other.cluster, other.entryCount);
  }
};

struct KernelProofs {
  ProofPremises premises;
  exec::SyncAnswer sync;
  TmemAnswer tmem;
  /// Null if the kernel has no setmaxnreg.
  std::optional<PoolAnswer> pool;
};

/// Proofs that were made with guessed premises, by the kernels' names.
struct EarlyProofs : llvm::StringMap<KernelProofs> {};

/// Runs the register-pool proof on a PTX kernel, and names it in the findings.
/// It may peel the model's loops.
PoolAnswer checkPtxPool(KernelModel &model, const PtxFunction &kernel,
                        const Evidence &evidence,
                        std::optional<unsigned> entryCount = {});

/// Proves each kernel while ptxas is still at work on it.
EarlyProofs proveEarly(const Evidence &evidence);

/// Takes the launch from `report`, and stores the verdicts there. An early
/// proof is reused if its premises were guessed right.
KernelProofs proveKernel(KernelReport &report, const PtxFunction &kernel,
                         const Evidence &evidence,
                         std::optional<unsigned> entryCount);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_KERNELPROOFS_H
