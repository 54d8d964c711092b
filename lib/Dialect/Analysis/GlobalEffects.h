//===- GlobalEffects.h - What an op does that other threads can see -------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_GLOBALEFFECTS_H
#define KOPT_LIB_DIALECT_ANALYSIS_GLOBALEFFECTS_H

#include "mlir/IR/Operation.h"

namespace kopt {

struct GlobalAccess {
  /// The function's argument that the address or the tensor map comes from.
  /// Null if that is not known.
  mlir::BlockArgument array;
  bool writes = false;
  /// By TMA or a bulk copy.
  bool viaAsyncProxy = false;

  /// Any two arrays may be one, unless either is marked `llvm.noalias` or
  /// `kopt.constant`.
  bool mayOverlap(const GlobalAccess &other) const;
};

/// The answer errs towards an effect. That of a call is its callees'.
struct GlobalEffects {
  llvm::SmallVector<GlobalAccess, 1> accesses;
  /// A fence, or an atomic or volatile access, which can tell any thread of the
  /// grid, or the host, that earlier writes are there.
  bool signals = false;
  /// A barrier or an arrival, which tells threads of the cluster.
  bool synchronises = false;

  /// The ops in its regions do not count.
  static GlobalEffects of(mlir::Operation *op,
                          mlir::SymbolTableCollection &symbols);
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_GLOBALEFFECTS_H
