//===- Fp8Conversions.h - arith's conversions to and from FP8 -------------===//

#ifndef KOPT_LIB_CONVERSION_FP8CONVERSIONS_H
#define KOPT_LIB_CONVERSION_FP8CONVERSIONS_H

#include "mlir/IR/Builders.h"

namespace kopt {

/// Null for any op but a conversion of f8E4M3FN or f8E5M2 that PTX has.
mlir::Value expandFp8Conversion(mlir::ImplicitLocOpBuilder &b,
                                mlir::Operation *op);

} // namespace kopt

#endif // KOPT_LIB_CONVERSION_FP8CONVERSIONS_H
