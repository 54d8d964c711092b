//===- OptionTable.h - Every option, by name ------------------------------===//

#ifndef KOPT_LIB_PIPELINE_OPTIONTABLE_H
#define KOPT_LIB_PIPELINE_OPTIONTABLE_H

#include "kopt/Pipeline/Options.h"

#include "llvm/ADT/ArrayRef.h"

namespace kopt {

struct OptionInfo {
  llvm::StringLiteral name;
  /// Empty for a flag.
  llvm::StringLiteral valueName;
  llvm::StringLiteral help;
  /// Returns what is wrong with the value, or nothing.
  std::string (*apply)(Options &options, llvm::StringRef value);
};

/// The command line, the C API and Python all set options through this table.
llvm::ArrayRef<OptionInfo> allOptions();

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_OPTIONTABLE_H
