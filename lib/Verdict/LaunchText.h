//===- LaunchText.h - A launch in words, and as a command -----------------===//

#ifndef KOPT_LIB_VERDICT_LAUNCHTEXT_H
#define KOPT_LIB_VERDICT_LAUNCHTEXT_H

#include "Launches/Trial.h"

namespace kopt::exec {

/// The input's value as it is printed: signed, and in blocks instead of
/// clusters.
int64_t shownValueOf(const LaunchInputs &inputs, unsigned input,
                     const Launch &launch);
/// For example `k`, or `the block index`.
std::string nameOfInput(const LaunchInputs &inputs, unsigned input);
std::string formatInputValue(const LaunchInput &input, int64_t value);
/// For example `4` or `4 x 2`.
std::string formatExtent(Dim3 extent, llvm::StringRef separator = " x ");

/// For example `grid 2, k=704`. It names only the inputs that the run depends
/// on.
std::string describeLaunch(const LaunchInputs &inputs, const Trial &trial);
/// A shell command that checks the trial's launch again.
std::string commandFor(const LaunchInputs &inputs, const Trial &trial);

} // namespace kopt::exec

#endif // KOPT_LIB_VERDICT_LAUNCHTEXT_H
