//===- ReduceWriter.h - The lowering of kopt.cluster.reduce ---------------===//
//
// Each block has a buffer with a slot for each other block, and two mbarriers.
//
// 1. Each warp arrives on `ready` in all the blocks, and waits on its own.
//    From then on every buffer is free, whatever held its bytes before.
// 2. Each thread sends every other block that block's share, with st.async,
//    which counts the bytes on the receiver's `full`.
// 3. It waits on its own `full`, and combines the slots with its own share.
//
// A block has received all that is meant for it when the op returns. So it may
// exit or reuse the buffer at once, and neither needs a barrier of the cluster.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_REDUCEWRITER_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_REDUCEWRITER_H

#include "Dialect/Transforms/Rings/SyncBuilder.h"

namespace kopt {

/// Replaces the op. Its mbarriers are initialised at the kernel's start, and a
/// barrier of the cluster has to follow that.
void writeReduction(SyncBuilder &b, const RingPlan &plan, ClusterReduceOp op);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_REDUCEWRITER_H
