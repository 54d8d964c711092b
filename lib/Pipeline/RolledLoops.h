//===- RolledLoops.h - Loops that stay, although marked to go -------------===//

#ifndef KOPT_LIB_PIPELINE_ROLLEDLOOPS_H
#define KOPT_LIB_PIPELINE_ROLLEDLOOPS_H

#include "kopt/Report/Report.h"

#include "llvm/IR/Module.h"

namespace kopt {

/// Tags each loop that is marked for full unrolling. LLVM drops the mark itself
/// from a loop that it unrolls in part.
void tagLoopsToUnroll(llvm::Module &module);

/// A warning for each tagged loop that the optimizer has left.
std::vector<Finding> findRolledLoops(llvm::Module &module);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_ROLLEDLOOPS_H
