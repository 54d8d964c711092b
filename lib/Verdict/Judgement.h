//===- Judgement.h - What the trials say of each fault --------------------===//

#ifndef KOPT_LIB_VERDICT_JUDGEMENT_H
#define KOPT_LIB_VERDICT_JUDGEMENT_H

#include "Verdict/Preconditions.h"

namespace kopt::exec {

/// One mistake, as all the launches show it.
struct Judgement {
  /// In the first of the launches that have it.
  const Fault *fault = nullptr;
  bool isBroken = false;
  Severity severity = Severity::Remark;
  /// The most telling first.
  llvm::SmallVector<const Trial *> faulty = {};
  /// Those that reach its code without it, or else all that are without it.
  llvm::SmallVector<const Trial *> clean = {};
};

/// The worst first.
std::vector<Judgement> judgeFaults(const KernelModel &model,
                                   const LaunchInputs &inputs,
                                   const Trials &trials);

/// Whether a trial counts at all.
inline bool counts(const Trial &trial) {
  return !trial.isVoid && trial.outcome.end != Outcome::Trapped;
}

} // namespace kopt::exec

#endif // KOPT_LIB_VERDICT_JUDGEMENT_H
