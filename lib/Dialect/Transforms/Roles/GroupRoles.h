//===- GroupRoles.h - From roles of warps to warpgroups -------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_ROLES_GROUPROLES_H
#define KOPT_LIB_DIALECT_TRANSFORMS_ROLES_GROUPROLES_H

#include "kopt/Dialect/IR/Kopt.h"

namespace kopt {

/// Registers change for a whole warpgroup. So the roles that share a warpgroup
/// become one role, which branches on the warp. Returns the op that replaces
/// `op`.
WarpSpecializeOp groupByWarpgroups(WarpSpecializeOp op);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_ROLES_GROUPROLES_H
