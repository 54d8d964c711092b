//===- MovedLoads.h - Loads moved above griddepcontrol.wait ---------------===//
//
// PTX's memory model does not cover `ld.global.nc`, so ptxas may hoist one
// above `griddepcontrol.wait`. The cubin's table of PTX lines distinguishes
// such a load from one that was written there on purpose.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_VERIFY_MOVEDLOADS_H
#define KOPT_LIB_VERIFY_MOVEDLOADS_H

#include "Verify/Evidence.h"

namespace kopt {

/// Needs the evidence's cubin and PTX. If the answer is unknown, that is added
/// to the report's list of what is not checked.
std::vector<Finding> findMovedLoads(KernelReport &report,
                                    const PtxFunction &kernel,
                                    const CubinKernel &code,
                                    const Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_MOVEDLOADS_H
