//===- FloatOp.cpp - What an instruction on floats computes ---------------===//
//
// An op on floats narrower than f64 is computed in doubles. A product is then
// exact, and a quotient or a root is too far from every narrower float to round
// wrongly. A sum is rounded to odd, which makes the second rounding harmless
// (Boldo and Melquiond, 2008).
//
//===----------------------------------------------------------------------===//

#include "Numerics/FloatOp.h"

#include "Numerics/Vectorise.h"

#include "llvm/ADT/APFloat.h"

#include <cmath>

using namespace kopt;
using namespace llvm;

namespace {
using Values = std::array<double, FloatOp::kMostAtOnce>;
using Operands = ArrayRef<const uint64_t *>;
} // namespace

static constexpr uint64_t kQuietBit = uint64_t(1) << 51;

[[gnu::always_inline]] static inline double sumToOdd(double a, double b,
                                                     bool roundsDown) {
  double sum = a + b, ofB = sum - a;
  double error = (a - (sum - ofB)) + (b - ofB);
  auto bits = bit_cast<int64_t>(sum);
  int64_t odd = (bits - ((bits ^ bit_cast<int64_t>(error)) < 0)) | 1;
  // Only the sum of two positive zeros stays positive when it is rounded down.
  double exact = roundsDown ? -(-a - b) : sum;
  return std::fabs(error) > 0 ? bit_cast<double>(odd) : exact;
}

[[gnu::always_inline]] static inline double
pick(double a, double b, bool isMaximum, bool keepsNan) {
  bool isLess = a < b || (a == b && std::signbit(a));
  bool takesB = std::isnan(a)   ? !keepsNan
                : std::isnan(b) ? keepsNan
                                : isLess == isMaximum;
  return takesB ? b : a;
}

static void pickAll(const FloatOp &op, MutableArrayRef<Values> x,
                    unsigned count) {
  bool isMaximum = op.kind == FloatOp::Maximum, keepsNan = op.keepsNan;
  bool takesMagnitudes = op.takesMagnitudes, xorsSigns = op.xorsSigns;
  double *a = x.front().data();
  for (const Values &other : x.drop_front())
    vectorised([=, b = other.data()] {
      for (unsigned i = 0; i < count; ++i) {
        double best =
            pick(takesMagnitudes ? std::fabs(a[i]) : a[i],
                 takesMagnitudes ? std::fabs(b[i]) : b[i], isMaximum, keepsNan);
        a[i] = xorsSigns && std::signbit(a[i]) != std::signbit(b[i]) ? -best
                                                                     : best;
      }
    });
}

static FPClassTest classOf(double value, const NumberFormat &format) {
  return std::isnan(value)                                      ? fcNan
         : std::isinf(value)                                    ? fcInf
         : value == 0                                           ? fcZero
         : std::fabs(value) < std::ldexp(1., 1 - format.bias()) ? fcSubnormal
                                                                : fcNormal;
}

/// Leaves the results in the first operand.
static void calculate(const FloatOp &op, MutableArrayRef<Values> x,
                      unsigned count) {
  auto each = [&](auto function) {
    vectorised(
        [=, a = x[0].data(), b = x[x.size() > 1].data(), c = x.back().data()] {
          for (unsigned i = 0; i < count; ++i)
            a[i] = function(a[i], b[i], c[i]);
        });
  };
  using D = double;
  bool down = op.rounding.mode == RoundingMode::TowardNegative;
  switch (op.kind) {
  case FloatOp::Add:
    return each([=](D a, D b, D) { return sumToOdd(a, b, down); });
  case FloatOp::Subtract:
    return each([=](D a, D b, D) { return sumToOdd(a, -b, down); });
  case FloatOp::Multiply:
    return each([](D a, D b, D) { return a * b; });
  case FloatOp::MultiplyAdd:
    return each([=](D a, D b, D c) { return sumToOdd(a * b, c, down); });
  case FloatOp::Divide:
    return each([](D a, D b, D) { return a / b; });
  case FloatOp::DivideFast:
    return each([](D a, D b, D) {
      return std::fabs(b) > 0x1p126 ? a * (0 / b) : a / b;
    });
  case FloatOp::Reciprocal:
    return each([](D a, D, D) { return 1 / a; });
  case FloatOp::SquareRoot:
    return each([](D a, D, D) { return std::sqrt(a); });
  case FloatOp::ReciprocalRoot:
    return each([](D a, D, D) { return 1 / std::sqrt(a); });
  case FloatOp::Sine:
    return each([](D a, D, D) { return std::sin(a); });
  case FloatOp::Cosine:
    return each([](D a, D, D) { return std::cos(a); });
  case FloatOp::Log2:
    return each([](D a, D, D) { return std::log2(a); });
  case FloatOp::Exp2:
    return each([](D a, D, D) { return std::exp2(a); });
  case FloatOp::Tanh:
    return each([](D a, D, D) { return std::tanh(a); });
  case FloatOp::Negate:
    return each([](D a, D, D) { return -a; });
  case FloatOp::Absolute:
    return each([](D a, D, D) { return std::fabs(a); });
  case FloatOp::Minimum:
  case FloatOp::Maximum:
    return pickAll(op, x, count);
  case FloatOp::Convert:
    return op.toWhole ? roundToWhole(op.rounding.mode, x[0].data(), count)
                      : void();
  case FloatOp::Compare:
    return each([accepted = uint64_t(op.accepted)](D a, D b, D) {
      uint64_t outcome = a == b  ? FloatOp::Equal
                         : a > b ? FloatOp::Greater
                         : a < b ? FloatOp::Less
                                 : FloatOp::Unordered;
      return outcome & accepted ? 1. : 0.;
    });
  case FloatOp::Classify:
    return each([&](D a, D, D) {
      return classOf(a, formatOf(op.last)) & op.accepted ? 1. : 0.;
    });
  }
}

/// The host rounds a root to nearest. The remainder shows in which direction.
static double directedRoot(double a, RoundingMode mode) {
  if (!(a > 0) || std::isinf(a) || mode == RoundingMode::NearestTiesToEven)
    return std::sqrt(a);
  // The remainder must not underflow.
  int half = std::ilogb(a) / 2;
  a = std::ldexp(a, -2 * half);
  double root = std::sqrt(a), excess = std::fma(root, root, -a);
  bool isUp = mode == RoundingMode::TowardPositive;
  if (isUp ? excess < 0 : excess > 0)
    root = std::nextafter(root, isUp ? INFINITY : 0.);
  return std::ldexp(root, half);
}

/// Computes an f64 op whose result is rounded, for which no wider type exists.
static double calculateDouble(const FloatOp &op, double a, double b, double c) {
  RoundingMode mode = op.rounding.mode;
  if (op.kind == FloatOp::SquareRoot)
    return directedRoot(a, mode);
  bool divides = op.kind == FloatOp::Divide || op.kind == FloatOp::Reciprocal;
  if (op.kind == FloatOp::Reciprocal)
    b = std::exchange(a, 1);
  else if (op.kind == FloatOp::Add || op.kind == FloatOp::Subtract)
    c = std::exchange(b, 1) * (op.kind == FloatOp::Add ? 1 : -1);
  if (mode == RoundingMode::NearestTiesToEven)
    return divides                        ? a / b
           : op.kind == FloatOp::Multiply ? a * b
                                          : std::fma(a, b, c);
  APFloat result(a);
  if (divides)
    result.divide(APFloat(b), mode);
  else if (op.kind == FloatOp::Multiply)
    result.multiply(APFloat(b), mode);
  else
    result.fusedMultiplyAdd(APFloat(b), APFloat(c), mode);
  return result.convertToDouble();
}

/// An f64 op propagates one of its NaN operands, or else produces a negative
/// NaN.
static double nanOfDoubles(const FloatOp &op, ArrayRef<Values> x, unsigned i) {
  constexpr uint64_t kNewNan = uint64_t(0xfff8) << 48;
  std::array<size_t, 3> order = {1, 2, 0};
  if (op.kind == FloatOp::Divide)
    order = {0, 1, 2};
  for (size_t index : order)
    if (index < x.size() && std::isnan(x[index][i]))
      return bit_cast<double>(bit_cast<uint64_t>(x[index][i]) | kQuietBit);
  return bit_cast<double>(kNewNan);
}

static void calculateDoubles(const FloatOp &op, MutableArrayRef<Values> x,
                             unsigned count) {
  SmallVector<Values, 3> results(x.begin(), x.end());
  if (op.kind <= FloatOp::SquareRoot)
    for (unsigned i = 0; i < count; ++i)
      results[0][i] =
          calculateDouble(op, x[0][i], x[x.size() > 1][i], x.back()[i]);
  else
    calculate(op, results, count);
  for (unsigned i = 0; i < count; ++i)
    x[0][i] =
        std::isnan(results[0][i]) ? nanOfDoubles(op, x, i) : results[0][i];
}

/// The result of converting a NaN, if it differs from the default.
static std::optional<uint64_t> convertNan(const FloatOp &op, uint64_t word,
                                          double value) {
  const NumberFormat &to = formatOf(op.result);
  bool isOfDouble = op.last == NumberType::F64;
  if (!to.isFloat() && (isOfDouble || to.bits == 64))
    return (to.isSigned ? UINT64_MAX : 1) << (to.bits - 1);
  if (op.rounding.mode == RoundingMode::NearestTiesToAway)
    return ((word >> to.padding()) - op.rounding.staysFinite) << to.padding();
  if (op.result == NumberType::F64 && op.flushesOperands)
    return uint64_t(INT32_MAX) << 32 | 0xe0000000;
  if (op.last == NumberType::BF16 && op.result == NumberType::F32 &&
      !op.rounding.flushes)
    return word << 16;
  if (!isOfDouble || !to.isFloat() || op.result == NumberType::F64)
    return std::nullopt;
  auto bits = bit_cast<uint64_t>(value) | kQuietBit;
  return bits >> 63 << (to.bits - 1) | (to.largest() + 1) |
         (bits >> (52 - to.fractionBits) &
          maskTrailingOnes<uint64_t>(to.fractionBits));
}

static void decodeOperand(const FloatOp &op, NumberType type,
                          const uint64_t *words, unsigned part, Values &values,
                          unsigned count) {
  const NumberFormat &format = formatOf(type);
  decodeNumbers(type, words, part * format.bits, values.data(), count);
  if (!op.flushesOperands)
    return;
  auto leastNormal = bit_cast<double>(uint64_t(1024 - format.bias()) << 52);
  vectorised([&] {
    for (double &value : MutableArrayRef(values.data(), count))
      value = std::fabs(value) < leastNormal ? std::copysign(0., value) : value;
  });
}

/// Only a wide integer needs rounding on its way to f64.
static bool convertWideIntegers(const FloatOp &op, const uint64_t *words,
                                Values &values, unsigned count) {
  const NumberFormat &from = formatOf(op.last);
  if (from.isFloat() || from.bits < 64 || op.result != NumberType::F64)
    return false;
  for (unsigned i = 0; i < count; ++i) {
    APFloat value(0.);
    value.convertFromAPInt(APInt(64, words[i]), from.isSigned,
                           op.rounding.mode);
    values[i] = value.convertToDouble();
  }
  return true;
}

static void applyToPart(const FloatOp &op, Operands operands, unsigned part,
                        uint64_t *results, unsigned count) {
  std::array<Values, 3> storage;
  auto x = MutableArrayRef(storage).take_front(operands.size());
  for (auto [index, words] : enumerate(operands))
    decodeOperand(op, index + 1 == x.size() ? op.last : op.others, words, part,
                  x[index], count);
  if (op.result != NumberType::F64)
    calculate(op, x, count);
  else if (!convertWideIntegers(op, operands[0], x[0], count))
    calculateDoubles(op, x, count);
  MutableArrayRef values(x[0].data(), count);
  for (double &value : values.take_front(op.clampsToUnit ? count : 0))
    value = value > 0 ? std::min(value, 1.) : 0;
  for (double &value : values.take_front(op.clampsAtZero ? count : 0))
    value = value <= 0 ? 0 : value;
  if (op.result == NumberType::B1)
    return vectorised([&] {
      for (unsigned i = 0; i < count; ++i)
        results[i] = values.data()[i] != 0;
    });
  encodeNumbers(op.result, op.rounding, values.data(), results, count);
  for (unsigned i = 0; op.kind == FloatOp::Convert && i < count; ++i)
    if (std::isnan(values[i]))
      results[i] =
          convertNan(op, operands[0][i], values[i]).value_or(results[i]);
}

/// Fast path for the common f32 instructions that the host has too.
static bool applyNatively(const FloatOp &op, Operands operands,
                          uint64_t *results, unsigned count) {
  if (op.kind > FloatOp::Divide || op.result != NumberType::F32 ||
      op.others != NumberType::F32 || op.parts > 1 || op.flushesOperands ||
      op.clampsToUnit || op.rounding.mode != RoundingMode::NearestTiesToEven)
    return false;
  auto each = [&](auto function) {
    vectorised([=, a = operands[0], b = operands[1], c = operands.back()] {
      auto of = [](uint64_t word) { return bit_cast<float>(uint32_t(word)); };
      for (unsigned i = 0; i < count; ++i) {
        float value = function(of(a[i]), of(b[i]), of(c[i]));
        results[i] = std::isnan(value) ? INT32_MAX : bit_cast<uint32_t>(value);
      }
    });
  };
  if (op.kind == FloatOp::Add)
    each([](float a, float b, float) { return a + b; });
  else if (op.kind == FloatOp::Subtract)
    each([](float a, float b, float) { return a - b; });
  else if (op.kind == FloatOp::Multiply)
    each([](float a, float b, float) { return a * b; });
  else if (op.kind == FloatOp::MultiplyAdd)
    each([](float a, float b, float c) { return std::fma(a, b, c); });
  else
    each([](float a, float b, float) { return a / b; });
  return true;
}

void FloatOp::apply(Operands operands, uint64_t *results,
                    unsigned count) const {
  assert(count <= kMostAtOnce && "too many for the buffers");
  if (applyNatively(*this, operands, results, count))
    return;
  // A conversion packs two operands, the first on top.
  bool packs = kind == Convert && operands.size() == 2;
  applyToPart(*this, operands.drop_front(packs), 0, results, count);
  if (parts == 1)
    return;
  std::array<uint64_t, kMostAtOnce> upper;
  applyToPart(*this, operands.drop_back(packs), !packs, upper.data(), count);
  vectorised([&, shift = formatOf(result).bits] {
    for (unsigned i = 0; i < count; ++i)
      results[i] |= upper[i] << shift;
  });
}
