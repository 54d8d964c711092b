//===- NumericsTest.cpp - The floats against APFloat ----------------------===//

#include "Numerics/FloatOp.h"
#include "Numerics/MatrixProduct.h"

#include "llvm/ADT/APFloat.h"

#include <gtest/gtest.h>
#include <random>

using namespace kopt;
using namespace llvm;

static constexpr RoundingMode kModes[] = {
    RoundingMode::NearestTiesToEven, RoundingMode::TowardZero,
    RoundingMode::TowardNegative, RoundingMode::TowardPositive};

static const fltSemantics &semanticsOf(NumberType type) {
  return type == NumberType::F32    ? APFloat::IEEEsingle()
         : type == NumberType::F16  ? APFloat::IEEEhalf()
         : type == NumberType::BF16 ? APFloat::BFloat()
         : type == NumberType::E5M2 ? APFloat::Float8E5M2()
         : type == NumberType::E4M3 ? APFloat::Float8E4M3FN()
         : type == NumberType::E3M2 ? APFloat::Float6E3M2FN()
         : type == NumberType::E2M3 ? APFloat::Float6E2M3FN()
                                    : APFloat::Float4E2M1FN();
}

static APFloat floatOf(NumberType type, uint64_t bits) {
  return {semanticsOf(type),
          APInt(APFloat::getSizeInBits(semanticsOf(type)), bits)};
}

/// Runs of zeros and of ones make ties, subnormals and overflows likely.
static uint64_t randomBits(std::mt19937_64 &random, unsigned bits) {
  uint64_t word = random(), run = maskTrailingOnes<uint64_t>(random() % bits)
                                  << random() % bits;
  return (random() % 2 ? word & ~run : word | run) &
         maskTrailingOnes<uint64_t>(bits);
}

TEST(Numerics, DecodesEveryNarrowFloat) {
  for (NumberType type :
       {NumberType::F16, NumberType::BF16, NumberType::E5M2, NumberType::E4M3,
        NumberType::E3M2, NumberType::E2M3, NumberType::E2M1}) {
    for (uint64_t bits = 0;
         bits >> APFloat::getSizeInBits(semanticsOf(type)) == 0; ++bits) {
      APFloat expected = floatOf(type, bits);
      double value = decodeNumber(type, bits);
      ASSERT_EQ(std::isnan(value), expected.isNaN());
      if (expected.isNaN())
        continue;
      ASSERT_EQ(bit_cast<uint64_t>(value),
                bit_cast<uint64_t>(expected.convertToDouble()))
          << bits;
      ASSERT_EQ(encodeNumber(type, value), bits);
      ASSERT_EQ(encodeNumber(type, std::stod(formatNumber(type, bits))), bits);
    }
  }
}

TEST(Numerics, RoundsAsApFloatDoes) {
  std::mt19937_64 random(1);
  for (unsigned round = 0; round < 300'000; ++round) {
    NumberType type = std::array{NumberType::F32, NumberType::F16,
                                 NumberType::BF16}[random() % 3];
    FloatOp op{FloatOp::Kind(random() % (FloatOp::Divide + 1)), type};
    RoundingMode mode = op.rounding.mode = kModes[random() % 4];
    std::array<uint64_t, 3> x;
    for (uint64_t &word : x)
      word = randomBits(random, formatOf(type).bits);
    APFloat expected = floatOf(type, x[0]), second = floatOf(type, x[1]);
    if (op.kind == FloatOp::Add)
      expected.add(second, mode);
    else if (op.kind == FloatOp::Subtract)
      expected.subtract(second, mode);
    else if (op.kind == FloatOp::Multiply)
      expected.multiply(second, mode);
    else if (op.kind == FloatOp::Divide)
      expected.divide(second, mode);
    else
      expected.fusedMultiplyAdd(second, floatOf(type, x[2]), mode);
    uint64_t result = 0;
    op.apply(ArrayRef<const uint64_t *>({&x[0], &x[1], &x[2]})
                 .drop_back(op.kind != FloatOp::MultiplyAdd),
             &result, 1);
    ASSERT_EQ(result, expected.isNaN()
                          ? maxUIntN(formatOf(type).bits - 1)
                          : expected.bitcastToAPInt().getZExtValue())
        << formatOf(type).name.str() << " op " << op.kind << " mode "
        << int(mode) << std::hex << " of " << x[0] << ", " << x[1] << ", "
        << x[2];
  }
}

static uint64_t dotProduct(NumberType type, ArrayRef<double> left,
                           ArrayRef<double> right, double sum,
                           ProductRules rules = {}) {
  Factor a, b;
  Matrix sums;
  a.reset(type, Matrix::kPanelRows, 16);
  b.reset(type, 1, 16);
  sums.reset(NumberType::F32, Matrix::kPanelRows, 1);
  for (unsigned k = 0; k < left.size(); ++k) {
    a.at(0, k) = encodeNumber(type, left[k]);
    b.at(0, k) = encodeNumber(type, right[k]);
  }
  a.decode();
  b.decode();
  sums.at(0, 0) = encodeNumber(NumberType::F32, sum);
  addProduct(a, b, sums, rules);
  return sums.at(0, 0);
}

TEST(Numerics, TensorCoresCutEachTermAndRoundTowardZero) {
  auto single = [](float value) { return bit_cast<uint32_t>(value); };
  // Whatever the scale, which decides between the fast way and the general one.
  for (double scale : {1., 0x1p110, 0x1p-101}) {
    std::vector<double> scales(8, scale);
    EXPECT_EQ(
        dotProduct(NumberType::BF16, std::vector(8, 0x1p-26), scales, scale),
        single(scale));
    EXPECT_EQ(
        dotProduct(NumberType::BF16, std::vector(7, 0x1p-25), scales, scale),
        single(scale * (1 + 0x1p-23)));
    EXPECT_EQ(dotProduct(NumberType::BF16, {-1}, scales, scale), 0u);
  }
  EXPECT_EQ(
      dotProduct(NumberType::E4M3, {0}, {0}, 1 + 0x1p-14, {/*keptBits=*/13}),
      single(1));
  EXPECT_EQ(dotProduct(NumberType::F16, {0}, {INFINITY}, 1), 0x7fffffffu);
  EXPECT_EQ(dotProduct(NumberType::BF16, {0x1p127}, {4}, 0), single(INFINITY));
}
