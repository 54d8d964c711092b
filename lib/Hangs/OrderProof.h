//===- OrderProof.h - Orderings that hold on every path of a graph --------===//
//
// A run keeps vector clocks, which grow without bound. A proof for all launches
// needs to know only who is sure to be ordered after the latest occurrence of
// each event. That is one bit for each pair of observer and event, and a
// forward dataflow analysis finds the bits that hold on all paths.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_ORDERPROOF_H
#define KOPT_LIB_HANGS_ORDERPROOF_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace kopt::exec {

/// One step of the analysis. A *fact* is the latest occurrence of some event. A
/// *holder* is whatever has a vector clock in a run: a warp, or a phase of a
/// barrier. A holder *knows* a fact if it is ordered after it.
struct OrderStep {
  enum Kind : uint8_t {
    /// Holder `second` learns all that holder `first` knows.
    Inform,
    /// Fact `first` occurs again, and only holder `second` knows it.
    Occur,
    /// Fact `second` becomes what fact `first` is now.
    Copy,
    /// Holder `second` must know all facts of group `first`.
    Need,
    /// Like `Need`, but only on a path that has a `Watch` of the group
    /// anywhere.
    NeedIfWatched,
    Watch,
  };
  /// The holder of an `Occur` that nobody knows of yet.
  static constexpr unsigned kNobody = UINT32_MAX;

  Kind kind;
  unsigned first, second;
};

struct OrderGraph {
  struct Edge {
    /// The node that the edge leads to. Null if the launch ends with this edge.
    std::optional<unsigned> target;
    llvm::ArrayRef<OrderStep> steps;
  };

  /// The first holders are warps.
  unsigned warps = 0, holders = 0, facts = 0;
  std::vector<llvm::SmallVector<unsigned, 2>> groups;
  /// The edges out of each node. Every path starts at node 0.
  std::vector<llvm::SmallVector<Edge, 2>> edges;
};

struct UnmetNeed {
  unsigned node, edge, step;
};

/// Null if every need is met on every path.
std::optional<UnmetNeed> findUnmetNeed(const OrderGraph &graph);
/// The bytes of memory that `findUnmetNeed` takes for the graph.
uint64_t memoryFor(const OrderGraph &graph);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_ORDERPROOF_H
