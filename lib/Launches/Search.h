//===- Search.h - Finding a launch that exercises the barriers ------------===//
//
// Every input starts at 1, and the block's index at 0. If the kernel traps, the
// search first looks for values that the kernel accepts. It then raises one
// input at a time, and keeps the value if the launch takes more branches or
// ends more phases, each counted up to three. It tries only the inputs that a
// branch with a rarely taken side depends on, and runs only the code that
// affects barriers.
//
// Raising one of two copies of a size makes a correct kernel hang. So a launch
// that hangs counts as typical only if no other input can be tied to the raised
// one so that it finishes.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_LAUNCHES_SEARCH_H
#define KOPT_LIB_LAUNCHES_SEARCH_H

#include "Launches/Runner.h"

namespace kopt::exec {

/// Inputs that have to change with others, as two copies of one size do. A
/// follower is its leader over a divisor, rounded up.
class Ties {
public:
  struct Tie {
    unsigned leader;
    uint64_t divisor;
  };

  bool follows(unsigned input) const { return ties.count(input); }
  void add(unsigned follower, Tie tie) { ties[follower] = tie; }
  /// Returns the launch with one input changed, and all followers updated.
  Launch change(const LaunchInputs &inputs, const Launch &launch,
                unsigned input, uint64_t value) const;

private:
  std::map<unsigned, Tie> ties;
};

struct SearchResult {
  /// The first launch that does not trap, and the launch that covers the most.
  /// The latter finishes if any does.
  Trial *first = nullptr, *best = nullptr;
  /// A launch that reaches something which the executor cannot follow.
  Trial *lost = nullptr;
  Ties ties = {};
  /// The kernel addresses a block that the invented cluster does not have.
  bool leavesCluster = false;
};

SearchResult searchLaunches(Runner &runner, const ClusterShape &shape);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_SEARCH_H
