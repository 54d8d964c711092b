//===- Json.h - A report as JSON text -------------------------------------===//

#ifndef KOPT_LIB_REPORT_JSON_H
#define KOPT_LIB_REPORT_JSON_H

#include "kopt/Report/Report.h"

namespace kopt {

std::string toJson(const Report &report);

/// JSON lets some control characters stand in a string, and a terminal obeys
/// them.
std::string escapeControls(llvm::StringRef json);

} // namespace kopt

#endif // KOPT_LIB_REPORT_JSON_H
