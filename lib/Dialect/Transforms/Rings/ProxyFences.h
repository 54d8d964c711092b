//===- ProxyFences.h - Where a ring's stages need a proxy fence -----------===//
//
// TMA and the tensor cores reach shared memory through the async proxy. The end
// of such an access is ordered before later ordinary accesses. The reverse is
// not true, even across a barrier: a copy can overtake the loads that read the
// stage before. So wherever an ordinary access can come before an asynchronous
// one to the same tile, and either writes, a `fence.proxy.async` has to lie
// between them. Any thread on the way from one to the other may run it.
//
//   Ordinary access       Asynchronous access     Position of the fence
//   A producer's store    A consumer's            at the commit
//   A cp.async            A consumer's            after the wait
//   Any                   Another block's load    at the release or the commit
//   Any other pair                                before the asynchronous op
//
// So the usual ring of TMA loads and ordinary reads pays for one fence in one
// thread, and a ring that only TMA and the tensor cores touch has none. Each
// member of a ring is judged on its own. An op through which a tile's address
// escapes counts as an access of every kind.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_PROXYFENCES_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_PROXYFENCES_H

#include "Dialect/Transforms/Rings/RingPlan.h"

namespace kopt {

/// Fills in the plan's `fencedOps`, and the fence flags of each ring and role.
void planProxyFences(RingPlan &plan);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_PROXYFENCES_H
