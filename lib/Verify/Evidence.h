//===- Evidence.h - What the checks know about one module -----------------===//

#ifndef KOPT_LIB_VERIFY_EVIDENCE_H
#define KOPT_LIB_VERIFY_EVIDENCE_H

#include "Binary/Cubin.h"
#include "Binary/PtxasLog.h"
#include "Binary/Sass.h"
#include "Model/KernelPlan.h"
#include "Ptx/Ptx.h"
#include "Verify/GivenLaunch.h"

namespace kopt {

struct EarlyProofs;

/// Splits that were tried, by the names of their kernels.
using SplitTrials = llvm::StringMap<std::vector<SplitTrial>>;

/// For each setmaxnreg that is too low, the least count that ptxas accepts.
using LeastCounts = llvm::DenseMap<const PtxInstruction *, unsigned>;

/// What kopt has learnt by running ptxas with other register counts.
struct PtxasTrials {
  /// The search for a kernel's `auto` counts.
  SplitTrials autoSplits = {};
  /// For a kernel that spills, its own split and then the others that were
  /// tried, with a count for each warpgroup.
  SplitTrials otherSplits = {};
  LeastCounts leastCounts{0};
};

/// What is known about one assembled module. The checks only read it. Any
/// pointer may be null.
struct Evidence {
  std::string file;
  const Cubin *cubin = nullptr;
  const PtxModule *ptx = nullptr;
  const PtxasRun *log = nullptr;
  llvm::ArrayRef<std::string> ptxasArguments;
  /// Empty unless the PTX was compiled from MLIR.
  KernelPlans plans;
  /// The launch options for all kernels, and those for kernels that are named.
  GivenLaunch launch;
  llvm::ArrayRef<KernelLaunch> kernelLaunches;
  bool drawsTimeline = false;
  /// The target, where a fatbin or the PTX names it more exactly than the
  /// cubin.
  std::optional<Arch> arch;
  /// Patterns for the kernels to report. If empty, all are reported.
  llvm::ArrayRef<std::string> kernels;
  /// Gives nvdisasm's listing of a cubin that kopt cannot decode itself.
  std::function<llvm::Expected<std::string>(llvm::StringRef cubin)> disassemble;
  PtxasTrials trials = {};
  /// There is PTX, but it was not read, as it has no setmaxnreg and no tcgen05.
  bool hasPlainPtx = false;
  /// Proofs from this same evidence, made before the cubin and the log existed.
  const EarlyProofs *early = nullptr;

  /// These four are as in `Options`.
  bool inventsLaunches = true;
  llvm::ArrayRef<HostArray> hostArrays = {};
  unsigned maxSteps = 0, multiprocessors = 0;

  GivenLaunch launchOf(llvm::StringRef kernel) const {
    return launchForKernel(kernel, launch, kernelLaunches);
  }
};

/// Whether the kernel is one of those to report.
bool isSelected(llvm::StringRef name, const Evidence &evidence);

/// One kernel's part of the evidence. The log may be null.
struct KernelEvidence {
  const CubinKernel &code;
  const SassSummary &sass;
  Arch arch;
  const KernelLog *log;
};

/// The kernel's bounds, with those that flags add.
LaunchBounds boundsOf(const PtxFunction &kernel, const Evidence &evidence);

/// Starts a kernel's report with its plan and its search for `auto` counts.
KernelReport startReport(llvm::StringRef kernel, const Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_EVIDENCE_H
