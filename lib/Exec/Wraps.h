//===- Wraps.h - Arithmetic in 32 bits on its way into an address ---------===//
//
// A lane whose result has wrapped carries the exact value along, so a sum that
// comes back into range is right again. PTX does not say whether a sum is
// signed: it is right if it is so as either, and the way in which it is widened
// settles the rest. A mask, a remainder or a long shift ends an index, so that
// a hash may wrap. An index that passes through memory is not followed.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_WRAPS_H
#define KOPT_LIB_EXEC_WRAPS_H

#include "Exec/Values.h"

namespace kopt::exec {

/// For each instruction that computes an address in global memory, or a
/// coordinate of a tensor copy.
llvm::DenseMap<const llvm::Value *, IndexRole>
findIndexArithmetic(const KernelModel &model, const ValueFacts &facts);

/// Calls `found` for each lane whose result is not the exact one.
void followWraps(const Op &op, llvm::ArrayRef<Slot *> inputs,
                 const Slot &result, Lanes lanes,
                 llvm::function_ref<void(unsigned lane, const Wrap &)> found);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_WRAPS_H
