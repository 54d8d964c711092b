//===- Parameters.h - Sizes that the user of a file can set ---------------===//

#ifndef KOPT_DIALECT_IR_PARAMETERS_H
#define KOPT_DIALECT_IR_PARAMETERS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <map>
#include <set>
#include <string>

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace kopt {

/// The values for a file's `#kopt.param`s. They take effect as it is parsed.
class Parameters {
public:
  /// Takes `NAME=VALUE`. A later value replaces an earlier one.
  llvm::Error set(llvm::StringRef assignment);
  /// Applies these values to every context that is made from the registry. This
  /// object must outlive those contexts.
  void attachTo(mlir::DialectRegistry &registry);
  /// Records the name, and returns the value set for it, or else `fallback`.
  int64_t declare(llvm::StringRef name, int64_t fallback);
  /// Fails if a value was set for a name that no parsed file has declared.
  llvm::Error checkAllAreDeclared() const;

private:
  std::map<std::string, int64_t> values;
  std::set<std::string> declared;
};

} // namespace kopt

#endif // KOPT_DIALECT_IR_PARAMETERS_H
