//===- NamedBarriers.h - The id and count of a named barrier's use --------===//
//
// All arrivals at one phase of a barrier must state the same count, so two uses
// with different counts never meet, even on one id. A use whose id or count is
// not known may meet any use that could have the same id and count.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_NAMEDBARRIERS_H
#define KOPT_LIB_MODEL_NAMEDBARRIERS_H

#include "Model/Route.h"

namespace kopt {

struct BarrierUse {
  /// One bit for each id that the use may name.
  uint16_t ids = 0;
  /// How many warps a phase takes, if that is known. A use without a count
  /// takes the whole block, which is 0 where the block's size is not known.
  std::optional<unsigned> warps;
  /// The use has no count, so the barrier does not wait for exited warps.
  bool ignoresExited = false;

  /// The use that the route's threads make at `step`, which must be a named
  /// barrier.
  static BarrierUse at(const Route &route, unsigned step);

  /// Null unless both the id and the count are known.
  std::optional<unsigned> id() const;
  /// Whether the two uses can arrive at the same phase.
  bool mayMeet(const BarrierUse &other) const {
    return (ids & other.ids) && (!warps || !other.warps || !*warps ||
                                 !*other.warps || warps == other.warps);
  }
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_NAMEDBARRIERS_H
