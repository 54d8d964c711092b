//===- Findings.h - Findings as MLIR diagnostics, and back ----------------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_FINDINGS_H
#define KOPT_LIB_DIALECT_ANALYSIS_FINDINGS_H

#include "Dialect/Analysis/Kernel.h"
#include "Report/Catalogue.h"

#include "mlir/IR/Operation.h"

namespace kopt {

/// The innermost file location: for inlined code, the op's own line.
SourceLocation toSourceLocation(mlir::Location location);
mlir::Location toLocation(mlir::MLIRContext *context,
                          const SourceLocation &location);

/// Records the location to report if kopt crashes. The last one counts.
void noteWorkOn(mlir::Location location);
/// Notes each op that a pattern or a pass is applied to, unless the context has
/// a handler for actions already.
void noteWorkIn(mlir::MLIRContext &context);

/// Emits findings as diagnostics, under the allow and deny lists of the module.
class Reporter {
public:
  explicit Reporter(mlir::Operation *anchor);

  /// The kernel that findings are about, unless they name one.
  std::string kernel;

  llvm::ArrayRef<std::string> denied() const { return deny; }
  void applyPolicyTo(Finding &finding) const;
  void emit(Finding finding);
  void emit(llvm::Error error, mlir::Location fallback);
  /// Returns failure, so that a caller can stop with it.
  mlir::LogicalResult emit(Rule rule, mlir::Location location,
                           const llvm::Twine &message,
                           const llvm::Twine &fix = "",
                           std::vector<Note> notes = {});
  bool failed() const { return errorCount; }
  unsigned errors() const { return errorCount; }

private:
  mlir::MLIRContext *context;
  std::vector<std::string> allow, deny;
  unsigned errorCount = 0;
};

/// Calls `visit` on each kernel, with the reporter naming it.
void forEachKernel(mlir::ModuleOp module, Reporter &reporter,
                   llvm::function_ref<void(const Kernel &)> visit);

inline Note noteAt(mlir::Location location, const llvm::Twine &message) {
  return {toSourceLocation(location), message.str()};
}

/// A diagnostic that is not kopt's own becomes invalid input, with the cause
/// `otherwise` unless its text shows another.
Finding toFinding(mlir::Diagnostic &diagnostic,
                  Rule otherwise = Rule::SyntaxError);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_FINDINGS_H
