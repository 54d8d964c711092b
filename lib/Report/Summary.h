//===- Summary.h - Summarising a long report ------------------------------===//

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
  /// The worst finding of the group, with short names in its message.
  Finding worst;
  /// The size of the group, such as `1,254 kernels`.
  std::string extent;
  /// One line for each of the next few findings, and then a line that counts
  /// those not shown.
  std::vector<std::string> others;
};

/// Returns the groups with the worst kind first.
std::vector<FindingGroup> groupFindings(const Report &report);

// Summarising versions of the writers in kopt/Report/Report.h.
void writeBriefTable(const Report &report, llvm::raw_ostream &os);
void writeBriefDiagnostics(const Report &report, llvm::raw_ostream &os);
void writeBriefHtml(const Report &report, llvm::raw_ostream &os);

} // namespace kopt

#endif // KOPT_LIB_REPORT_SUMMARY_H
