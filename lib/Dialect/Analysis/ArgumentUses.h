//===- ArgumentUses.h - What a kernel does with a by-value argument -------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_ARGUMENTUSES_H
#define KOPT_LIB_DIALECT_ANALYSIS_ARGUMENTUSES_H

#include "mlir/IR/Operation.h"

namespace kopt {

struct ArgumentUses {
  /// An op that uses the argument, or a part of it, as a tensor map.
  mlir::Operation *byTma = nullptr;
  /// An op that writes the argument, or through which its address escapes.
  mlir::Operation *mayWrite = nullptr;

  /// Follows the pointer through values, variables and calls.
  static ArgumentUses of(mlir::Value pointer);
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_ARGUMENTUSES_H
