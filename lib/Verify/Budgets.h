//===- Budgets.h - Limits that a project sets for its kernels -------------===//

#ifndef KOPT_LIB_VERIFY_BUDGETS_H
#define KOPT_LIB_VERIFY_BUDGETS_H

#include "kopt/Report/Report.h"

#include "llvm/ADT/ArrayRef.h"

namespace kopt {

/// Whether the symbol or its demangled form contains `pattern`, or matches it
/// as a glob or a regular expression.
bool matchesKernel(llvm::StringRef pattern, llvm::StringRef symbol);

// Each of these adds an error to the report for every kernel that fails it.
void requireSetmaxnreg(Report &report, llvm::StringRef pattern);
void enforceLimits(Report &report, std::optional<uint64_t> registers,
                   std::optional<uint64_t> localBytes,
                   std::optional<uint64_t> spillBytes);
void compareWithBaseline(Report &report, const Report &baseline);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_BUDGETS_H
