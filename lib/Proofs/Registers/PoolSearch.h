//===- PoolSearch.h - Every order in which warpgroups can run -------------===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_POOLSEARCH_H
#define KOPT_LIB_PROOFS_REGISTERS_POOLSEARCH_H

#include "Model/Route.h"

namespace kopt {

/// A state in which an alloc waits and nothing that is modelled can move.
struct Stall {
  struct Warpgroup {
    unsigned count = 0;
    /// The register op that set `count`, and the op that it stands at.
    const Event *last = nullptr, *blockedAt = nullptr;
    /// A dealloc that it would come to if it could go on.
    const Event *laterDealloc = nullptr;
  };
  std::vector<Warpgroup> warpgroups;
};

/// An op that is wrong for the count with which a warpgroup comes to it.
struct Misuse {
  enum Kind { Direction, CallWithTooFew, MissingSync } kind;
  const Event *op = nullptr, *last = nullptr;
  unsigned count = 0;
  /// False if it takes a path that may not exist.
  bool certain = false;
};

struct PoolSearchResult {
  std::optional<Stall> hang;
  /// False if the hang takes a path that may not exist.
  bool hangIsCertain = false;
  /// A branch on that path whose outcome is not known.
  SourceLocation doubtfulBranch;
  /// A stall that ends only if an unmodelled wait does.
  std::optional<Stall> wait;
  /// A state in which the pool can serve either of two allocs, but not both.
  std::optional<Stall> race;
  std::vector<Misuse> misuses;
  /// Whether the search stopped at its effort limit.
  bool gaveUp = false;
};

/// One route for each warpgroup. No register op may stand in a divergent
/// region.
PoolSearchResult searchPool(llvm::ArrayRef<Route> routes, unsigned entryCount);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_POOLSEARCH_H
