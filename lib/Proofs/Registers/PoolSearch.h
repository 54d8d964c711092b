//===- PoolSearch.h - Every order in which the warps can run --------------===//
//
// A depth-first search over the joint states of the programs. A step that
// commutes with all that the other programs can do before it, such as a
// dealloc, is taken at once. This loses no state in which all warps are blocked
// or finished. So the search forks only on decisions, on barriers where the
// order of arrivals matters, and on allocs and waits while a pool can run
// short. A run is over as soon as each pool can hold the most that its warps
// will ask for.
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
    /// For a decision: whether its test was true, and whether the search
    /// guessed that outcome without knowing that it is possible.
    bool held = false, isGuess = false;
  };
  struct Position {
    WarpRange warps;
    const PoolStep *step;
  };
  /// The decisions, barriers and register changes, in order.
  std::vector<Move> path;
  /// The step that each program has reached.
  std::vector<Position> positions;
  /// A pool in which an alloc waits.
  unsigned pool = 0;
  /// The run guesses no outcome and passes no wait, so a real launch can take
  /// it.
  bool isReal = false;
};

struct PoolSearchResult {
  /// Runs in which an alloc waits forever.
  std::vector<PoolRun> hangs;
  /// A run in which an alloc waits for as long as some other wait lasts.
  std::optional<PoolRun> wait;
  /// A run in which the pool can serve either of two allocs, but not both.
  std::optional<PoolRun> race;
  /// A run in which the warps wait for each other at barriers, and no alloc
  /// waits.
  std::optional<PoolRun> deadlock;
  std::vector<std::pair<Misuse, PoolRun>> misuses;
  /// Whether some run ends well with an alloc, and whether one ends without.
  bool someAllocSucceeds = false, someRunSkipsAllocs = false;
  /// Whether the search stopped at its effort limit.
  bool gaveUp = false;
};

/// The values of some leaves of an ExpressionTable.
using Inputs = std::map<unsigned, uint64_t>;

/// A test whose outcome follows from `inputs` goes only that way.
PoolSearchResult searchPool(const PoolPrograms &programs, unsigned entryCount,
                            const ExpressionTable &expressions,
                            const Inputs &inputs = {});

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_POOLSEARCH_H
