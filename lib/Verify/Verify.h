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
#include "Ptx/Ptx.h"

namespace kopt {

/// What is known about one assembled module. Any pointer may be null.
struct Evidence {
  std::string file;
  const Cubin *cubin = nullptr;
  const PtxModule *ptx = nullptr;
  const PtxasRun *log = nullptr;
  llvm::ArrayRef<std::string> ptxasArguments;
  /// What earlier passes found out about the kernels.
  const Report *planned = nullptr;
  /// For kernels whose PTX does not give their exact block.
  std::optional<Dim3> block;
  /// The target, where a fatbin or the PTX names it more exactly than the
  /// cubin.
  std::optional<Arch> arch;
  /// Which kernels to report. Null means all.
  llvm::function_ref<bool(llvm::StringRef)> selects;
  /// nvdisasm is looked for beside it.
  std::string ptxasPath;
  unsigned timeoutSeconds = 600;
};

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
PoolAnswer checkPtxPool(const PtxFunction &kernel, const Evidence &evidence,
                        std::optional<unsigned> entryCount = {});

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFY_H
