//===- PrintedTypes.h - The types that kopt.print can show ----------------===//

#ifndef KOPT_LIB_DIALECT_IR_PRINTEDTYPES_H
#define KOPT_LIB_DIALECT_IR_PRINTEDTYPES_H

#include "Numerics/NumberType.h"

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace kopt {

/// The type in which a value, or each element of a vector, is printed. An
/// integer is widened to 64 bits. Null if the type cannot be printed.
inline std::optional<NumberType> printedTypeOf(mlir::Type type) {
  using namespace mlir;
  using Result = std::optional<NumberType>;
  constexpr int64_t kMostElements = 4096;
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.isScalable() || vector.getNumElements() > kMostElements
               ? std::nullopt
               : printedTypeOf(vector.getElementType());
  if (auto integer = dyn_cast<IntegerType>(type))
    return integer.getWidth() > 64                           ? Result()
           : integer.isUnsigned() || integer.getWidth() == 1 ? NumberType::U64
                                                             : NumberType::S64;
  return llvm::TypeSwitch<Type, Result>(type)
      .Case([](IndexType) { return NumberType::S64; })
      .Case([](Float4E2M1FNType) { return NumberType::E2M1; })
      .Case([](Float8E4M3FNType) { return NumberType::E4M3; })
      .Case([](Float8E5M2Type) { return NumberType::E5M2; })
      .Case([](Float8E8M0FNUType) { return NumberType::UE8M0; })
      .Case([](Float16Type) { return NumberType::F16; })
      .Case([](BFloat16Type) { return NumberType::BF16; })
      .Case([](Float32Type) { return NumberType::F32; })
      .Case([](Float64Type) { return NumberType::F64; })
      .Default(std::nullopt);
}

} // namespace kopt

#endif // KOPT_LIB_DIALECT_IR_PRINTEDTYPES_H
