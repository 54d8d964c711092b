//===- Json.h - A report as JSON text -------------------------------------===//

#ifndef KOPT_LIB_REPORT_JSON_H
#define KOPT_LIB_REPORT_JSON_H

#include "kopt/Report/Report.h"

namespace kopt {

std::string toJson(const Report &report);

/// Escapes the control characters that JSON allows in a string, since a
/// terminal would act on them.
std::string escapeControls(llvm::StringRef json);

} // namespace kopt

#endif // KOPT_LIB_REPORT_JSON_H
