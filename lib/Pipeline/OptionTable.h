//===- OptionTable.h - Every option, by name ------------------------------===//

#ifndef KOPT_LIB_PIPELINE_OPTIONTABLE_H
#define KOPT_LIB_PIPELINE_OPTIONTABLE_H

#include "kopt/Pipeline/Options.h"

#include "llvm/ADT/ArrayRef.h"

#include <variant>

namespace kopt {

struct OptionInfo {
  enum Reach {
    /// It changes only how a result is reached, judged or shown.
    Run,
    /// It changes the result, so it is part of the cache's key.
    Result,
    /// The same, and `kopt-pipeline` takes it too.
    Pipeline,
    /// The same, and it can be given for one kernel.
    Launch,
  };
  template <typename... Types>
  using FieldOf = std::variant<Types Options::*...>;

  /// A flag that is on by default starts with `no-`.
  llvm::StringLiteral name;
  /// Empty for a flag.
  llvm::StringLiteral valueName;
  FieldOf<bool, unsigned, std::string, std::vector<std::string>,
          std::optional<uint64_t>, std::optional<Dim3>>
      field;
  Reach reach;
  llvm::StringLiteral help;
  /// For a value that is more than text or a whole number. It sets the field,
  /// and returns what is wrong with the value, or nothing.
  std::string (*parse)(const OptionInfo &, Options &,
                       llvm::StringRef value) = nullptr;

  bool isFlag() const { return valueName.empty(); }
  bool isList() const {
    return std::holds_alternative<std::vector<std::string> Options::*>(field);
  }
  /// Without its `no-`.
  llvm::StringRef stem() const {
    return name.substr(name.starts_with("no-") ? 3 : 0);
  }
  /// Text that differs whenever the option's value does.
  std::string fingerprintIn(const Options &options) const;
};

/// The command line, the pass pipeline, the cache, the C API and Python all
/// know the options from this table.
llvm::ArrayRef<OptionInfo> allOptions();
/// A flag is found both with `no-` and without. Null for an unknown name.
const OptionInfo *findOption(llvm::StringRef name);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_OPTIONTABLE_H
