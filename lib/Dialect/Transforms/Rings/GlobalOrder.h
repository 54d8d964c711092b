//===- GlobalOrder.h - Ordering TMA with the rest of global memory --------===//
//
// To a kernel, a `kopt.tma.store` is a store: what comes after it sees its
// bytes. But the copy only has to have read its tile for the tile to be free,
// and the end of the kernel completes it. So kopt waits for its writes only
// where the kernel could tell the difference, which is ahead of
//
//   - an access to an array that may be the stored one,
//   - a fence or an atomic, which may signal the bytes, and
//   - a barrier or a commit, if the kernel has either of those anywhere.
//
// In the other direction, ordinary stores that a barrier or a signal hands to a
// TMA op need a proxy fence for global memory in front of that op.
//
// Two things are left unordered, because a pipeline would stall on them. The
// stores of one ring overlap each other. And a release only frees its stage,
// unless the kernel loads through the very map that it stores through.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_GLOBALORDER_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_GLOBALORDER_H

#include "Dialect/Transforms/Rings/RingPlan.h"

namespace kopt {

/// Fills in what the plan's copies and rings say of global memory.
void planGlobalOrder(RingPlan &plan);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_GLOBALORDER_H
