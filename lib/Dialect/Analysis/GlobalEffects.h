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
  /// The access is made by TMA or by a bulk copy.
  bool viaAsyncProxy = false;

  /// Any two arrays may alias, unless either is marked `llvm.noalias` or
  /// `kopt.constant`.
  bool mayOverlap(const GlobalAccess &other) const;
};

/// Conservative: an op that may have an effect is taken to have it. A call has
/// the effects of its callees.
struct GlobalEffects {
  llvm::SmallVector<GlobalAccess, 1> accesses;
  /// The op is a fence, or an atomic or volatile access. It can signal to any
  /// thread of the grid, or to the host, that earlier writes are visible.
  bool signals = false;
  /// The op is a barrier or an arrival, which signals threads of the cluster.
  bool synchronises = false;

  /// Does not include the ops nested in the op's regions.
  static GlobalEffects of(mlir::Operation *op,
                          mlir::SymbolTableCollection &symbols);
};

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_GLOBALEFFECTS_H
