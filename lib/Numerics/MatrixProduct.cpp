//===- MatrixProduct.cpp - How the tensor cores add -----------------------===//

#include "Numerics/MatrixProduct.h"

#include "Numerics/FloatOp.h"
#include "Numerics/Vectorise.h"

#include <cmath>

using namespace kopt;
using namespace llvm;

/// The exponents that represent a zero, and an infinity or a NaN. A sum that
/// includes either is far from any real exponent, and `kOfSpecial` dominates.
static constexpr int kOfZero = -4000, kOfSpecial = 12000;
static constexpr unsigned kPanel = Matrix::kPanelRows;

namespace {
template <typename Element>
using Panel [[gnu::vector_size(kPanel * sizeof(Element))]] = Element;

/// A panel that lies in an array, at any alignment.
template <typename Element>
struct [[gnu::packed, gnu::may_alias]] StoredPanel {
  Panel<Element> rows;
};

/// One of the numbers that an instruction adds.
struct Term {
  double value;
  int exponent;
};
} // namespace

template <typename Element>
static auto &panelAt(Element &first) {
  using Stored = StoredPanel<std::remove_const_t<Element>>;
  return reinterpret_cast<
      std::conditional_t<std::is_const_v<Element>, const Stored, Stored> &>(
      first);
}

void Factor::decode(bool negates) {
  const NumberFormat &format = formatOf(type);
  values.resize(words.size());
  exponents.resize(words.size());
  if (!format.isFloat() || type == NumberType::F64) {
    for (auto [word, value] : zip(words, values))
      value = float(format.isSigned ? SignExtend64(word, format.bits)
                                    : int64_t(word));
    return;
  }
  constexpr unsigned kFloatFraction = 23;
  constexpr int32_t kFloatBias = 127, kInfinity = 0xff << kFloatFraction;
  unsigned width = format.exponentBits + format.fractionBits;
  unsigned up = kFloatFraction - format.fractionBits;
  auto largest = int32_t(format.largest());
  int32_t infinity = format.hasInfinity ? largest + 1 : -1;
  int32_t bias = format.bias(), rebias = (kFloatBias - bias) << kFloatFraction;
  auto leastNormal = bit_cast<float>(rebias + (1 << kFloatFraction));
  vectorised([=, count = words.size(), padding = format.padding(),
              from = words.data(), toValues = values.data(),
              toExponents = exponents.data()] {
    for (size_t i = 0; i < count; ++i) {
      uint32_t word = uint32_t(from[i]) >> padding;
      auto magnitude = int32_t(word & ((1u << width) - 1));
      int32_t field = magnitude << up >> kFloatFraction;
      int32_t bits = (magnitude << up) + rebias;
      auto subnormal = bit_cast<int32_t>(
          bit_cast<float>(uint32_t(bits) + (1 << kFloatFraction)) -
          leastNormal);
      bits = magnitude > largest ? kInfinity + (magnitude != infinity)
             : field             ? bits
                                 : subnormal;
      toValues[i] = bit_cast<float>(bits | (word >> width ^ negates) << 31);
      toExponents[i] = int16_t(magnitude > largest ? kOfSpecial
                               : magnitude         ? std::max(field, 1) - bias
                                                   : kOfZero);
    }
  });
}

static int leastExponentOf(NumberType sum) {
  return sum == NumberType::F32 ? -133 : -21;
}

static Term termOf(NumberType type, uint64_t word) {
  double value = decodeNumber(type, word);
  return {value, std::isnormal(value)
                     ? std::max(std::ilogb(value), 1 - formatOf(type).bias())
                     : kOfZero};
}

static double cut(double value, int exponent) {
  return std::ldexp(std::trunc(std::ldexp(value, -exponent)), exponent);
}

/// The rule of MatrixProduct.h, for any operands. Every step is exact in a
/// double.
static uint64_t addTerms(ArrayRef<Term> terms, NumberType type,
                         unsigned keptBits) {
  int largest = leastExponentOf(type);
  for (Term term : terms)
    if (std::isnormal(term.value))
      largest = std::max(largest, term.exponent);
  double unit = std::ldexp(1., largest - int(keptBits)), total = 0;
  for (Term term : terms)
    total += std::trunc(term.value / unit) * unit;
  if (type == NumberType::F32 && std::isnormal(total))
    total = cut(total, std::max(std::ilogb(total), -126) -
                           int(std::min(keptBits, 23u)));
  uint64_t word = encodeNumber(type, total);
  return decodeNumber(type, word) == 0 ? 0 : word;
}

static Term productOf(const Factor &a, unsigned row, const Factor &b,
                      unsigned column, unsigned k) {
  size_t left = size_t(k) * a.rows + row, right = size_t(k) * b.rows + column;
  return {double(a.values[left]) * b.values[right],
          a.exponents[left] + b.exponents[right]};
}

/// `first` and `end` bound the group along K.
static void addGroup(const Factor &a, unsigned row, const Factor &b,
                     unsigned column, unsigned first, unsigned end,
                     Matrix &accumulator, unsigned keptBits) {
  SmallVector<Term, 33> terms{
      termOf(accumulator.type, accumulator.at(row, column))};
  for (unsigned k = first; k < end; ++k)
    if (a.gaps.empty() || !a.gaps[k * a.rows + row])
      terms.push_back(productOf(a, row, b, column, k));
  accumulator.at(row, column) = addTerms(terms, accumulator.type, keptBits);
}

/// Like `addGroup`, but for a panel of rows, in 32-bit floats and integers.
/// Returns false and changes nothing if the exponents would make that inexact.
[[gnu::always_inline]] static inline bool
addGroupToPanel(const Factor &a, unsigned row, const Factor &b, unsigned column,
                unsigned first, unsigned end, Matrix &accumulator,
                int keptBits) {
  using Floats = Panel<float>;
  using Integers = Panel<int32_t>;
  using Exponents = Panel<int16_t>;
  constexpr int kSafeExponent = 100;
  auto &words = panelAt(accumulator.at(row, column));
  auto bits = __builtin_convertvector(words.rows, Integers);
  bool isHalf = accumulator.type == NumberType::F16;
  std::array<double, kPanel> halves;
  if (isHalf) {
    decodeNumbers(accumulator.type, &accumulator.at(row, column), 0,
                  halves.data(), kPanel);
    bits = Integers(__builtin_convertvector(panelAt(halves[0]).rows, Floats));
  }
  Exponents ofProducts = Exponents{} + int16_t(kOfZero);
  for (size_t k = first; k < end; ++k)
    ofProducts = __builtin_elementwise_max(
        ofProducts, panelAt(a.exponents[k * a.rows + row]).rows +
                        b.exponents[k * b.rows + column]);
  Integers ofSum = __builtin_elementwise_max(
      Integers((bits >> 23 & 0xff) - 127), Integers{} + (isHalf ? -14 : -126));
  Integers largest = __builtin_elementwise_max(
      __builtin_convertvector(ofProducts, Integers),
      Integers((bits & INT32_MAX) ? ofSum : Integers{} + kOfZero));
  largest = largest < kOfZero / 2
                ? Integers{}
                : __builtin_elementwise_max(
                      largest, Integers{} + leastExponentOf(accumulator.type));
  if (__builtin_reduce_or(__builtin_elementwise_abs(largest) > kSafeExponent))
    return false;

  // Half of the terms fit 32 bits, and all of them fit a double.
  auto scale = Floats((127 + keptBits - largest) << 23);
  Integers even = {}, odd = {};
  for (size_t k = first; k < end; k += 2) {
    const float *left = &a.values[k * a.rows + row],
                *right = &b.values[k * b.rows + column];
    even +=
        __builtin_convertvector(panelAt(*left).rows * *right * scale, Integers);
    odd += __builtin_convertvector(
        panelAt(left[a.rows]).rows * right[b.rows] * scale, Integers);
  }
  Panel<double> total =
      __builtin_convertvector(even, Panel<double>) +
      __builtin_convertvector(odd, Panel<double>) +
      __builtin_convertvector(
          __builtin_convertvector(Floats(bits) * scale, Integers),
          Panel<double>);
  auto unit = Floats((127 - keptBits + largest) << 23);
  if (isHalf) {
    panelAt(halves[0]).rows =
        total * __builtin_convertvector(unit, Panel<double>);
    encodeNumbers(accumulator.type, {}, halves.data(),
                  &accumulator.at(row, column), kPanel);
    words.rows = words.rows == 0x8000 ? Panel<uint64_t>{} : words.rows;
    return true;
  }
  total = Panel<double>(Panel<uint64_t>(total) &
                        UINT64_MAX << (52 - std::min(keptBits, 23)));
  words.rows = __builtin_convertvector(
      Panel<uint32_t>(__builtin_convertvector(total, Floats) * unit),
      Panel<uint64_t>);
  return true;
}

static void addFloats(const Factor &a, const Factor &b, Matrix &accumulator,
                      const ProductRules &rules) {
  unsigned size = rules.groupSize ? rules.groupSize : a.columns;
  vectorised([&] {
    for (unsigned k = 0; k < a.columns; k += size)
      for (unsigned panel = 0; panel < a.rows; panel += kPanel)
        for (unsigned column = 0; column < b.rows; ++column)
          if (!addGroupToPanel(a, panel, b, column, k, k + size, accumulator,
                               int(rules.keptBits)))
            for (unsigned row = panel; row < panel + kPanel; ++row)
              addGroup(a, row, b, column, k, k + size, accumulator,
                       rules.keptBits);
  });
}

/// Follows the published models of Blackwell. For fp4, each 16 products are
/// added exactly, and count as one term with the exponent of their scales.
static void addScaled(const Factor &a, const Factor &b, Matrix &accumulator) {
  constexpr unsigned kFp4Depth = 64, kFp4Run = 16, kFp4KeptBits = 35;
  bool isFp4 = a.columns == kFp4Depth;
  unsigned run = isFp4 ? kFp4Run : 1, stretch = a.columns / a.scales.columns;
  for (unsigned column = 0; column < b.rows; ++column) {
    for (unsigned row = 0; row < a.rows; ++row) {
      SmallVector<Term, 33> terms{
          termOf(accumulator.type, accumulator.at(row, column))};
      for (unsigned first = 0; first < a.columns; first += stretch) {
        Term left = termOf(a.scales.type, a.scales.at(row, first / stretch)),
             right =
                 termOf(b.scales.type, b.scales.at(column, first / stretch));
        for (unsigned k = first; k < first + stretch; k += run) {
          Term term = productOf(a, row, b, column, k);
          for (unsigned next = k + 1; next < k + run; ++next)
            term.value += productOf(a, row, b, column, next).value;
          terms.push_back(
              {term.value * left.value * right.value,
               (isFp4 ? 0 : term.exponent) + left.exponent + right.exponent});
        }
      }
      accumulator.at(row, column) =
          addTerms(terms, accumulator.type,
                   isFp4 ? kFp4KeptBits : ProductRules().keptBits);
    }
  }
}

/// The products of one instruction are few and small enough to add in a float.
static void addIntegers(const Factor &a, const Factor &b, Matrix &accumulator,
                        const ProductRules &rules) {
  vectorised([&] {
    for (unsigned panel = 0; panel < a.rows; panel += kPanel) {
      for (unsigned column = 0; column < b.rows; ++column) {
        Panel<float> total = {};
        for (size_t k = 0; k < a.columns; ++k) {
          Panel<float> left = panelAt(a.values[k * a.rows + panel]).rows;
          float right = b.values[k * b.rows + column];
          total +=
              rules.xorsBits ? (left - right) * (left - right) : left * right;
        }
        for (unsigned row = 0; row < kPanel; ++row) {
          uint64_t &word = accumulator.at(panel + row, column);
          int64_t sum = int32_t(word) + int64_t(total[row]);
          word = uint32_t(rules.saturates
                              ? std::clamp<int64_t>(sum, INT32_MIN, INT32_MAX)
                              : sum);
        }
      }
    }
  });
}

static void addDoubles(const Factor &a, const Factor &b, Matrix &accumulator,
                       RoundingMode rounding) {
  FloatOp step{FloatOp::MultiplyAdd, NumberType::F64};
  step.rounding.mode = rounding;
  std::array<uint64_t, kPanel> right, results;
  for (unsigned column = 0; column < b.rows; ++column) {
    for (size_t k = 0; k < a.columns; ++k) {
      right.fill(b.at(column, k));
      step.apply(
          {&a.words[k * a.rows], right.data(), &accumulator.at(0, column)},
          results.data(), kPanel);
      copy(results, &accumulator.at(0, column));
    }
  }
}

void kopt::addProduct(const Factor &a, const Factor &b, Matrix &accumulator,
                      const ProductRules &rules) {
  assert(a.rows % kPanel == 0 && a.rows == accumulator.rows &&
         b.rows == accumulator.columns && a.columns == b.columns &&
         "the shapes do not fit");
  if (accumulator.type == NumberType::S32)
    addIntegers(a, b, accumulator, rules);
  else if (accumulator.type == NumberType::F64)
    addDoubles(a, b, accumulator, rules.rounding);
  else if (a.scales.columns)
    addScaled(a, b, accumulator);
  else
    addFloats(a, b, accumulator, rules);
}

/// Converts to f16, and moves every other `run` of columns to the front.
static Factor widenAndRegroup(const Factor &narrow, unsigned run) {
  Factor wide;
  wide.reset(NumberType::F16, narrow.rows, narrow.columns);
  std::vector<double> values(narrow.values.begin(), narrow.values.end());
  wide.gaps.resize(narrow.gaps.size());
  for (size_t k = 0; k < narrow.columns; ++k) {
    size_t column =
        k / run % 2 * narrow.columns / 2 + k / run / 2 * run + k % run;
    encodeNumbers(wide.type, {}, &values[k * narrow.rows], &wide.at(0, column),
                  narrow.rows);
    for (size_t row = 0; row < narrow.rows && !wide.gaps.empty(); ++row)
      wide.gaps[column * wide.rows + row] = narrow.gaps[k * narrow.rows + row];
  }
  wide.decode();
  return wide;
}

void kopt::addProductInHalves(const Factor &a, const Factor &b,
                              Matrix &accumulator) {
  Matrix product;
  product.reset(accumulator.type, accumulator.rows, accumulator.columns);
  ProductRules rules;
  rules.groupSize = a.columns / 2;
  unsigned run = a.gaps.empty() ? 2 : 4;
  addProduct(widenAndRegroup(a, run), widenAndRegroup(b, run), product, rules);
  FloatOp add{FloatOp::Add, accumulator.type};
  for (auto [sum, term] : zip_equal(accumulator.words, product.words))
    sum = add.apply(term, sum);
}
