//===- LowerRoles.h - Roles to branches and register ops ------------------===//

#ifndef KOPT_LIB_DIALECT_TRANSFORMS_ROLES_LOWERROLES_H
#define KOPT_LIB_DIALECT_TRANSFORMS_ROLES_LOWERROLES_H

#include "Dialect/Analysis/Findings.h"

namespace kopt {

/// Lowers each kopt.warp_specialize.
void lowerRoles(mlir::ModuleOp module,
                llvm::ArrayRef<std::string> ptxasArguments, Reporter &reporter);

/// Returns a copy with its roles lowered, for a pass that must not change the
/// IR. Null if the module has no roles.
mlir::OwningOpRef<mlir::ModuleOp>
copyWithRolesLowered(mlir::ModuleOp module,
                     llvm::ArrayRef<std::string> ptxasArguments,
                     Reporter &reporter);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_TRANSFORMS_ROLES_LOWERROLES_H
