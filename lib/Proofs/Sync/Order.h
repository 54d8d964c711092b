//===- Order.h - What comes first in every schedule -----------------------===//
//
// Each warp has a vector clock: for every warp, the latest of its times that is
// sure to lie before this warp's present. A second half holds what lies before
// a proxy fence that does.
//
// The end of an asynchronous op belongs to no warp. It is a `Completion`, which
// lies before a warp's present if the wait of some warp for it does. So the
// clocks do not grow with the number of barriers or of ops.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_ORDER_H
#define KOPT_LIB_PROOFS_SYNC_ORDER_H

#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <vector>

namespace kopt::interpreter {

struct Stamp {
  unsigned warp = 0;
  uint32_t time = 0;
};

/// Empty until something is released into it.
using Clock = std::vector<uint32_t>;
/// 0 for none.
using Completion = unsigned;
/// Ops of one stream end in the order of their issue. 0 for none.
using Stream = unsigned;

class Order {
public:
  /// With no warps it records nothing, and takes everything to be ordered.
  explicit Order(unsigned warps);
  bool isKept() const { return warps; }

  const Clock &clockOf(unsigned warp) const { return clocks[warp]; }
  Stamp now(unsigned warp) const {
    return {warp, warps ? clocks[warp][warp] : 0};
  }
  void tick(unsigned warp);
  void release(unsigned warp, Clock &into);
  void acquire(unsigned warp, const Clock &from);
  void fenceProxy(unsigned warp);

  static bool precedes(Stamp stamp, const Clock &clock) {
    return !clock.empty() && stamp.time <= clock[stamp.warp];
  }
  bool precedes(Stamp stamp, unsigned warp) const {
    return !warps || precedes(stamp, clocks[warp]);
  }
  bool precedes(const Clock &clock, unsigned warp) const;
  bool isFenced(Stamp stamp, unsigned warp) const {
    return stamp.time <= clocks[warp][warps + stamp.warp];
  }

  /// Whoever knows of it knows of `earlier` too.
  Completion start(Stream stream = 0, Completion earlier = 0);
  void include(Completion whole, Completion part);
  /// The warp has waited for it.
  void witness(Completion completion, unsigned warp);
  bool isDone(Completion completion, const Clock &clock) const;
  Stream streamOf(Completion completion) const {
    return completions[completion].stream;
  }

  /// The length of the longest chain of steps before the warp's present.
  unsigned depthOf(unsigned warp) const { return clocks[warp].back(); }
  void step(unsigned warp) { ++clocks[warp].back(); }

private:
  struct Record {
    Stream stream = 0;
    llvm::SmallVector<Stamp, 2> witnesses = {};
    llvm::SmallVector<Completion, 2> parts = {};
  };

  unsigned warps;
  std::vector<Clock> clocks;
  std::vector<Record> completions = {{}};
};

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_ORDER_H
