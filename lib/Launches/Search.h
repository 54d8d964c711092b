//===- Search.h - Finding a launch that exercises the protocol ------------===//
//
// Every input starts at 1, and the block's index at 0. If the kernel traps, the
// search first looks for values that it accepts. It then raises one input at a
// time, and keeps the value if the launch takes more branches or ends more
// phases, each counted up to three. It tries only inputs that an untrodden
// branch depends on, and runs only what bears on barriers.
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

/// Inputs that have to follow others, as two copies of one size do.
class Ties {
public:
  struct Tie {
    unsigned leader;
    uint64_t divisor;
  };

  bool follows(unsigned input) const { return ties.count(input); }
  void add(unsigned follower, Tie tie) { ties[follower] = tie; }
  /// The launch with one new value, and with all that follows from it.
  Launch change(const LaunchInputs &inputs, const Launch &launch,
                unsigned input, uint64_t value) const;

private:
  std::map<unsigned, Tie> ties;
};

struct SearchResult {
  /// The first launch that the kernel does not refuse, and the one that does
  /// the most. The latter finishes if any does.
  Trial *first = nullptr, *best = nullptr;
  /// One that comes to something which cannot be followed.
  Trial *lost = nullptr;
  Ties ties = {};
  /// The kernel reaches for a block that an invented cluster does not have.
  bool leavesCluster = false;
};

SearchResult searchLaunches(Runner &runner, const ClusterShape &shape);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_SEARCH_H
