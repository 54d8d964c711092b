//===- Order.h - What comes first in every schedule -----------------------===//
//
// Each warp has a vector clock: for every warp, the latest of its times that is
// sure to lie before this warp's present. A relaxed signal orders execution but
// not ordinary accesses, so a clock has a part for each.
//
// The end of an asynchronous op belongs to no warp. It is a `Completion`, which
// lies before a warp's present if the wait of some warp for it does. So the
// clocks do not grow with the number of barriers or of ops.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DEVICE_ORDER_H
#define KOPT_LIB_DEVICE_ORDER_H

#include "Device/Cluster.h"

namespace kopt::exec {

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

/// What is ordered. Each has a part of the clock.
enum class Ordered {
  /// That a warp got somewhere. It is all that barriers, completions and tensor
  /// memory need.
  Execution,
  /// A warp's ordinary accesses to the shared memory of its own block.
  OwnAccesses,
  /// Those to the shared memory of other blocks, and to global memory.
  PeerAccesses
};

/// Which ordinary accesses a signal carries.
enum class Strength {
  All,
  /// Those that a fence adds to it.
  Relaxed,
  /// None, as for the end of a copy.
  None
};

class Order {
public:
  /// With no warps it records nothing, and takes everything to be ordered.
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

  /// Whoever knows of the new completion knows of `earlier` too.
  Completion start(Stream stream = 0, Completion earlier = 0);
  void include(Completion whole, Completion part);
  /// The warp has waited for it.
  void witness(Completion completion, unsigned warp);
  bool isDone(Completion completion, const Clock &clock) const;
  /// Whether lanes of the warp other than those that waited know of it too.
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
