//===- TmemWriter.h - Allocating tensor memory, and issuing MMAs ----------===//
//
// The block's first warp allocates as the kernel starts, and leaves the address
// in a word of shared memory. At an exit the other warps arrive at a named
// barrier and leave, and that warp waits for them and frees the columns. A pair
// meets at the cluster's barrier instead.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_DIALECT_TRANSFORMS_RINGS_TMEMWRITER_H
#define KOPT_DIALECT_TRANSFORMS_RINGS_TMEMWRITER_H

#include "Dialect/Transforms/Rings/Protocol.h"

namespace kopt {

/// Lets all the kernel's returns meet in one block, as a warp must be whole
/// when it frees the columns.
void mergeReturns(const Kernel &kernel);

/// Runs once the rings have their buffers, and erases the ops of the work.
void writeTmemWork(ProtocolBuilder &b, const RingPlan &plan);

} // namespace kopt

#endif // KOPT_DIALECT_TRANSFORMS_RINGS_TMEMWRITER_H
