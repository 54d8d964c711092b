//===- LowerRings.h - Rings and TMA ops to mbarriers and copies -----------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_RINGS_LOWERRINGS_H
#define KOPT_LIB_DIALECT_TRANSFORMS_RINGS_LOWERRINGS_H

#include "Dialect/Analysis/Findings.h"
#include "kopt/Dialect/IR/Kopt.h"

namespace kopt {

/// If `waitLimitMs` is not 0, a wait traps after that many milliseconds.
void lowerRings(mlir::ModuleOp module, unsigned waitLimitMs,
                Reporter &reporter);

/// Replaces kopt.index, the kopt.grid ops, kopt.wgmma.commit,
/// kopt.wgmma.coordinates and kopt.wgmma.store_global.
void expandSmallOps(mlir::ModuleOp module);
/// The expansion contains a kopt.wgmma.coordinates, which still needs lowering.
void expandGlobalStore(WgmmaStoreGlobalOp op);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_RINGS_LOWERRINGS_H
