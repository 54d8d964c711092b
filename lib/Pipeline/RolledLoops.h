//===- RolledLoops.h - Finding loops that LLVM failed to unroll -----------===//

#ifndef KOPT_LIB_PIPELINE_ROLLEDLOOPS_H
#define KOPT_LIB_PIPELINE_ROLLEDLOOPS_H

#include "kopt/Report/Report.h"

#include "llvm/IR/Module.h"

namespace kopt {

/// Tags each loop that is marked for full unrolling. A separate tag is needed
/// because LLVM removes the mark from a loop that it partly unrolls.
void tagLoopsToUnroll(llvm::Module &module);

/// Returns a warning for each tagged loop that remains after optimisation.
std::vector<Finding> findRolledLoops(llvm::Module &module);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_ROLLEDLOOPS_H
