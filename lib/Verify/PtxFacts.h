//===- PtxFacts.h - The parts of a report that the PTX gives --------------===//

#ifndef KOPT_LIB_VERIFY_PTXFACTS_H
#define KOPT_LIB_VERIFY_PTXFACTS_H

#include "Verify/Evidence.h"

namespace kopt {

/// Fills in the parts of the report that follow from the PTX alone.
void readPtxFacts(KernelReport &report, const PtxFunction &kernel,
                  const Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_PTXFACTS_H
