//===- MBarrier.h - One mbarrier, and whether a schedule can change it ----===//
//
// An arrival, or bytes, that the run counted for phase N could count for phase
// N - 1 in another schedule, unless they are ordered after its end. A wait
// names only the parity of its phase N, so it must come after the end of N - 1,
// or it would pass at once, and before the end of N + 1, or it would miss N.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_MBARRIER_H
#define KOPT_LIB_PROOFS_SYNC_MBARRIER_H

#include "Proofs/Sync/Journal.h"

namespace kopt::interpreter {

class MBarrier {
public:
  MBarrier(Journal &journal, Place place) : place(place), journal(journal) {}

  void initialise(Actor actor, uint64_t count);
  void invalidate() { initialiser.event = nullptr; }
  bool isValid() const { return initialiser.event; }

  /// With `ending`, the arrival takes place when that does.
  void arrive(Actor actor, uint64_t count, bool drops, Completion ending = 0);
  /// With `ending`, the phase waits for that too.
  void expect(Actor actor, uint64_t bytes, Completion ending = 0);
  void deliver(Actor actor, uint64_t bytes, Completion ending);
  /// A copy of unknown size, which ends when `absorb` is called.
  void hold(Actor actor, TensorCopy copy, Completion ending);
  bool isHolding() const { return !held.empty(); }
  /// If only the held copies are missing, they bring all bytes that are.
  bool absorb();
  void reportHeldCopy();

  /// Whether a wait for this parity passes now.
  bool passes(uint64_t parity) const { return (parity ^ phase) & 1; }
  /// How many phases are sure to have ended before the warp's present, or 0 if
  /// that is more than one too few.
  unsigned phasesKnownTo(unsigned warp) const;
  /// The wait has passed. `known` is from its first look at the barrier.
  void finishWait(Actor actor, unsigned known);

  /// For example `256 of 257 arrivals`.
  std::string describeProgress() const;
  /// What to change, if the phase never ends.
  std::string suggestCure() const;
  bool hasBegun() const {
    return pending != count || bytesExpected || bytesDelivered;
  }
  std::string name() const { return journal.nameOfBarrier(place); }

  const Place place;
  /// How many phases have ended.
  uint32_t phase = 0;
  Actor initialiser;
  /// Those of this phase.
  llvm::SmallVector<Actor, 4> arrivals;

private:
  struct Visit {
    Actor actor;
    Stamp stamp;
  };
  struct Phase {
    /// All that lies before its end, but for `parts`.
    Clock clock;
    Completion end = 0;
    llvm::SmallVector<Completion, 2> parts;
    llvm::SmallVector<Visit, 4> waits;
  };
  /// An `expect_tx` that no arrival is yet known to follow.
  struct Expectation : Visit {
    bool followsCopy = false;
  };

  /// Numbers below 0 wrap round, and stand for phases that ended before the
  /// init.
  Phase &record(unsigned number) { return phases[number % phases.size()]; }
  const Phase &record(unsigned number) const {
    return phases[number % phases.size()];
  }
  bool isOver(unsigned number, unsigned warp, Stream stream = 0) const;
  void contribute(Actor actor, llvm::StringRef what, Completion ending);
  void noteCopy(Actor actor, Completion ending);
  void endPhaseIfDue();
  void checkEndOfPhase();
  void report(Actor actor, const llvm::Twine &message, const llvm::Twine &fix);

  Journal &journal;
  uint64_t count = 0, pending = 0, bytesExpected = 0, bytesDelivered = 0;
  std::array<Phase, 4> phases;
  llvm::SmallVector<Expectation, 1> expectations;
  bool hasCopy = false, isAwaited = false;
  llvm::SmallVector<TensorCopy, 2> held;
  Actor holder;
  /// An arrival out of order matters only once someone waits.
  std::optional<std::pair<unsigned, Fault>> suspicion;
};

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_MBARRIER_H
