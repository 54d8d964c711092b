//===- Observations.h - What the checks saw in one run --------------------===//

#ifndef KOPT_LIB_CHECKS_OBSERVATIONS_H
#define KOPT_LIB_CHECKS_OBSERVATIONS_H

#include "Exec/Outcome.h"
#include "Exec/Slice.h"
#include "Report/Catalogue.h"

namespace kopt::exec {

struct Fault {
  struct Note {
    /// Null for the kernel as a whole.
    const Event *event;
    std::string message;
    /// The location of a branch, which has no event.
    SourceLocation location = {};
  };
  enum Basis {
    Seen,
    /// The fault depends on the size that was inferred for a tensor copy.
    InferredSize,
    /// A copy can overtake ordinary loads, a pattern that libraries do ship.
    Refill
  };

  Rule rule;
  Actor actor;
  std::string message, fix = {};
  std::vector<Note> notes = {};
  /// The inputs that its operands depend on.
  Taint taint = 0;
  /// For a fault between two events, the earlier event.
  const Event *other = nullptr;
  Basis basis = Seen;
  /// Later faults of the run may be mere consequences of this one.
  bool invalidatesRun = false;
  /// The message already names the block of the grid.
  bool namesBlock = false;

  /// A `Refill` does not count as a race.
  bool isRace() const {
    return basis != Refill &&
           (rule == Rule::SmemRace || rule == Rule::GlobalRace);
  }
  /// Whether the order that the run records is unreliable after this fault.
  bool hidesOthers() const {
    return invalidatesRun || rule == Rule::BarrierMisuse ||
           rule == Rule::SmemOutOfBounds || rule == Rule::GlobalOutOfBounds;
  }
  /// Whether the two are the same mistake, perhaps in different runs.
  bool isLike(const Fault &fault) const {
    return rule == fault.rule && (basis == Refill) == (fault.basis == Refill) &&
           (rule != Rule::SmemOutOfBounds ||
            actor.event->origin == fault.actor.event->origin);
  }
};

struct Observations {
  std::vector<Fault> faults;
  /// The first thing that a check could not decide.
  std::optional<Unproven> unproven;
  /// The rules that the checks have waived, and their other assumptions.
  std::set<std::string> assumptions;
  /// One of the assumptions is about data or a size that the run did not know,
  /// so it may fail in another launch.
  bool restsOnGuess = false;
  /// Inputs that were unknown, and whose values would let a rule be checked.
  Taint wantedInputs = 0;
  /// Stores to the same bytes, whose values the next run should compare.
  EventSet storesToCompare;
  /// Warps may be ordered in a way that the run does not see.
  bool missesOrder = false;
  /// The run has read shared bytes that nothing ever writes.
  bool readsUnwritten = false;

  std::optional<Hang> hang;
  bool waitsForRegisters = false;
  llvm::MapVector<const Event *, BankConflict> bankConflicts;
  std::vector<TimelineLane> timeline;
  unsigned timelineStart = 0;

  /// Null if the run does not show that mistake.
  const Fault *firstLike(const Fault &fault) const {
    auto found = llvm::find_if(
        faults, [&](const Fault &own) { return own.isLike(fault); });
    return found == faults.end() ? nullptr : &*found;
  }
  bool shows(const Fault &fault) const { return firstLike(fault); }
};

} // namespace kopt::exec

#endif // KOPT_LIB_CHECKS_OBSERVATIONS_H
