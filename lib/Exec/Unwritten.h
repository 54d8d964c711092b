//===- Unwritten.h - Which bits of a result depend on unwritten ones ------===//
//
// The op is rerun with several kinds of garbage in the unwritten bits, and the
// result bits that change are the dependent ones. So no instruction needs a
// rule of its own: a select or a mask discards garbage, and 0 times garbage
// stays garbage, since it may be a NaN. The method can miss a dependence that
// none of the trials exposes.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_UNWRITTEN_H
#define KOPT_LIB_EXEC_UNWRITTEN_H

#include "Exec/Values.h"

namespace kopt::exec {

/// Calls `found` for each lane whose result depends on unwritten bits.
/// `compute` reruns the op while the inputs hold trial values.
void followUnwritten(
    const Op &op, llvm::ArrayRef<Slot *> inputs, Lanes lanes,
    llvm::function_ref<const Slot &()> compute,
    llvm::function_ref<void(unsigned lane, UnwrittenBits)> found);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_UNWRITTEN_H
