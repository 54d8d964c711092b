//===- CubinAlone.h - Findings from machine code without its PTX ----------===//

#ifndef KOPT_LIB_VERIFY_CUBINALONE_H
#define KOPT_LIB_VERIFY_CUBINALONE_H

#include "Binary/Sass.h"

namespace kopt {

/// Returns an error if some `setmaxnreg.inc` can never get its registers,
/// whichever warps run which op.
std::optional<Finding> checkCountsAlone(const KernelReport &report,
                                        llvm::ArrayRef<RegisterChange> changes);

/// Returns a warning if the kernel shows every sign that ptxas has removed its
/// setmaxnreg.
std::optional<Finding> suspectRemoval(const KernelReport &report,
                                      const SassSummary &sass);

/// The finding for machine code that waits after each wgmma.
Finding describeWaits(const KernelReport &report, const SassSummary &sass);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_CUBINALONE_H
