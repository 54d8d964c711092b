//===- SourceLocation.h - A location in the user's input ------------------===//

#ifndef KOPT_SUPPORT_SOURCELOCATION_H
#define KOPT_SUPPORT_SOURCELOCATION_H

#include "llvm/ADT/StringRef.h"

#include <string>
#include <tuple>

namespace kopt {

/// Parts that are not known are empty or 0.
struct SourceLocation {
  std::string file;
  unsigned line = 0;
  unsigned column = 0;

  /// `file:line:column`, without the parts that are not known.
  std::string str() const;
  static SourceLocation parse(llvm::StringRef text);

  bool operator==(const SourceLocation &other) const {
    return std::tie(line, column, file) ==
           std::tie(other.line, other.column, other.file);
  }
};

} // namespace kopt

#endif // KOPT_SUPPORT_SOURCELOCATION_H
