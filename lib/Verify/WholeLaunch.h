//===- WholeLaunch.h - A launch of which kopt invents nothing -------------===//

#ifndef KOPT_LIB_VERIFY_WHOLELAUNCH_H
#define KOPT_LIB_VERIFY_WHOLELAUNCH_H

#include "Launches/Grid.h"
#include "Launches/RealArguments.h"
#include "Verify/Verify.h"

namespace kopt {

/// What a run and a check of such a launch both start from.
struct WholeLaunch {
  /// The problem states its block. What else it lacks gets CUDA's default.
  static llvm::Expected<WholeLaunch> make(exec::SyncProblem problem,
                                          const KernelReport &report,
                                          const PtxFunction &kernel,
                                          const Evidence &evidence);

  llvm::Error setUp(exec::RealArguments &arguments) const;
  /// `steps` is in millions.
  exec::GridProblem gridOn(exec::RealArguments &arguments,
                           unsigned steps) const;

  exec::SyncProblem problem;
  /// It has values.
  std::unique_ptr<KernelModel> model = {};
  exec::BorrowedArrays borrowed = {};
  unsigned multiprocessors = 0, blocksPerSm = 0;
};

} // namespace kopt

#endif // KOPT_LIB_VERIFY_WHOLELAUNCH_H
