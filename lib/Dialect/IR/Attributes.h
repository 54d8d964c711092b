//===- Attributes.h - The dialect's discardable attributes ----------------===//

#ifndef KOPT_LIB_DIALECT_IR_ATTRIBUTES_H
#define KOPT_LIB_DIALECT_IR_ATTRIBUTES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

#define GET_ATTRDEF_CLASSES
#include "Dialect/IR/KoptAttrs.h.inc"

namespace kopt {

/// On a kernel: "bump" or "pack".
inline constexpr llvm::StringLiteral kLayoutAttr = "kopt.smem_layout";
/// On a kernel: a SmemPlanAttr and a SignatureAttr, for the report.
inline constexpr llvm::StringLiteral kPlanAttr = "kopt.smem_plan";
inline constexpr llvm::StringLiteral kSignatureAttr = "kopt.signature";
/// On a kernel with buffers in tensor memory: a TmemPlanAttr.
inline constexpr llvm::StringLiteral kTmemPlanAttr = "kopt.tmem_plan";
/// On a kernel with `auto` counts: a RolesAttr. On a register op: its role's
/// index.
inline constexpr llvm::StringLiteral kRolesAttr = "kopt.roles";
inline constexpr llvm::StringLiteral kRoleAttr = "kopt.role";
/// On a kernel whose roles have names: a RoleNamesAttr.
inline constexpr llvm::StringLiteral kRoleNamesAttr = "kopt.role_names";
/// On gpu.dynamic_shared_memory: where it starts.
inline constexpr llvm::StringLiteral kOffsetAttr = "kopt.offset";
/// On an op of kopt's that replaces one of upstream's.
inline constexpr llvm::StringLiteral kAdoptedAttr = "kopt.adopted";
/// On a TMA load whose lifetime two kopt.smem.in_use ops give, and on the fence
/// that ends a kopt.tmem.wait. IR from version 0.1.0 has kopt.smem.load ops
/// with this attribute in place of kopt.smem.in_use.
inline constexpr llvm::StringLiteral kDrainedAttr = "kopt.drained";
/// On a kernel's argument that was a tensor map: its type.
inline constexpr llvm::StringLiteral kTensorMapAttr = "kopt.tensor_map";
/// On a kernel's argument: no running grid writes its array.
inline constexpr llvm::StringLiteral kConstantAttr = "kopt.constant";
/// On a module: finding ids.
inline constexpr llvm::StringLiteral kAllowAttr = "kopt.allow";
inline constexpr llvm::StringLiteral kDenyAttr = "kopt.deny";
/// On a gpu.binary: the report, as JSON.
inline constexpr llvm::StringLiteral kReportAttr = "kopt.report";
/// On a gpu.func's argument: replaces nvvm.grid_constant, which upstream allows
/// only on an llvm.func.
inline constexpr llvm::StringLiteral kGridConstantAttr = "kopt.grid_constant";

/// In a location: the name of a call that kopt has inlined.
inline constexpr llvm::StringLiteral kInlinedCallName = "kopt.call";

/// On a kernel: a verdict that version 0.1.0 recorded. Nothing reads it.
inline constexpr llvm::StringLiteral kRetiredPoolAttr = "kopt.pool";

/// The attributes whose values have a type of this dialect.
inline constexpr llvm::StringLiteral kTypedAttrs[] = {
    kPlanAttr, kTmemPlanAttr, kRolesAttr, kRoleNamesAttr, kSignatureAttr};

/// Serialises the kernel's attributes of this dialect as strings, because IR
/// with no kopt op left must load in tools that lack the dialect.
void serialiseAttributes(mlir::Operation *kernel);

/// Decodes one of `kTypedAttrs`. The value may be the attribute itself, its
/// serialised string, or the dictionary that version 0.1.0 wrote. Returns null
/// for anything else.
mlir::Attribute decodeAttribute(llvm::StringRef name, mlir::Attribute value);

template <typename Typed>
Typed getTypedAttr(mlir::Operation *kernel, llvm::StringRef name) {
  return mlir::dyn_cast_or_null<Typed>(
      decodeAttribute(name, kernel->getAttr(name)));
}

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_ATTRIBUTES_H
