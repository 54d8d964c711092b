//===- LiveCode.h - The ops of a kernel that some thread can reach --------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_LIVECODE_H
#define KOPT_LIB_DIALECT_ANALYSIS_LIVECODE_H

#include "Dialect/Analysis/Kernel.h"

namespace kopt {

/// Builds a model at the first question, so ask only before reporting a fault.
class LiveCode {
public:
  explicit LiveCode(Kernel kernel) : kernel(std::move(kernel)) {}

  bool mayRun(mlir::Operation *op);

private:
  Kernel kernel;
  std::optional<llvm::DenseSet<mlir::Block *>> reached;
};

/// Whether the op runs only under some condition, and one of these constants is
/// first compared with a value that only the launch knows. That is how a bound
/// is checked, so the op may well never run with that index.
bool isBehindBoundsCheck(mlir::Operation *op, mlir::ValueRange indices);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_LIVECODE_H
