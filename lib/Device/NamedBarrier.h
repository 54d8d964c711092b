//===- NamedBarrier.h - One of the 16 barriers of a block -----------------===//

#ifndef KOPT_LIB_DEVICE_NAMEDBARRIER_H
#define KOPT_LIB_DEVICE_NAMEDBARRIER_H

#include "Device/Order.h"
#include "Device/Scalar.h"

namespace kopt::exec {

/// One warp's arrival on a named barrier, once all its lanes are there.
struct NamedArrival {
  Actor actor;
  unsigned id = 0;
  /// The thread count. Null means all the threads that have not exited.
  std::optional<unsigned> threads = {};
  Lanes lanes = 0;
  /// For a reduction, in how many lanes the predicate holds.
  Scalar votes = {0};
  /// The inputs that its id and its count depend on.
  Taint taint = 0;

  const event::NamedBarrier &instruction() const {
    return *actor.event->as<event::NamedBarrier>();
  }
};

class NamedBarrier {
public:
  enum class Refusal { BadId, BadCount, CountsDiffer, ReductionsDiffer };

  /// What is wrong with the arrival, whatever the state of its barrier.
  static std::optional<Refusal> validate(const NamedArrival &arrival);
  std::optional<Refusal> refuses(const NamedArrival &arrival,
                                 unsigned warpsInBlock) const;
  void arrive(Order &order, const NamedArrival &arrival, unsigned warpInBlock);
  bool isPhaseComplete(uint32_t liveWarps) const;
  /// The result of the phase's reduction.
  Scalar reduction() const;
  void beginNextPhase();
  void describe(StateWords &words) const;

  /// How many phases have ended.
  uint32_t phase = 0;
  /// The arrivals in the current phase. A warp can arrive twice, and counts
  /// twice.
  unsigned arrivals = 0;
  NamedArrival first;
  /// One bit for each warp of the block.
  uint32_t arrived = 0, waiting = 0;
  Clock clock, previousClock;

private:
  Scalar votes = {0};
  unsigned voters = 0;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_NAMEDBARRIER_H
