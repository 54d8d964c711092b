//===- LiveCode.h - The ops of a kernel that some thread can reach --------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_LIVECODE_H
#define KOPT_LIB_DIALECT_ANALYSIS_LIVECODE_H

#include "Dialect/Analysis/Kernel.h"

namespace kopt {

/// The first query builds a model, which is slow. So query only when about to
/// report a fault.
class LiveCode {
public:
  explicit LiveCode(Kernel kernel) : kernel(std::move(kernel)) {}

  bool mayRun(mlir::Operation *op);

private:
  Kernel kernel;
  std::optional<llvm::DenseSet<mlir::Block *>> reached;
};

/// Whether the op runs only under some condition, and one of the constant
/// `indices` is first compared with a value that is known only at launch. That
/// looks like a bounds check, so the op may well never run with that index.
bool isBehindBoundsCheck(mlir::Operation *op, mlir::ValueRange indices);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_LIVECODE_H
