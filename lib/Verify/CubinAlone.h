//===- CubinAlone.h - What machine code tells without its PTX -------------===//

#ifndef KOPT_LIB_VERIFY_CUBINALONE_H
#define KOPT_LIB_VERIFY_CUBINALONE_H

#include "Binary/Sass.h"

namespace kopt {

/// An error if some alloc can never be served, whichever warps run which op.
std::optional<Finding> checkCountsAlone(const KernelReport &report,
                                        llvm::ArrayRef<RegisterChange> changes);

/// A warning if the kernel has every mark of a dropped setmaxnreg.
std::optional<Finding> suspectDrop(const KernelReport &report,
                                   const SassSummary &sass);

/// For code that waits after each wgmma.
Finding describeWaits(const KernelReport &report, const SassSummary &sass);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_CUBINALONE_H
