//===- PairWalk.h - Two threads, walked through a kernel side by side -----===//
//
// The two threads meet at the barriers that both wait at, and go the same way
// at a decision that they are sure to agree on.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_REUSE_PAIRWALK_H
#define KOPT_LIB_PROOFS_REUSE_PAIRWALK_H

#include "Proofs/Reuse/Footprint.h"

namespace kopt {

/// The numbers of barriers. Threads meet at the relaxed one, which orders
/// nothing.
enum : unsigned {
  kClusterBarrier,
  kRelaxedClusterBarrier,
  kHypotheticalBarrier,
  kFirstNamedBarrier
};

/// One class of threads, and what it does.
struct Walker {
  const Route *route;
  Footprints footprints;
  /// For each step, the number of its barrier, if it has one that may order
  /// accesses.
  std::vector<std::optional<unsigned>> barriers;
  /// For each step, the buffers that any thread touches before it and after it.
  std::vector<llvm::BitVector> before, after;
};

/// Adds to `conflicts` the buffers that the two threads can use at the same
/// time, and fills in their `before` and `after`. `shared` has a bit for each
/// barrier that both wait at. Each step reduces `budget`. Returns false if the
/// budget runs out, or if there are too many states.
bool walkPair(Walker &first, Walker &second, const llvm::BitVector &shared,
              bool sameBlock, std::vector<llvm::BitVector> &conflicts,
              int64_t &budget);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REUSE_PAIRWALK_H
