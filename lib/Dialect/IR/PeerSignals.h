//===- PeerSignals.h - The PTX that passes a stage to another block -------===//
//
// An arrival and a wait synchronise two blocks only if both have the cluster's
// scope. The plain forms with that scope order global memory too, which costs a
// GEMM over a third of its speed. These forms order shared memory alone.
//
// They need PTX 8.6. For an older ptxas each has a fallback, whose machine code
// has the same fences and arrivals.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_IR_PEERSIGNALS_H
#define KOPT_LIB_DIALECT_IR_PEERSIGNALS_H

#include "llvm/ADT/StringRef.h"

namespace kopt {

/// The text of inline assembly. The trailing `// kopt` distinguishes it from a
/// user's own assembly.
struct PeerSignal {
  llvm::StringLiteral text, beforePtx86;
};

/// Orders earlier accesses to the block's own shared memory before an arrival.
inline constexpr PeerSignal kReleaseToPeers{
    "fence.release.sync_restrict::shared::cta.cluster; // kopt",
    "fence.proxy.async.shared::cta;"};

/// The operand is the address of the peer's mbarrier.
inline constexpr PeerSignal kArriveInPeer{
    "mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [$0]; // kopt",
    "mbarrier.arrive.shared::cluster.b64 _, [$0];"};

/// The operands are an mbarrier, a parity, and a time limit for each try in
/// nanoseconds. The wait acquires within the block, and the test after it
/// acquires from the peers. A relaxed wait could do both with two fences, but
/// ptxas sinks earlier loads below such a wait, which then no longer hides
/// their latency.
inline constexpr PeerSignal kWaitForPeers{
    "{ .reg .pred over; retry:\n\t"
    "mbarrier.try_wait.parity.shared.b64 over, [$0], $1, $2;\n\t"
    "@!over bra retry;\n\t"
    "mbarrier.test_wait.parity.relaxed.cluster.shared.b64 over, [$0], $1; }\n\t"
    "fence.acquire.sync_restrict::shared::cluster.cluster; // kopt",
    "{ .reg .pred over; retry:\n\t"
    "mbarrier.try_wait.parity.shared.b64 over, [$0], $1, $2;\n\t"
    "@!over bra retry; }"};

inline constexpr PeerSignal kPeerSignals[] = {kReleaseToPeers, kArriveInPeer,
                                              kWaitForPeers};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_PEERSIGNALS_H
