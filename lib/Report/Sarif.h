//===- Sarif.h - Findings as SARIF 2.1.0, for code scanning ---------------===//

#ifndef KOPT_LIB_REPORT_SARIF_H
#define KOPT_LIB_REPORT_SARIF_H

#include "kopt/Report/Report.h"

#include "llvm/ADT/ArrayRef.h"

namespace kopt {

/// A finding whose own file does not exist is located at one of `inputs`.
void writeSarifOf(const Report &report, llvm::ArrayRef<std::string> inputs,
                  llvm::raw_ostream &os);

} // namespace kopt

#endif // KOPT_LIB_REPORT_SARIF_H
