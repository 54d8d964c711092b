//===- WholeLaunch.h - A launch that the caller gives in full -------------===//

#ifndef KOPT_LIB_VERIFY_WHOLELAUNCH_H
#define KOPT_LIB_VERIFY_WHOLELAUNCH_H

#include "Launches/Grid.h"
#include "Launches/RealArguments.h"
#include "Verify/Evidence.h"

namespace kopt {

/// The setup that `kopt run` and the check of a fully given launch share.
struct WholeLaunch {
  /// The problem must state its block. A missing cluster or grid gets CUDA's
  /// default.
  static llvm::Expected<WholeLaunch> make(exec::SyncProblem problem,
                                          const KernelReport &report,
                                          const PtxFunction &kernel,
                                          const Evidence &evidence);

  llvm::Error setUp(exec::RealArguments &arguments) const;
  /// `steps` is in millions.
  exec::GridProblem gridOn(exec::RealArguments &arguments,
                           unsigned steps) const;

  exec::SyncProblem problem;
  /// The model is built with values.
  std::unique_ptr<KernelModel> model = {};
  exec::BorrowedArrays borrowed = {};
  unsigned multiprocessors = 0, blocksPerSm = 0;
};

} // namespace kopt

#endif // KOPT_LIB_VERIFY_WHOLELAUNCH_H
