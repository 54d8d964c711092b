//===- ClusterOps.cpp - Verifiers of the ops between blocks ---------------===//

#include "kopt/Dialect/IR/Kopt.h"

using namespace kopt;
using namespace mlir;

/// The size of each block's part depends on the kernel's cluster size, so
/// kopt-lower-rings checks it.
LogicalResult ClusterReduceOp::verify() {
  if (!llvm::is_contained({"add", "min", "max"}, getKind()))
    return emitOpError() << "combines with add, min or max, got '" << getKind()
                         << "'";
  if (!llvm::is_contained({"cluster", "x", "y"}, getAlong()))
    return emitOpError() << R"(goes along "cluster", "x" or "y", got ")"
                         << getAlong() << "\"";
  auto whole = dyn_cast<VectorType>(getValue().getType()),
       share = dyn_cast<VectorType>(getType());
  if (getType() != getValue().getType() &&
      (!whole || !share || whole.getElementType() != share.getElementType() ||
       whole.getShape().drop_back() != share.getShape().drop_back()))
    return emitOpError() << "must return its operand's type, or a part of its "
                            "last dimension, got "
                         << getValue().getType() << " and " << getType();
  return success();
}
