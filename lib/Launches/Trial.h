//===- Trial.h - One launch that has been run -----------------------------===//

#ifndef KOPT_LIB_LAUNCHES_TRIAL_H
#define KOPT_LIB_LAUNCHES_TRIAL_H

#include "Checks/Observations.h"
#include "Hangs/HangProof.h"
#include "Launches/LaunchInputs.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <deque>

namespace kopt::exec {

/// Why a launch was tried, which says how likely a host is to make it.
enum class Origin {
  /// It has round sizes, or is the launch that the caller gave.
  Typical,
  /// All its sizes are 1, and it does not finish.
  Smallest,
  /// It is typical but for a choice that a host may well make otherwise: the
  /// index of the block, or the size that its bound suggests.
  Likely,
  /// It looks where faults hide, or has values that may not fit each other.
  Edge,
};

struct Trial {
  Launch launch;
  Depth depth;
  Origin origin;
  Outcome outcome;
  Observations seen;
  /// Another trial stands for it, or its cluster is one that cannot be meant.
  bool isVoid = false;
  /// It has other round values for the inputs of a fault, and lacks that fault.
  bool isAlternative = false;

  bool finishes() const { return outcome.end == Outcome::Finished; }
  bool isFaultless() const { return finishes() && seen.faults.empty(); }
  /// Whether it ran to its end, and would have shown the fault.
  bool isFreeOf(const Fault &fault) const {
    return finishes() && !seen.shows(fault) &&
           llvm::none_of(seen.faults, [](const Fault &other) {
             return other.hidesOthers();
           });
  }
  const std::optional<Doubt> &doubt() const {
    return outcome.doubt ? outcome.doubt : seen.doubt;
  }
  /// The inputs whose values it rests on.
  Taint decidingInputs() const {
    return (outcome.used | seen.wantedInputs) & launch.known;
  }
};

/// All that has been tried on one kernel.
struct Trials {
  std::deque<Trial> all;
  /// What the choice of launches has taken for granted.
  std::vector<std::string> assumptions;
  /// Why no launch could be tried, if so.
  std::optional<Doubt> obstacle;
  /// Null if the block or the cluster had to be invented.
  std::optional<HangProof> hangProof;
  /// The kernel states neither its block nor a bound that settles it.
  bool isBlockInvented = false;
  /// The search for a launch without some deadlock has run out of work.
  bool isSearchCutShort = false;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_TRIAL_H
