//===- Attributes.h - The names of the dialect's discardable attributes ---===//

#ifndef KOPT_LIB_DIALECT_IR_ATTRIBUTES_H
#define KOPT_LIB_DIALECT_IR_ATTRIBUTES_H

#include "llvm/ADT/StringRef.h"

namespace kopt {

/// On a kernel: "bump" or "pack".
inline constexpr llvm::StringLiteral kLayoutAttr = "kopt.smem_layout";
/// On a kernel: what the passes found out, for the report.
inline constexpr llvm::StringLiteral kPlanAttr = "kopt.smem_plan";
inline constexpr llvm::StringLiteral kPoolAttr = "kopt.pool";
inline constexpr llvm::StringLiteral kSignatureAttr = "kopt.signature";
/// On a kernel with `auto` counts: its roles. On a register op: its role's
/// index.
inline constexpr llvm::StringLiteral kRolesAttr = "kopt.roles";
inline constexpr llvm::StringLiteral kRoleAttr = "kopt.role";
/// On gpu.dynamic_shared_memory: where it starts.
inline constexpr llvm::StringLiteral kOffsetAttr = "kopt.offset";
/// On a module: finding ids.
inline constexpr llvm::StringLiteral kAllowAttr = "kopt.allow";
inline constexpr llvm::StringLiteral kDenyAttr = "kopt.deny";
/// On a gpu.binary: the report, as JSON.
inline constexpr llvm::StringLiteral kReportAttr = "kopt.report";
/// On a gpu.func's argument: stands in for nvvm.grid_constant, which upstream
/// allows only on an llvm.func.
inline constexpr llvm::StringLiteral kGridConstantAttr = "kopt.grid_constant";

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_ATTRIBUTES_H
