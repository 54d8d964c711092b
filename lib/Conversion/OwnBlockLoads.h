//===- OwnBlockLoads.h - TMA loads that need no hidden call ---------------===//

#ifndef KOPT_LIB_CONVERSION_OWNBLOCKLOADS_H
#define KOPT_LIB_CONVERSION_OWNBLOCKLOADS_H

#include "mlir/Pass/Pass.h"

namespace kopt {

/// From sm_120 on, ptxas compiles a bulk load to `shared::cluster` into a call,
/// and then ignores setmaxnreg. This pass rewrites each load that stays in its
/// block to use `shared::cta`. It runs on nvvm ops, while control flow is still
/// structured.
std::unique_ptr<mlir::Pass> createOwnBlockLoads();

} // namespace kopt

#endif // KOPT_LIB_CONVERSION_OWNBLOCKLOADS_H
