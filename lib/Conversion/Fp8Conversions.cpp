//===- Fp8Conversions.cpp - arith's conversions to and from FP8 -----------===//
//
// PTX converts two values at a time, from f32 to FP8 and from FP8 to f16. Every
// other type goes through f32. That causes no double rounding, because f32
// holds exactly every source value that does not overflow FP8. The exception is
// f64, which is first rounded to odd.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Fp8Conversions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace kopt;
using namespace mlir;

static bool isFp8(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(getElementTypeOrSelf(type));
}

static Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

static Value splat(ImplicitLocOpBuilder &b, Type type, TypedAttr value) {
  auto vector = dyn_cast<VectorType>(type);
  return arith::ConstantOp::create(
      b, vector ? SplatElementsAttr::get(vector, Attribute(value)) : value);
}

static Value assemble(ImplicitLocOpBuilder &b, Type result, ValueRange operands,
                      const Twine &text, StringRef constraints) {
  return LLVM::InlineAsmOp::create(b, result, operands, text.str(), constraints,
                                   /*has_side_effects=*/false,
                                   /*is_align_stack=*/false,
                                   LLVM::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

/// Applies `convert`, which makes a vector of two, to each pair of elements.
static Value mapPairs(ImplicitLocOpBuilder &b, Value source, Type element,
                      function_ref<Value(Value, Value)> convert) {
  bool isVector = isa<VectorType>(source.getType());
  SmallVector<Value> values{source}, results;
  if (isVector)
    values = vector::ToElementsOp::create(b, source).getElements();
  for (size_t index = 0; index < values.size(); index += 2) {
    Value pair =
        convert(values[index], values[std::min(index + 1, values.size() - 1)]);
    for (int64_t half = 0; half < 2 && results.size() < values.size(); ++half)
      results.push_back(vector::ExtractOp::create(b, pair, half));
  }
  if (!isVector)
    return results.front();
  return vector::FromElementsOp::create(
      b, withElement(source.getType(), element), results);
}

static StringRef nameInPtx(Type type) {
  return isa<Float8E5M2Type>(getElementTypeOrSelf(type)) ? "e5m2x2" : "e4m3x2";
}

static Value widenToF32(ImplicitLocOpBuilder &b, Value source) {
  Type type = source.getType(), byte = b.getI8Type();
  Value bits = arith::BitcastOp::create(b, withElement(type, byte), source);
  Value halves = mapPairs(b, bits, b.getF16Type(), [&](Value low, Value high) {
    Value pair = LLVM::BitcastOp::create(
        b, b.getI16Type(),
        vector::FromElementsOp::create(b, VectorType::get(2, byte),
                                       ValueRange{low, high}));
    return LLVM::BitcastOp::create(
        b, VectorType::get(2, b.getF16Type()),
        assemble(b, b.getI32Type(), pair,
                 "cvt.rn.f16x2." + nameInPtx(type) + " $0, $1;", "=r,h"));
  });
  return arith::ExtFOp::create(b, withElement(type, b.getF32Type()), halves);
}

/// The PTX instruction saturates, but arith overflows to infinity, or to NaN in
/// the type that has no infinity. Both are encoded as the largest finite value
/// plus one.
static Value narrowFromF32(ImplicitLocOpBuilder &b, Value source, Type type) {
  Type byte = b.getI8Type(), bytes = withElement(type, byte);
  Value saturated = mapPairs(b, source, byte, [&](Value low, Value high) {
    return LLVM::BitcastOp::create(
        b, VectorType::get(2, byte),
        assemble(b, b.getI16Type(), {high, low},
                 "cvt.rn.satfinite." + nameInPtx(type) + ".f32 $0, $1, $2;",
                 "=h,f,f"));
  });
  // Halfway past the largest value, where a tie goes to the even one.
  bool hasInfinity = isa<Float8E5M2Type>(getElementTypeOrSelf(type));
  Value limit =
      splat(b, source.getType(), b.getF32FloatAttr(hasInfinity ? 61440 : 464));
  Value overflows = arith::CmpFOp::create(
      b, hasInfinity ? arith::CmpFPredicate::OGE : arith::CmpFPredicate::OGT,
      math::AbsFOp::create(b, source), limit);
  Value bits = arith::AddIOp::create(
      b, saturated, arith::ExtUIOp::create(b, bytes, overflows));
  return arith::BitcastOp::create(b, type, bits);
}

static Value roundToOdd(ImplicitLocOpBuilder &b, Value source) {
  auto round = [&](Value wide) {
    return assemble(b, b.getF32Type(), wide,
                    "{ .reg .b32 cut; .reg .f64 back; .reg .pred lost; "
                    "cvt.rz.f32.f64 cut, $1; cvt.f64.f32 back, cut; "
                    "setp.ne.f64 lost, back, $1; @lost or.b32 cut, cut, 1; "
                    "mov.b32 $0, cut; }",
                    "=f,d");
  };
  return mapPairs(b, source, b.getF32Type(), [&](Value low, Value high) {
    return vector::FromElementsOp::create(b, VectorType::get(2, b.getF32Type()),
                                          ValueRange{round(low), round(high)});
  });
}

/// Rebuilds the conversion with its FP8 side changed to f32.
static Value repeat(ImplicitLocOpBuilder &b, Operation *op, Value source,
                    Type result) {
  if (source.getType() == result)
    return source;
  if (getElementTypeOrSelf(source).isF64())
    return roundToOdd(b, source);
  if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
    return b
        .OpBuilder::create(op->getLoc(), op->getName().getIdentifier(), source,
                           result)
        ->getResult(0);
  if (getElementTypeOrSelf(source).getIntOrFloatBitWidth() <
      getElementTypeOrSelf(result).getIntOrFloatBitWidth())
    return arith::ExtFOp::create(b, result, source);
  return arith::TruncFOp::create(b, result, source);
}

Value kopt::expandFp8Conversion(ImplicitLocOpBuilder &b, Operation *op) {
  if (!isa<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp, arith::UIToFPOp,
           arith::FPToSIOp, arith::FPToUIOp>(op))
    return nullptr;
  Value source = op->getOperand(0);
  Type result = op->getResult(0).getType(),
       floats = withElement(result, b.getF32Type());
  auto narrowing = dyn_cast<arith::TruncFOp>(op);
  if (narrowing && narrowing.getRoundingmode().value_or(
                       arith::RoundingMode::to_nearest_even) !=
                       arith::RoundingMode::to_nearest_even)
    return nullptr;
  if (isFp8(source.getType()))
    return repeat(b, op, widenToF32(b, source), result);
  return isFp8(result) ? narrowFromF32(b, repeat(b, op, source, floats), result)
                       : nullptr;
}
