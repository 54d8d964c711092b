//===- GlobalOrder.h - Ordering TMA with the rest of global memory --------===//
//
// To a kernel, a `kopt.tma.store` behaves like a store: later code sees its
// bytes. But the tile is free as soon as the copy has read it, and the end of
// the kernel completes the copy. So kopt waits for the copy's writes only where
// the kernel could observe them, which is before
//
//   - an access to an array that may be the stored one,
//   - a fence or an atomic, which may publish the bytes, and
//   - a barrier or a commit, if the kernel has any of the above.
//
// In the other direction, ordinary stores that a barrier or a signal orders
// before a TMA op need a proxy fence for global memory before that op.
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

/// Sets the fields of the plan's copies and rings that order global memory.
void planGlobalOrder(RingPlan &plan);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_GLOBALORDER_H
