//===- LaunchLimits.h - The launches that the driver refuses --------------===//

#ifndef KOPT_LIB_VERIFY_LAUNCHLIMITS_H
#define KOPT_LIB_VERIFY_LAUNCHLIMITS_H

#include "Verify/Evidence.h"

namespace kopt {

/// Checks the limits that hold for every kernel.
llvm::Error checkExtents(const GivenLaunch &launch);

/// Checks this kernel's own limits too. The problem must have a block and a
/// grid.
llvm::Error checkLaunchLimits(const exec::SyncProblem &problem,
                              const KernelReport &report,
                              const PtxFunction &kernel,
                              const GivenLaunch &launch);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_LAUNCHLIMITS_H
