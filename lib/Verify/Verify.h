//===- Verify.h - From PTX, a log and a cubin to findings -----------------===//
//
// `compile` and `check` share this verifier. A claim about machine code comes
// from the cubin; the PTX says what was asked for, and the log says why it was
// refused. With less evidence, more is left unknown.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_VERIFY_VERIFY_H
#define KOPT_LIB_VERIFY_VERIFY_H

#include "Binary/Cubin.h"
#include "Binary/PtxasLog.h"
#include "Binary/Sass.h"
#include "Proofs/Registers/RegisterPool.h"
#include "Ptx/Ptx.h"
#include "Verify/GivenLaunch.h"

namespace kopt {

struct EarlyProofs;

/// What is known about one assembled module. Any pointer may be null.
struct Evidence {
  std::string file;
  const Cubin *cubin = nullptr;
  const PtxModule *ptx = nullptr;
  const PtxasRun *log = nullptr;
  llvm::ArrayRef<std::string> ptxasArguments;
  /// What MLIR says of the kernels and PTX cannot, such as their buffers and
  /// their exact blocks. No verdict is taken from it.
  llvm::StringMap<KernelReport> planned;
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
  /// For each setmaxnreg that is too low, the least count that ptxas accepts.
  llvm::DenseMap<const PtxInstruction *, unsigned> leastCounts{0};
  /// For a kernel that spills, its own split and then the others that were
  /// tried, with a count for each warpgroup.
  llvm::StringMap<std::vector<SplitTrial>> otherSplits = {};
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

/// Needs `cubin`.
Report verifyCubin(const Evidence &evidence);
/// For PTX that nothing has assembled. Needs `ptx`.
Report verifyPtx(const Evidence &evidence);
/// For PTX that ptxas rejected. Needs `ptx` and `log`.
Report explainRejection(const Evidence &evidence);
/// For a build log, with nothing else. Needs `log`.
Report verifyLog(const Evidence &evidence);

/// The kernel's bounds, with those that flags add.
LaunchBounds boundsOf(const PtxFunction &kernel, const Evidence &evidence);

/// Runs the register-pool proof on a PTX kernel, and names it in the findings.
/// It may peel the model's loops.
PoolAnswer checkPtxPool(KernelModel &model, const PtxFunction &kernel,
                        const Evidence &evidence,
                        std::optional<unsigned> entryCount = {});

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFY_H
