//===- Preconditions.h - Describing the launches that have a fault --------===//
//
// A precondition is fitted to the launches that were tried, and is not proven.
// kopt proposes simple statements about one or two inputs. It chooses the one
// that holds for the most launches with the fault, and for none without it.
// Where two fit equally well, the narrower wins.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_VERDICT_PRECONDITIONS_H
#define KOPT_LIB_VERDICT_PRECONDITIONS_H

#include "Launches/Trial.h"

namespace kopt::exec {

struct Precondition {
  /// For example `rows is odd`. Empty if no clean launch differs from the
  /// faulty one.
  std::string words;
  /// The faulty launches for which the precondition holds.
  llvm::SmallVector<const Trial *> witnesses;
};

/// Returns a few preconditions, none of which holds for a clean launch.
/// Together they describe the first faulty launch, and as many others as they
/// can.
std::vector<Precondition>
findPreconditions(const LaunchInputs &inputs,
                  llvm::ArrayRef<const Trial *> faulty,
                  llvm::ArrayRef<const Trial *> clean);

/// The one of `others` that differs from `trial` in the fewest inputs, and by
/// the least.
const Trial *nearestTo(const LaunchInputs &inputs, const Trial &trial,
                       llvm::ArrayRef<const Trial *> others);

} // namespace kopt::exec

#endif // KOPT_LIB_VERDICT_PRECONDITIONS_H
