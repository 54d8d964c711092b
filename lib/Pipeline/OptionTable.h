//===- OptionTable.h - Every option, by name ------------------------------===//

#ifndef KOPT_LIB_PIPELINE_OPTIONTABLE_H
#define KOPT_LIB_PIPELINE_OPTIONTABLE_H

#include "kopt/Pipeline/Options.h"

#include "llvm/ADT/ArrayRef.h"

#include <variant>

namespace kopt {

struct OptionInfo {
  enum Reach {
    /// The option changes only how a result is computed, judged or shown.
    Run,
    /// The option changes the result, so it is part of the cache key.
    Result,
    /// Like `Result`, and `kopt-pipeline` accepts the option too.
    Pipeline,
    /// Like `Pipeline`, and the option can be given for a single kernel.
    Launch,
  };
  /// The section of the help that lists the option, in their order.
  enum Topic {
    Output,
    CompileOutput,
    RunOutput,
    Selection,
    Compiling,
    Launching,
    Findings,
    Toolchain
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
  Topic topic;
  llvm::StringLiteral help;
  /// Parses a value that is not plain text or a whole number, and sets the
  /// field. Returns an error message, or "" on success.
  std::string (*parse)(const OptionInfo &, Options &,
                       llvm::StringRef value) = nullptr;

  bool isFlag() const { return valueName.empty(); }
  bool isList() const {
    return std::holds_alternative<std::vector<std::string> Options::*>(field);
  }
  /// The name without its `no-`.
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
