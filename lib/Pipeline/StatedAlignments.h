//===- StatedAlignments.h - How a kernel says that its arrays lie ---------===//

#ifndef KOPT_LIB_PIPELINE_STATEDALIGNMENTS_H
#define KOPT_LIB_PIPELINE_STATEDALIGNMENTS_H

#include "llvm/IR/Function.h"

namespace kopt {

/// For each argument, the alignment that the kernel's assumptions and accesses
/// state, or else 1. An access counts if its distance from the pointer is known
/// to keep its alignment, and the kernel never looks at the pointer's bits to
/// choose a path.
std::vector<unsigned> findStatedAlignments(llvm::Function &kernel);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_STATEDALIGNMENTS_H
