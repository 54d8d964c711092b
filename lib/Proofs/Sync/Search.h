//===- Search.h - Finding a launch that exercises the protocol ------------===//
//
// Every word starts at 1, and the block's index at 0. The search raises one
// word at a time, and keeps the value if the launch then takes more branches or
// ends more phases, each counted up to three. It tries only words that an
// untrodden branch depends on, and is bounded by the ops that it runs, so its
// result does not depend on the machine.
//
// A correct kernel can deadlock on a launch that breaks its preconditions. So a
// launch that is stuck is held against the kernel only if it has no word at 0,
// and if no other word can be set so that it finishes, as when two parameters
// hold the same K. It is certain only if no launch that finishes gets as far on
// the barrier.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_SEARCH_H
#define KOPT_LIB_PROOFS_SYNC_SEARCH_H

#include "Proofs/Sync/Machine.h"

namespace kopt::interpreter {

struct Trial {
  Launch launch;
  Outcome outcome;

  bool finishes() const { return outcome.end == Outcome::Finished; }
};

struct SearchResult {
  /// The launch with which it began, and the one that does the most. The latter
  /// finishes if any does.
  Trial first, best;
  /// A launch that is stuck, and that counts against the kernel.
  std::optional<Trial> witness = {};
  bool isCertain = false;
  /// A launch that comes to something which cannot be followed.
  std::optional<Trial> lost = {};
  /// One that is stuck, and whose repair ran out of work.
  std::optional<Trial> undecided = {};
  /// Whether the cluster is too small.
  bool escapes = false;
};

/// The first launch has a bound of its own.
SearchResult searchLaunches(SlotFiles &files, uint64_t firstWork,
                            uint64_t searchWork);

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_SEARCH_H
