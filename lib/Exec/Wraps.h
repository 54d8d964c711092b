//===- Wraps.h - Overflow of 32-bit arithmetic that feeds an address ------===//
//
// A lane whose result has wrapped also carries the exact value, so a sum that
// comes back into range is correct again. PTX does not say whether a sum is
// signed. It counts as correct if it fits as either, until its extension to 64
// bits decides. Tracking stops at a mask, a remainder or a long shift, so that
// a hash may wrap. An index that passes through memory is not tracked.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_WRAPS_H
#define KOPT_LIB_EXEC_WRAPS_H

#include "Exec/Values.h"

namespace kopt::exec {

/// The role of each instruction that computes a global address or a coordinate
/// of a tensor copy.
llvm::DenseMap<const llvm::Value *, IndexRole>
findIndexArithmetic(const KernelModel &model, const ValueFacts &facts);

/// Calls `found` for each lane whose result is not the exact one.
void followWraps(const Op &op, llvm::ArrayRef<Slot *> inputs,
                 const Slot &result, Lanes lanes,
                 llvm::function_ref<void(unsigned lane, const Wrap &)> found);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_WRAPS_H
