//===- Kopt.h - The kopt dialect ------------------------------------------===//

#ifndef KOPT_DIALECT_IR_KOPT_H
#define KOPT_DIALECT_IR_KOPT_H

#include "kopt/Dialect/IR/Layout.h"
#include "kopt/Dialect/IR/Parameters.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "kopt/Dialect/IR/KoptOpsDialect.h.inc"

namespace kopt {
/// Whether the attribute is an integer that fits in 64 bits.
bool isSmallInteger(mlir::Attribute attribute);

mlir::LogicalResult verifyAttributeNames(mlir::Operation *op);

/// Refuses an attribute that the op does not define, unless its name has a
/// dialect prefix. Such an attribute would otherwise be silently ignored.
template <typename Op>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): mlir::Op derives.
struct KnownAttributesOnly : mlir::OpTrait::TraitBase<Op, KnownAttributesOnly> {
  static mlir::LogicalResult verifyTrait(mlir::Operation *op) {
    return verifyAttributeNames(op);
  }
};
} // namespace kopt

#define GET_TYPEDEF_CLASSES
#include "kopt/Dialect/IR/KoptOpsTypes.h.inc"

namespace kopt {
/// The bytes that one copy through the map moves.
uint64_t boxBytesOf(TensorMapType map);
} // namespace kopt

#define GET_OP_CLASSES
#include "kopt/Dialect/IR/KoptOps.h.inc"

#endif // KOPT_DIALECT_IR_KOPT_H
