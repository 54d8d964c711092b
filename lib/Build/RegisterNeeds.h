//===- RegisterNeeds.h - The count that a setmaxnreg must leave -----------===//

#ifndef KOPT_LIB_BUILD_REGISTERNEEDS_H
#define KOPT_LIB_BUILD_REGISTERNEEDS_H

#include "Build/Assembler.h"
#include "Verify/Verify.h"

namespace kopt {

/// If ptxas has found a count too low, runs it with other counts to learn which
/// ops are at fault and what they must leave. Fills in `evidence.leastCounts`.
llvm::Error measureRegisterNeeds(const Assembly &outcome,
                                 const Assembler &ptxas, Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_BUILD_REGISTERNEEDS_H
