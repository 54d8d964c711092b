//===- EdgeValues.h - Input values that are likely to show a fault --------===//

#ifndef KOPT_LIB_LAUNCHES_EDGEVALUES_H
#define KOPT_LIB_LAUNCHES_EDGEVALUES_H

#include "Launches/LaunchInputs.h"

namespace kopt::exec {

/// The constants that the code compares an input with, or divides it by. Those
/// nearest to the instruction that reads the input come first.
llvm::SmallVector<uint64_t> constantsNear(const LaunchInput &input);

/// Values with which a count of tiles just passes a constant that the code
/// compares it with, as k = 6464 does for `min(k / 64, 100)`.
llvm::SmallVector<uint64_t> valuesPastLimits(const LaunchInput &input);

/// Values to try for an input that is `value` in a launch that works: counts of
/// 0, sizes that are no multiple of the tile, an index of -1, one step past a
/// limit, and other block indices. The likeliest to show a fault come first.
llvm::SmallVector<uint64_t> edgeValuesOf(const LaunchInput &input,
                                         uint64_t value);

/// Whether the value fits the input as a positive number.
inline bool fits(const LaunchInput &input, uint64_t value) {
  return llvm::isUIntN(8 * input.bytes - 1, value);
}

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_EDGEVALUES_H
