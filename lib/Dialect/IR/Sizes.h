//===- Sizes.h - Reading sizes that follow from parameters ----------------===//
//
// MLIR's own types take only literal sizes. kopt's forms take aliases and
// arithmetic too, and the parser turns each into a builtin type or attribute.
// So no pass, and no printed or stored IR, ever holds one of these forms.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DIALECT_IR_SIZES_H
#define KOPT_LIB_DIALECT_IR_SIZES_H

#include "mlir/IR/OpImplementation.h"

namespace kopt {

/// An integer, an alias of one, or an expression in parentheses.
mlir::ParseResult parseSize(mlir::AsmParser &parser, int32_t &size);

/// Sizes and an element type, as in `#rows x 64xbf16`.
mlir::ParseResult parseShape(mlir::AsmParser &parser,
                             llvm::SmallVectorImpl<int64_t> &shape,
                             mlir::Type &element);

/// The rest of `#kopt.param`, `#kopt.size` or `#kopt.sizes`, whose name has
/// been read. `type` may be null. Each is null after an error.
mlir::Attribute parseParameter(mlir::AsmParser &parser, mlir::Type type);
mlir::Attribute parseComputedSize(mlir::AsmParser &parser, mlir::Type type);
mlir::Attribute parseComputedSizes(mlir::AsmParser &parser);

/// The same for `!kopt.memref` and `!kopt.vector`.
mlir::Type parseSizedMemRef(mlir::AsmParser &parser);
mlir::Type parseSizedVector(mlir::AsmParser &parser);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_SIZES_H
