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
    /// For a branch, which is no event.
    SourceLocation location = {};
  };
  enum Basis {
    Seen,
    /// It rests on the size that was inferred for a tensor copy.
    InferredSize,
    /// A copy can overtake ordinary loads, which libraries ship.
    Refill
  };

  Rule rule;
  Actor actor;
  std::string message, fix = {};
  std::vector<Note> notes = {};
  /// The inputs that its operands depend on.
  Taint taint = 0;
  /// For a fault of two events, the earlier.
  const Event *other = nullptr;
  Basis basis = Seen;
  /// What the run shows after it may be no more than its effect.
  bool spoilsRun = false;
  /// Its message says which block of the grid has it.
  bool namesBlock = false;

  /// A refill, which libraries ship, does not count.
  bool isRace() const {
    return basis != Refill &&
           (rule == Rule::SmemRace || rule == Rule::GlobalRace);
  }
  /// Whether the order of the run means little after it.
  bool hidesOthers() const {
    return spoilsRun || rule == Rule::BarrierMisuse ||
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
  std::optional<Doubt> doubt;
  /// The rules that it has waived, and what else it has taken for granted.
  std::set<std::string> assumptions;
  /// One of those is about data or a size that the run did not know, so it may
  /// fail in another launch.
  bool restsOnGuess = false;
  /// Inputs that were unknown, and whose values would let a rule be checked.
  Taint wantedInputs = 0;
  /// Stores that meet, and whose values the next run should compare.
  EventSet storesToCompare;
  /// Warps may be ordered in a way that the run does not see.
  bool missesOrder = false;
  /// It has read shared bytes that nothing ever writes.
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
