//===- HangProof.h - The proof that no launch of a kernel hangs -----------===//
//
// The claim: for any grid, any arguments and any contents of memory that meet
// the kernel's requirements, every warp exits or the launch traps.
//
// The method. The executor runs one cluster with the launch unknown, and with a
// guide that keeps a term for each unknown value (SymbolicRun.h). It holds each
// warp at the start of each round of a loop, and lets the roles go on in step
// (Pacing.h). At each pause the state has two parts. Its numbers, such as each
// ring's stage and parity, take finitely many values. Its terms, such as the
// loops' counters, are joined into an invariant (Symbolic/Invariant.h). So the
// states form a finite graph (StateGraph.h).
//
// For a producer that counts `left` down from `n` and a consumer that counts
// `step` up to `n`, the invariant is `left = n - v, step = v, 0 <= v < n`. With
// it, the solver shows that either both go round again or both leave.
//
// Why it is sound. One schedule of each launch is a path of the graph. No state
// of the graph is stuck, and no path goes on for ever (CountedLoops.h,
// Cycles.h), so that schedule finishes. On every path, each signal and each
// wait is ordered so that it counts for the same phase in every other schedule
// (PhaseOrder.h), which then finishes too. Waits for registers are left to the
// proof of the pool, which assumes just what this one shows.
//
// What it assumes. No access leaves its buffer, and so overwrites a barrier.
// Beyond that, `assumptions` lists what it has used.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_HANGPROOF_H
#define KOPT_LIB_HANGS_HANGPROOF_H

#include "Checks/Names.h"
#include "Hangs/LaunchTerms.h"

namespace kopt::exec {

struct HangProblem {
  const Setup &setup;
  const Paths &paths;
  const SourceNames &source;
  /// For a tensor map among the parameters, by its generic address.
  llvm::function_ref<MapFacts(uint64_t address)> mapAt;
  uint64_t mostWork = 0;
  /// Once no launch can hang, try to show that none has any other fault.
  bool wantsAllChecks = false;
};

/// One input of a launch in which the proof gets stuck.
struct SuspectValue {
  TermInput input;
  /// It is that of an element which the parameter points to.
  bool isInMemory = false;
  uint64_t value = 0;
};
using SuspectLaunch = llvm::SmallVector<SuspectValue, 4>;

struct HangProof {
  /// Null if no launch can hang.
  std::optional<Finding> doubt = {};
  /// The doubt is about a state in which no warp can go on.
  bool isStuck = false;
  std::vector<SuspectLaunch> suspects = {};
  std::vector<std::string> assumptions = {};
  /// No launch has a fault in shared or tensor memory either.
  bool passesAllChecks = false;
};

/// After a quick attempt that fails, it tries a slower one, unless `isRefuted`
/// finds a fault in the launches that the first suspects.
HangProof proveHangFree(const HangProblem &problem,
                        llvm::function_ref<bool(const HangProof &)> isRefuted);

/// The part of that proof for a kernel whose waits no launch can change. It
/// holds for any shape of block.
HangProof proveLoopsEnd(const HangProblem &problem);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_HANGPROOF_H
