//===- MBarrier.h - One mbarrier ------------------------------------------===//

#ifndef KOPT_LIB_DEVICE_MBARRIER_H
#define KOPT_LIB_DEVICE_MBARRIER_H

#include "Device/Order.h"

namespace kopt::exec {

/// A tensor copy whose size is not known.
struct TensorCopy {
  /// The address of the map, or else the origin of the instruction.
  uint64_t map = 0;
  uint32_t address = 0;

  bool operator<(const TensorCopy &other) const {
    return std::tie(map, address) < std::tie(other.map, other.address);
  }
};

/// Something that counts towards the current phase.
struct MBarrierSignal {
  enum Kind {
    /// `amount` counts arrivals.
    Arrival,
    /// For these two, `amount` counts bytes.
    Expectation,
    Bytes,
    /// A copy that delivers however many bytes the phase turns out to lack.
    UnsizedCopy
  };
  Kind kind;
  uint64_t amount = 0;
  Strength strength = Strength::All;
  /// If set, the signal takes place when that op ends.
  Completion ending = 0;
  bool drops = false;
  TensorCopy copy = {};
};

class MBarrier {
public:
  MBarrier(Place place, unsigned index) : place(place), index(index) {}

  void initialise(Order &order, Actor actor, uint64_t arrivals);
  void invalidate() { initialiser.event = nullptr; }
  bool isValid() const { return initialiser.event; }

  /// False for more arrivals than the phase lacks.
  bool canTake(const MBarrierSignal &signal) const {
    return signal.kind != MBarrierSignal::Arrival || signal.amount <= pending;
  }
  void take(Order &order, unsigned warp, const MBarrierSignal &signal);
  /// The bytes that the unsized copies must deliver. 0 unless the phase waits
  /// only for those copies.
  uint64_t bytesLeftToCopies() const {
    return pending || unsizedCopies.empty()
               ? 0
               : bytesExpected - std::min(bytesExpected, bytesDelivered);
  }
  void endUnsizedCopies();
  bool isPhaseComplete() const {
    return !pending && bytesExpected == bytesDelivered;
  }
  void beginNextPhase(Order &order);
  bool hasPhaseBegun() const {
    return pending != count || bytesExpected || bytesDelivered;
  }

  /// Whether a wait for this parity passes now.
  bool passes(uint64_t parity) const { return (parity ^ phase) & 1; }
  /// Orders the warp after the end of the last completed phase.
  void acquire(Order &order, unsigned warp, Strength strength) const;

  void describe(StateWords &words) const;

  /// All that has been released into the current phase.
  const Clock &clockOfPhase() const { return record(phase).clock; }
  /// Whether phase `number` is sure to end before the warp's next action. If
  /// that action belongs to a stream, earlier ops of the stream count as ended.
  bool isOver(const Order &order, unsigned number, unsigned warp,
              Stream stream = 0) const;
  /// How many phases are sure to have ended before the warp's next action.
  /// Returns 0 if that number is below `phase - 1`.
  unsigned phasesKnownTo(const Order &order, unsigned warp) const;

  Place place;
  /// The barriers of a run are numbered from 0.
  unsigned index;
  Actor initialiser;
  /// How many phases have ended.
  uint32_t phase = 0;
  uint64_t count = 0, pending = 0, bytesExpected = 0, bytesDelivered = 0;
  llvm::SmallVector<TensorCopy, 2> unsizedCopies;

private:
  struct Phase {
    /// Everything that precedes the end of the phase, except for `parts`.
    Clock clock;
    Completion end = 0;
    llvm::SmallVector<Completion, 2> parts;
  };

  /// Numbers below 0 wrap around, and represent phases before the init.
  Phase &record(unsigned number) { return phases[number % phases.size()]; }
  const Phase &record(unsigned number) const {
    return phases[number % phases.size()];
  }

  std::array<Phase, 4> phases;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_MBARRIER_H
