//===- Parameters.h - The sizes that a file leaves to its user ------------===//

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
  /// Serves each context that is made from the registry, and must outlive it.
  void attachTo(mlir::DialectRegistry &registry);
  /// The value that was set, or else the file's own.
  int64_t declare(llvm::StringRef name, int64_t fallback);
  /// Fails if a value was set for a name that no parsed file has declared.
  llvm::Error checkAllAreDeclared() const;

private:
  std::map<std::string, int64_t> values;
  std::set<std::string> declared;
};

} // namespace kopt

#endif // KOPT_DIALECT_IR_PARAMETERS_H
