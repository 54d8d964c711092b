//===- Preconditions.h - When a fault shows, in words ---------------------===//
//
// A precondition is fitted to the launches that were tried, and is no proof. Of
// some simple statements about one or two inputs, it is the one that holds for
// the most launches with the fault and for none without it. Where two fit
// alike, the narrower wins.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_VERDICT_PRECONDITIONS_H
#define KOPT_LIB_VERDICT_PRECONDITIONS_H

#include "Launches/Trial.h"

namespace kopt::exec {

struct Precondition {
  /// For example `rows is odd`. Empty if no launch tells.
  std::string words;
  /// The launches with the fault that it describes.
  llvm::SmallVector<const Trial *> witnesses;
};

/// Each holds for none of the clean launches. Together they describe the first
/// of the faulty ones, and as many others as a few can.
std::vector<Precondition>
findPreconditions(const LaunchInputs &inputs,
                  llvm::ArrayRef<const Trial *> faulty,
                  llvm::ArrayRef<const Trial *> clean);

/// The one that differs from it in the fewest inputs, and by the least.
const Trial *nearestTo(const LaunchInputs &inputs, const Trial &trial,
                       llvm::ArrayRef<const Trial *> others);

} // namespace kopt::exec

#endif // KOPT_LIB_VERDICT_PRECONDITIONS_H
