//===- StatedAlignments.h - The alignments that a kernel relies on --------===//

#ifndef KOPT_LIB_PIPELINE_STATEDALIGNMENTS_H
#define KOPT_LIB_PIPELINE_STATEDALIGNMENTS_H

#include "llvm/IR/Function.h"

namespace kopt {

/// For each argument, returns the alignment that the kernel's assumptions and
/// accesses state, or 1 if they state none. An access counts only if its offset
/// from the pointer is known to be a multiple of its alignment, and if the
/// kernel cannot have chosen its path by testing the pointer's bits.
std::vector<unsigned> findStatedAlignments(llvm::Function &kernel);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_STATEDALIGNMENTS_H
