//===- Names.h - How reports format their values --------------------------===//

#ifndef KOPT_LIB_REPORT_NAMES_H
#define KOPT_LIB_REPORT_NAMES_H

#include "kopt/Report/Report.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringExtras.h"

namespace kopt {

/// The names of an enum's values, in order. The argument selects the enum.
llvm::ArrayRef<llvm::StringLiteral> enumNames(Severity);
llvm::ArrayRef<llvm::StringLiteral> enumNames(RegisterChange::Direction);
llvm::ArrayRef<llvm::StringLiteral> enumNames(SetmaxnregStatus);
llvm::ArrayRef<llvm::StringLiteral> enumNames(PoolVerdict);
llvm::ArrayRef<llvm::StringLiteral> enumNames(WgmmaStatus);
llvm::ArrayRef<llvm::StringLiteral> enumNames(ParameterWrite);
llvm::ArrayRef<llvm::StringLiteral> enumNames(SyncVerdict);
llvm::ArrayRef<llvm::StringLiteral> enumNames(HungWarps::State);
llvm::ArrayRef<llvm::StringLiteral> enumNames(TimelineMark::Kind);

template <typename Enum>
llvm::StringRef nameOf(Enum value) {
  return enumNames(value)[size_t(value)];
}

/// For example `24/240/240`.
template <typename Range>
std::string joinNumbers(const Range &numbers, llvm::StringRef separator) {
  return llvm::join(
      llvm::map_range(numbers, [](uint64_t n) { return llvm::utostr(n); }),
      separator);
}

/// For example `1 kernel` or `1,254 kernels`.
std::string counted(uint64_t count, llvm::StringRef noun);

/// The kernel's source location, or only its file if that is unknown.
inline SourceLocation locationOfKernel(const KernelReport &kernel) {
  return kernel.location.file.empty() ? SourceLocation{kernel.file}
                                      : kernel.location;
}

/// For example `dec 24, inc 240`.
std::string joinChanges(llvm::ArrayRef<RegisterChange> changes);

/// `text`, with bytes that are not UTF-8 replaced.
std::string validUtf8(llvm::StringRef text);

/// Returns valid UTF-8, with each control character replaced by the result of
/// `replacementFor`.
std::string
replaceControls(llvm::StringRef text,
                llvm::function_ref<std::string(unsigned)> replacementFor);

/// Replaces control characters with `?`. Names come from the input, and must
/// not control the terminal.
std::string printable(llvm::StringRef text);

/// The demangled form of a C++ symbol; any other name as it is.
std::string readableName(llvm::StringRef symbol);

} // namespace kopt

#endif // KOPT_LIB_REPORT_NAMES_H
