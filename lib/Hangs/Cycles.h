//===- Cycles.h - Why no path of a state graph goes on for ever -----------===//
//
// A path without end would stay in one strongly connected component. If some
// warp is inside a counted loop in all of that component, the path can start
// only so many rounds of it. So those edges can go, and the same is asked of
// what is left. That ends a consumer that runs until its producer tells it to
// stop.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_CYCLES_H
#define KOPT_LIB_HANGS_CYCLES_H

#include "Hangs/CountedLoops.h"

namespace kopt::exec {

struct LoopGraph {
  /// Where one warp is in a node.
  struct Place {
    /// The innermost loop around it, if any.
    const llvm::Loop *loop = nullptr;
    /// It starts a round of that loop on every edge out of the node.
    bool startsRound = false;
    /// Some lanes are before that place, and may run first.
    bool hasLanesBehind = false;
  };
  struct Node {
    std::vector<Place> places;
    llvm::SmallVector<unsigned, 2> next;
  };
  std::vector<Node> nodes;
};

/// For a kernel with a loop that does not count. It gives one that some path
/// may go round for ever. Null if every path ends.
const llvm::Loop *findEndlessLoop(const LoopGraph &graph,
                                  const CountedLoops &loops);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_CYCLES_H
