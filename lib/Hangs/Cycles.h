//===- Cycles.h - Proving that no path of a state graph is endless --------===//
//
// An endless path would stay in one strongly connected component. If some warp
// is inside a counted loop throughout that component, the path can start only a
// finite number of that loop's iterations. So the edges that start one are
// removed, and the remaining components are examined in the same way. This
// shows that a consumer ends if it runs until its producer signals it to stop.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_CYCLES_H
#define KOPT_LIB_HANGS_CYCLES_H

#include "Hangs/CountedLoops.h"

namespace kopt::exec {

struct LoopGraph {
  /// Where one warp is in a node.
  struct Place {
    /// The innermost loop around the warp, if any.
    const llvm::Loop *loop = nullptr;
    /// The warp starts an iteration of that loop on every edge out of the node.
    bool startsRound = false;
    /// Some lanes are at an earlier place in the code, and may run first.
    bool hasLanesBehind = false;
  };
  struct Node {
    std::vector<Place> places;
    llvm::SmallVector<unsigned, 2> next;
  };
  std::vector<Node> nodes;
};

/// Returns a loop that some path may repeat forever, or null if every path
/// ends. The kernel must have an uncounted loop.
const llvm::Loop *findEndlessLoop(const LoopGraph &graph,
                                  const CountedLoops &loops);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_CYCLES_H
