//===- RegisterNeeds.h - Finding which setmaxnreg count is too low --------===//

#ifndef KOPT_LIB_BUILD_REGISTERNEEDS_H
#define KOPT_LIB_BUILD_REGISTERNEEDS_H

#include "Build/Assembler.h"
#include "Verify/Evidence.h"

namespace kopt {

/// If ptxas found a register count too low, reruns it with other counts to
/// learn which ops are at fault and the lowest count that works for each.
llvm::Expected<LeastCounts> measureRegisterNeeds(const Assembly &outcome,
                                                 const Assembler &ptxas,
                                                 const Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_BUILD_REGISTERNEEDS_H
