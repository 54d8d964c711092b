//===- Trial.h - One launch that has been run -----------------------------===//

#ifndef KOPT_LIB_LAUNCHES_TRIAL_H
#define KOPT_LIB_LAUNCHES_TRIAL_H

#include "Checks/Observations.h"
#include "Hangs/HangProof.h"
#include "Launches/LaunchInputs.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <deque>

namespace kopt::exec {

/// Why a launch was tried, which says how likely a real program is to use it.
enum class Origin {
  /// The launch has round sizes, or is the one that the caller gave.
  Typical,
  /// All sizes are 1, and the launch does not finish.
  Smallest,
  /// The launch is typical but for a choice that a real program may well make
  /// otherwise: the index of the block, or the block size that the launch bound
  /// suggests.
  Likely,
  /// The launch has edge values, or values that may not fit each other.
  Edge,
};

struct Trial {
  Launch launch;
  Depth depth;
  Origin origin;
  Outcome outcome;
  Observations seen;
  /// Another trial replaces this one, or the kernel cannot be meant for its
  /// cluster.
  bool isDiscarded = false;
  /// The trial has other round values for the inputs of a fault, and lacks that
  /// fault (see `tryAlternatives`).
  bool isAlternative = false;

  bool finishes() const { return outcome.end == Outcome::Finished; }
  bool isFaultless() const { return finishes() && seen.faults.empty(); }
  /// Whether the trial ran to its end without the fault, and without another
  /// that could hide it.
  bool isFreeOf(const Fault &fault) const {
    return finishes() && !seen.shows(fault) &&
           llvm::none_of(seen.faults, [](const Fault &other) {
             return other.hidesOthers();
           });
  }
  const std::optional<Unproven> &unproven() const {
    return outcome.unproven ? outcome.unproven : seen.unproven;
  }
  /// The inputs whose values the result depends on.
  Taint decidingInputs() const {
    return (outcome.used | seen.wantedInputs) & launch.known;
  }
};

/// All that has been tried on one kernel.
struct Trials {
  std::deque<Trial> all;
  /// The assumptions behind the choice of launches.
  std::vector<std::string> assumptions;
  /// Set if no launch could be tried, with the reason.
  std::optional<Unproven> obstacle;
  /// Null if the block or the cluster had to be invented.
  std::optional<HangProof> hangProof;
  /// The kernel states neither its block nor a bound that determines it.
  bool isBlockInvented = false;
  /// The search for a launch without some deadlock has run out of work.
  bool isSearchCutShort = false;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_TRIAL_H
