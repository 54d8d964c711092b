//===- Judgement.h - How serious each fault of the trials is --------------===//

#ifndef KOPT_LIB_VERDICT_JUDGEMENT_H
#define KOPT_LIB_VERDICT_JUDGEMENT_H

#include "Verdict/Preconditions.h"

namespace kopt::exec {

/// One mistake in the kernel, and what all the trials show of it.
struct Judgement {
  /// The fault as it appears in the first of `faulty`.
  const Fault *fault = nullptr;
  bool isBroken = false;
  Severity severity = Severity::Remark;
  /// The trials that have the fault, with the best one to report first.
  llvm::SmallVector<const Trial *> faulty = {};
  /// The trials that reach the fault's code without the fault. If there are
  /// none, all trials without the fault.
  llvm::SmallVector<const Trial *> clean = {};
};

/// Returns the most severe first.
std::vector<Judgement> judgeFaults(const KernelModel &model,
                                   const LaunchInputs &inputs,
                                   const Trials &trials);

/// Whether the verdict takes the trial into account.
inline bool counts(const Trial &trial) {
  return !trial.isDiscarded && trial.outcome.end != Outcome::Trapped;
}

} // namespace kopt::exec

#endif // KOPT_LIB_VERDICT_JUDGEMENT_H
