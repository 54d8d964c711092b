//===- HangProof.h - The proof that no launch of a kernel hangs -----------===//
//
// The claim: for any grid, any arguments and any contents of memory that meet
// the kernel's requirements, every warp exits or the launch traps.
//
// The method. The executor runs one cluster with the launch unknown. A guide
// keeps a *term*, or symbolic expression, for each unknown value
// (SymbolicRun.h). The run pauses each warp at the start of each iteration of a
// loop, and lets the roles advance in step (Pacing.h). At each pause the state
// has two parts. Its *numbers*, such as each ring's stage and parity, take
// finitely many values. Its terms, such as the loops' counters, are joined into
// an invariant (Symbolic/Invariant.h). So the states form a finite graph
// (StateGraph.h).
//
// For a producer that counts `left` down from `n` and a consumer that counts
// `step` up to `n`, the invariant is `left = n - v, step = v, 0 <= v < n`. From
// it, the solver shows that either both run another iteration or both leave.
//
// Why it is sound. One schedule of each launch is a path of the graph. No state
// of the graph is stuck, and no path is endless (CountedLoops.h, Cycles.h), so
// that schedule finishes. On every path, each signal and each wait is ordered
// so that it belongs to the same phase in every other schedule (PhaseOrder.h),
// which then finishes too. Waits for registers are left to the proof of the
// register pool, which assumes exactly what this proof shows.
//
// What it assumes. No access goes out of bounds and overwrites a barrier.
// `HangProof::assumptions` lists any further assumptions that a proof has used.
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
  /// Looks up a tensor map among the parameters, by its generic address.
  llvm::function_ref<MapFacts(uint64_t address)> mapAt;
  uint64_t mostWork = 0;
  /// Once no launch can hang, try to show that none has any other fault.
  bool wantsAllChecks = false;
};

/// One input of a launch in which the proof gets stuck.
struct SuspectValue {
  TermInput input;
  /// The value is that of an element which the parameter points to.
  bool isInMemory = false;
  uint64_t value = 0;
};
using SuspectLaunch = llvm::SmallVector<SuspectValue, 4>;

struct HangProof {
  /// The remark that says why the proof has failed. Null if no launch can hang.
  std::optional<Finding> unproven = {};
  /// The proof has failed at a state in which no warp can continue.
  bool isStuck = false;
  std::vector<SuspectLaunch> suspects = {};
  std::vector<std::string> assumptions = {};
  /// No launch has a fault in shared or tensor memory either.
  bool passesAllChecks = false;
};

/// If a quick attempt fails, tries a slower one, unless `isRefuted` finds a
/// fault in the suspect launches of the first.
HangProof proveHangFree(const HangProblem &problem,
                        llvm::function_ref<bool(const HangProof &)> isRefuted);

/// Proves only that all loops end, which is enough for a kernel whose waits do
/// not depend on the launch. The result holds for any shape of block.
HangProof proveLoopsEnd(const HangProblem &problem);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_HANGPROOF_H
