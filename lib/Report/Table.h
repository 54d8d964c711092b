//===- Table.h - The rows that describe a kernel --------------------------===//

#ifndef KOPT_LIB_REPORT_TABLE_H
#define KOPT_LIB_REPORT_TABLE_H

#include "kopt/Report/Report.h"

namespace kopt {

/// Labels and values, as both the terminal and the HTML page show them.
std::vector<std::pair<llvm::StringRef, std::string>>
tableRowsOf(const KernelReport &kernel);

/// For example `no fault in 7 launches`.
std::string summarise(const SyncReport &sync);

} // namespace kopt

#endif // KOPT_LIB_REPORT_TABLE_H
