//===- TmemWriter.h - Allocating tensor memory, and issuing MMAs ----------===//
//
// The block's first warp allocates as the kernel starts, and leaves the address
// in a word of shared memory. At an exit the other warps arrive at a named
// barrier and leave, and the first warp waits for them and frees the columns. A
// pair of blocks uses the cluster's barrier instead.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_DIALECT_TRANSFORMS_RINGS_TMEMWRITER_H
#define KOPT_DIALECT_TRANSFORMS_RINGS_TMEMWRITER_H

#include "Dialect/Transforms/Rings/SyncBuilder.h"

namespace kopt {

/// Merges all the kernel's returns into one block, because a warp must be
/// converged when it frees the columns.
void mergeReturns(const Kernel &kernel);

/// Lowers and erases the ops in `plan.tmem`. The rings must have their buffers
/// already.
void writeTmemWork(SyncBuilder &b, const RingPlan &plan);

} // namespace kopt

#endif // KOPT_DIALECT_TRANSFORMS_RINGS_TMEMWRITER_H
