//===- RunKernel.h - A real launch, as part of a report -------------------===//

#ifndef KOPT_LIB_VERIFY_RUNKERNEL_H
#define KOPT_LIB_VERIFY_RUNKERNEL_H

#include "Verify/WholeLaunch.h"

namespace kopt {

class KernelRun {
public:
  /// Reads the launch, and makes its arrays. `report` must have the resource
  /// usage of the kernel's machine code, and later gets the results of the
  /// launch.
  llvm::Error prepare(KernelReport &report, const PtxFunction &kernel,
                      const Evidence &evidence, const Options &options);

  /// An array that `--print` or `--save` names.
  struct NamedArray {
    const exec::GivenArray &layout;
    const uint8_t *data;
  };
  llvm::Expected<NamedArray> find(llvm::StringRef option,
                                  llvm::StringRef which) const;

  /// Puts the verdict into the kernel's report, and the findings and the output
  /// into `into`.
  void execute(Report &into);
  /// Makes every array as it was before the run.
  void undo() { arguments.memory.restore(); }

private:
  llvm::Error requireArguments() const;

  KernelReport *report = nullptr;
  const PtxFunction *kernel = nullptr;
  const Options *options = nullptr;
  WholeLaunch launch;
  exec::RealArguments arguments{exec::ArgumentUse::Run};
};

} // namespace kopt

#endif // KOPT_LIB_VERIFY_RUNKERNEL_H
