//===- Verdict.h - From runs and their faults to a verdict ----------------===//
//
// A fault makes the kernel `broken` if the given launch has it, or if a typical
// launch has it and no launch gets as far without it. Any other fault makes the
// kernel `conditional`. With no fault it is `safe`, unless a run has reached
// something that it could not follow, which makes it `unknown`.
//
// Only the kernel can rule a launch out, with a trap, an assert or a
// requirement. A launch that does not reach a fault's code says nothing about
// that fault.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_VERDICT_VERDICT_H
#define KOPT_LIB_VERDICT_VERDICT_H

#include "Launches/Trial.h"

namespace kopt::exec {

struct SyncAnswer {
  SyncReport report;
  std::optional<std::vector<BankConflict>> bankConflicts = {};
  std::vector<Finding> findings = {};
  /// Whether the deadlock that was found is a wait for registers in setmaxnreg.
  bool waitsForRegisters = false;
  /// The launch whose timeline the HTML report shows.
  std::optional<Launch> drawnLaunch = {};
  /// A launch has passed all its waits, and none of them depended on an input.
  bool waitsAlikeInAllLaunches = false;
};

/// More findings of one rule would mostly repeat the same mistake.
inline constexpr size_t kMostOfOneRule = 3;

inline constexpr llvm::StringLiteral kRefillPrecondition =
    "gives wrong results if a copy overtakes the loads of the bytes that it "
    "refills";

/// The finding has the default severity of its rule.
Finding toFinding(const Fault &fault, const SourceNames &source,
                  const KernelModel &model);

/// Turns the trials into a verdict. It runs nothing.
SyncAnswer reachVerdict(const KernelModel &model, const Layout &layout,
                        const LaunchInputs &inputs, const Trials &trials);

/// The answer for a kernel for which `needsNoLaunch` holds.
SyncAnswer safeOnAnyLaunch();

} // namespace kopt::exec

#endif // KOPT_LIB_VERDICT_VERDICT_H
