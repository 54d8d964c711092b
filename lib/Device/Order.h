//===- Order.h - The happens-before order within a cluster ----------------===//
//
// Each warp has a vector clock. For every warp, it holds the latest time that
// is sure to precede this warp's next action. A relaxed signal orders execution
// but not ordinary accesses, so a clock has separate parts for them.
//
// The end of an asynchronous op belongs to no warp. It is a `Completion`, which
// precedes a warp's next action if some warp's wait for it does. So the clocks
// do not grow with the number of barriers or ops.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DEVICE_ORDER_H
#define KOPT_LIB_DEVICE_ORDER_H

#include "Device/Cluster.h"

namespace kopt::exec {

/// A point in time of one warp.
struct Stamp {
  unsigned warp = 0;
  uint32_t time = 0;
};

/// Empty until something is released into it.
using Clock = std::vector<uint32_t>;
/// The end of an asynchronous op. 0 for none.
using Completion = unsigned;
/// Ops of one stream end in the order of their issue. 0 for none.
using Stream = unsigned;

/// The things that can be ordered. Each has its own part of the clock.
enum class Ordered {
  /// That a warp has reached some point. Barriers, completions and tensor
  /// memory need no more than this.
  Execution,
  /// A warp's ordinary accesses to the shared memory of its own block.
  OwnAccesses,
  /// Its accesses to the shared memory of other blocks, and to global memory.
  PeerAccesses
};

/// Which ordinary accesses a signal orders.
enum class Strength {
  All,
  /// Only the accesses that a fence covers.
  Relaxed,
  /// None, as for the end of a copy.
  None
};

class Order {
public:
  /// With no warps, nothing is recorded and everything counts as ordered.
  explicit Order(unsigned warps);

  bool isKept() const { return warps; }
  const Clock &clockOf(unsigned warp) const { return clocks[warp]; }
  llvm::ArrayRef<uint32_t> partOf(unsigned warp,
                                  Ordered what = Ordered::Execution) const {
    return llvm::ArrayRef(clocks[warp]).slice(size_t(what) * warps, warps);
  }
  Stamp now(unsigned warp) const {
    return {warp, warps ? clocks[warp][warp] : 0};
  }

  /// Orders what the warp's lanes have done before what they will do.
  void tick(unsigned warp);
  void release(unsigned warp, Clock &into, Strength strength = Strength::All);
  void acquire(unsigned warp, const Clock &from,
               Strength strength = Strength::All);
  void fence(unsigned warp, const event::MemoryFence &fence);

  static bool precedes(Stamp stamp, const Clock &clock) {
    return !clock.empty() && stamp.time <= clock[stamp.warp];
  }
  bool precedes(Stamp stamp, unsigned warp,
                Ordered what = Ordered::Execution) const {
    return !warps ||
           stamp.time <= clocks[warp][size_t(what) * warps + stamp.warp];
  }
  bool precedes(const Clock &clock, unsigned warp) const;

  /// Creates a completion. Waiting for it also completes `earlier`.
  Completion start(Stream stream = 0, Completion earlier = 0);
  void include(Completion whole, Completion part);
  /// Records that the warp has waited for the completion.
  void witness(Completion completion, unsigned warp);
  bool isDone(Completion completion, const Clock &clock) const;
  /// Whether the completion is also known to the warp's lanes that did not
  /// wait.
  bool isDoneForAllLanes(Completion completion, unsigned warp) const;
  Stream streamOf(Completion completion) const {
    return completions[completion].stream;
  }

private:
  static constexpr size_t kParts = 3;

  struct Record {
    Stream stream = 0;
    llvm::SmallVector<Stamp, 2> witnesses = {};
    llvm::SmallVector<Completion, 2> parts = {};
  };

  /// Joins the parts from `first` up to `end`.
  void join(Clock &into, const Clock &from, size_t first, size_t end) const;

  unsigned warps;
  /// For each warp: its clock, that clock at its last release fence, and what
  /// its next acquire fence will add.
  std::vector<Clock> clocks, fenced, unfenced;
  std::vector<Record> completions = {{}};
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_ORDER_H
