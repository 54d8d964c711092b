//===- OrderProof.h - What comes first on every path of a graph -----------===//
//
// A run keeps vector clocks, which grow for ever. A proof for all launches
// needs only to know who is sure to have heard of the last time that something
// happened. That is one bit for each pair, and a forward dataflow analysis
// finds the bits that hold on all paths.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_ORDERPROOF_H
#define KOPT_LIB_HANGS_ORDERPROOF_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace kopt::exec {

/// A *fact* is the last time that something happened. A *holder* is whatever
/// has a clock in a run: a warp, or a phase of a barrier.
struct OrderStep {
  enum Kind : uint8_t {
    /// Holder `second` learns all that holder `first` knows.
    Tell,
    /// Fact `first` happens again, and only holder `second` knows.
    Happen,
    /// Fact `second` becomes what fact `first` is now.
    Copy,
    /// Holder `second` must know all facts of group `first`.
    Need,
    /// The same, but only on a path that has a `Watch` of the group anywhere.
    NeedIfWatched,
    Watch,
  };
  /// For a `Happen` that nobody knows of yet.
  static constexpr unsigned kNobody = UINT32_MAX;

  Kind kind;
  unsigned first, second;
};

struct OrderGraph {
  struct Edge {
    /// Null if the launch ends with it.
    std::optional<unsigned> target;
    llvm::ArrayRef<OrderStep> steps;
  };

  /// The first holders are warps.
  unsigned warps = 0, holders = 0, facts = 0;
  std::vector<llvm::SmallVector<unsigned, 2>> groups;
  /// By node. Every path starts at node 0.
  std::vector<llvm::SmallVector<Edge, 2>> edges;
};

struct UnmetNeed {
  unsigned node, edge, step;
};

/// Null if every need is met on every path.
std::optional<UnmetNeed> findUnmetNeed(const OrderGraph &graph);
/// The bytes that it takes.
uint64_t memoryFor(const OrderGraph &graph);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_ORDERPROOF_H
