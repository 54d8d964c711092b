//===- SourceLines.h - The lines that findings quote ----------------------===//

#ifndef KOPT_LIB_REPORT_SOURCELINES_H
#define KOPT_LIB_REPORT_SOURCELINES_H

#include "kopt/Support/SourceLocation.h"
#include "llvm/ADT/StringMap.h"
#include <vector>

namespace kopt {

/// Reads each file once.
class SourceLines {
public:
  /// Null if the file or the line is missing, or if the line is too long to
  /// quote.
  std::optional<llvm::StringRef> at(const SourceLocation &location);

private:
  llvm::StringMap<std::vector<std::string>> files;
};

} // namespace kopt

#endif // KOPT_LIB_REPORT_SOURCELINES_H
