//===- Fp8Conversions.h - arith's conversions to and from FP8 -------------===//

#ifndef KOPT_LIB_CONVERSION_FP8CONVERSIONS_H
#define KOPT_LIB_CONVERSION_FP8CONVERSIONS_H

#include "mlir/IR/Builders.h"

namespace kopt {

/// Expands a conversion to or from f8E4M3FN or f8E5M2. Returns null for any
/// other op, and for a rounding mode that PTX lacks.
mlir::Value expandFp8Conversion(mlir::ImplicitLocOpBuilder &b,
                                mlir::Operation *op);

} // namespace kopt

#endif // KOPT_LIB_CONVERSION_FP8CONVERSIONS_H
