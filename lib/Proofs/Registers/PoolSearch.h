//===- PoolSearch.h - Every order in which the warps can run --------------===//
//
// A depth-first search over the joint states of the programs. A step that
// commutes with all that the others can do before it, such as a dealloc, is
// taken at once, which keeps every state in which the warps come to rest. So
// the search forks only on decisions, contested barriers, and allocs and waits
// while a pool can run short. A run is over as soon as each pool can hold the
// most that its warps will ask for.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_POOLSEARCH_H
#define KOPT_LIB_PROOFS_REGISTERS_POOLSEARCH_H

#include "Proofs/Registers/PoolProgram.h"

namespace kopt {

/// A run of the programs, up to some state.
struct PoolRun {
  struct Move {
    const PoolProgram *program;
    const PoolStep *step;
    /// For a decision: its test held, and that is not known to be possible.
    bool held = false, isGuess = false;
  };
  struct Position {
    WarpRange warps;
    const PoolStep *step;
  };
  /// The decisions, barriers and register changes, in order.
  std::vector<Move> path;
  /// Where each program stands.
  std::vector<Position> positions;
  /// A pool in which an alloc waits.
  unsigned pool = 0;
  /// It guesses no outcome and passes no wait, so it can happen.
  bool isReal = false;
};

struct PoolSearchResult {
  /// Runs in which an alloc waits forever.
  std::vector<PoolRun> hangs;
  /// One in which it waits for as long as some other wait lasts.
  std::optional<PoolRun> wait;
  /// One in which the pool can serve either of two allocs, but not both.
  std::optional<PoolRun> race;
  /// One in which the warps wait for each other at barriers, and no alloc does.
  std::optional<PoolRun> deadlock;
  std::vector<std::pair<Misuse, PoolRun>> misuses;
  /// Whether some run ends well with an alloc, and whether one ends without.
  bool someAllocSucceeds = false, someRunSkipsAllocs = false;
  /// Whether the search stopped at its effort limit.
  bool gaveUp = false;
};

/// The values of some leaves of an ExpressionTable.
using Inputs = std::map<unsigned, uint64_t>;

/// A test that follows from `inputs` goes only that way.
PoolSearchResult searchPool(const PoolPrograms &programs, unsigned entryCount,
                            const ExpressionTable &expressions,
                            const Inputs &inputs = {});

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_POOLSEARCH_H
