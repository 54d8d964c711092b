//===- Unwritten.h - Which bits of a result depend on unwritten ones ------===//
//
// The op is tried with several kinds of garbage in those bits, and the bits of
// its result that change are the answer. So there is no rule for each
// instruction, a select or a mask drops garbage, and 0 times garbage is
// garbage, since that may be a NaN. It can miss a dependence that no trial
// shows.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_UNWRITTEN_H
#define KOPT_LIB_EXEC_UNWRITTEN_H

#include "Exec/Values.h"

namespace kopt::exec {

/// Calls `found` for each lane that has any. `compute` runs the op once more,
/// while the inputs have other values.
void followUnwritten(
    const Op &op, llvm::ArrayRef<Slot *> inputs, Lanes lanes,
    llvm::function_ref<const Slot &()> compute,
    llvm::function_ref<void(unsigned lane, UnwrittenBits)> found);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_UNWRITTEN_H
