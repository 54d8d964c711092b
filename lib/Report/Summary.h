//===- Summary.h - A report that is too long to read, in brief ------------===//

#ifndef KOPT_LIB_REPORT_SUMMARY_H
#define KOPT_LIB_REPORT_SUMMARY_H

#include "kopt/Report/Report.h"

namespace kopt {

/// With more kernels than this, the command prints a summary.
inline constexpr size_t kScreenful = 24;

using Rows = std::vector<std::vector<std::string>>;

/// A row of headings, and then one for each file and target, the worst first.
Rows summariseKernels(const Report &report);

/// Findings of one kind.
struct FindingGroup {
  /// The worst, with short names in its message.
  Finding worst;
  /// Such as `1,254 kernels`.
  std::string extent;
  /// A line for each of the next few, and then one that counts the rest.
  std::vector<std::string> others;
};

/// The worst kind first.
std::vector<FindingGroup> groupFindings(const Report &report);

// The writers of kopt/Report/Report.h, in brief.
void writeBriefTable(const Report &report, llvm::raw_ostream &os);
void writeBriefDiagnostics(const Report &report, llvm::raw_ostream &os);
void writeBriefHtml(const Report &report, llvm::raw_ostream &os);

} // namespace kopt

#endif // KOPT_LIB_REPORT_SUMMARY_H
