//===- NumberType.cpp - The formats of numbers, and how they round --------===//

#include "Numerics/NumberType.h"

#include "Numerics/Vectorise.h"

#include "llvm/Support/ScopedPrinter.h"

#include <cmath>

using namespace kopt;
using namespace llvm;

static constexpr NumberFormat kFormats[] = {
    {"b1", 1, false},
    {"u4", 4, false},
    {"s4", 4, true},
    {"u8", 8, false},
    {"s8", 8, true},
    {"u16", 16, false},
    {"s16", 16, true},
    {"u32", 32, false},
    {"s32", 32, true},
    {"u64", 64, false},
    {"s64", 64, true},
    {"e2m1", 4, true, 2, 1},
    {"e2m3", 8, true, 2, 3},
    {"e3m2", 8, true, 3, 2},
    {"e4m3", 8, true, 4, 3, true},
    {"e5m2", 8, true, 5, 2, true, true},
    {"ue8m0", 8, false, 8, 0, true},
    {"f16", 16, true, 5, 10, true, true},
    {"bf16", 16, true, 8, 7, true, true},
    {"tf32", 32, true, 8, 10, true, true},
    {"f32", 32, true, 8, 23, true, true},
    {"f64", 64, true, 11, 52, true, true}};

// The format of a double.
static constexpr int64_t kFractionBits = 52, kBias = 1023;
static constexpr int64_t kInfinity = int64_t(0x7ff) << kFractionBits;
static constexpr int64_t kLeadingOne = int64_t(1) << kFractionBits;

const NumberFormat &kopt::formatOf(NumberType type) {
  return kFormats[size_t(type)];
}

std::optional<NumberType> kopt::parseNumberType(StringRef name) {
  const NumberFormat *found = find_if(
      kFormats, [&](const NumberFormat &next) { return next.name == name; });
  return found == std::end(kFormats)
             ? std::nullopt
             : std::optional(NumberType(found - kFormats));
}

static double decodeInteger(const NumberFormat &format, uint64_t word) {
  uint64_t magnitude = word & maskTrailingOnes<uint64_t>(format.bits);
  bool isNegative = format.isSigned && magnitude >> (format.bits - 1);
  if (isNegative)
    magnitude = -uint64_t(SignExtend64(magnitude, format.bits));
  if (int excess = bit_width(magnitude) - 53; excess > 0)
    magnitude = (magnitude >> excess | (countr_zero(magnitude) < excess))
                << excess;
  return isNegative ? -double(magnitude) : double(magnitude);
}

static void decodeFloats(const NumberFormat &format, const uint64_t *words,
                         unsigned shift, double *values, unsigned count) {
  unsigned width = format.exponentBits + format.fractionBits;
  unsigned up = kFractionBits - format.fractionBits;
  auto largest = int64_t(format.largest());
  int64_t infinity = format.hasInfinity ? largest + 1 : -1;
  int64_t rebias = (kBias - format.bias()) << kFractionBits;
  auto leastNormal = bit_cast<double>(rebias + kLeadingOne);
  shift += format.padding();
  vectorised([=] {
    for (unsigned i = 0; i < count; ++i) {
      uint64_t word = words[i] >> shift;
      auto magnitude = int64_t(word & ((uint64_t(1) << width) - 1));
      int64_t bits = (magnitude << up) + rebias;
      auto subnormal =
          bit_cast<int64_t>(bit_cast<double>(bits + kLeadingOne) - leastNormal);
      bits = magnitude << up < kLeadingOne ? subnormal : bits;
      int64_t special = kInfinity | magnitude << up |
                        (magnitude == infinity ? 0 : kLeadingOne / 2);
      bits = magnitude > largest ? special : bits;
      values[i] = bit_cast<double>(uint64_t(bits) | word >> width << 63);
    }
  });
}

void kopt::decodeNumbers(NumberType type, const uint64_t *words, unsigned shift,
                         double *values, unsigned count) {
  const NumberFormat &format = formatOf(type);
  if (type == NumberType::F64) {
    std::memcpy(values, words, count * sizeof(double));
  } else if (type == NumberType::F32) {
    vectorised([=] {
      for (unsigned i = 0; i < count; ++i)
        values[i] = bit_cast<float>(uint32_t(words[i] >> shift));
    });
  } else if (type == NumberType::UE8M0) {
    for (unsigned i = 0; i < count; ++i) {
      auto exponent = uint8_t(words[i] >> shift);
      values[i] = exponent == UINT8_MAX
                      ? NAN
                      : std::ldexp(1., exponent - format.bias());
    }
  } else if (format.isFloat()) {
    decodeFloats(format, words, shift, values, count);
  } else {
    for (unsigned i = 0; i < count; ++i)
      values[i] = decodeInteger(format, words[i] >> shift);
  }
}

static void encodeFloats(const NumberFormat &format, Rounding rounding,
                         const double *values, uint64_t *words,
                         unsigned count) {
  int64_t fractionBits = format.fractionBits;
  unsigned width = format.exponentBits + format.fractionBits,
           padding = format.padding();
  auto largest = int64_t(format.largest());
  int64_t beyond = largest + (format.hasNan && !rounding.staysFinite);
  int64_t leastNormal = kBias + 1 - format.bias();
  // Each is all ones or 0, so that the loop has no branch.
  auto maskIf = [&](RoundingMode mode) {
    return -int64_t(rounding.mode == mode);
  };
  int64_t tiesEven = maskIf(RoundingMode::NearestTiesToEven),
          tiesAway = maskIf(RoundingMode::NearestTiesToAway),
          up = maskIf(RoundingMode::TowardPositive),
          down = maskIf(RoundingMode::TowardNegative);
  int64_t flushes = -int64_t(rounding.flushes);
  int64_t smallest = flushes & int64_t(1) << fractionBits;
  vectorised([=] {
    for (unsigned i = 0; i < count; ++i) {
      auto bits = bit_cast<int64_t>(values[i]);
      int64_t magnitude = bits & INT64_MAX;
      int64_t exponent = (magnitude >> kFractionBits) - leastNormal;
      int64_t significand = (magnitude & (kLeadingOne - 1)) |
                            (magnitude >= kLeadingOne ? kLeadingOne : 0);
      // The GPU flushes after it has rounded with no limit on the exponent.
      int64_t lost = std::max<int64_t>(-exponent, 0) & ~flushes;
      int64_t shift =
          std::min<int64_t>(kFractionBits - fractionBits + lost, 62);
      int64_t below = (int64_t(1) << shift) - 1;
      int64_t away = bits < 0 ? down : up, nearest = tiesEven | tiesAway;
      int64_t bump = (significand >> shift & 1 & tiesEven) | (1 & tiesAway);
      significand += (below & away) + (below >> 1 & nearest) + bump;
      auto result = int64_t(uint64_t(exponent + lost) << fractionBits) +
                    (significand >> shift);
      result = result < smallest ? 0 : result;
      bool goesBeyond = (away | nearest) || magnitude == kInfinity;
      result = result <= largest ? result : goesBeyond ? beyond : largest;
      uint64_t word = result | uint64_t(bits) >> 63 << width;
      words[i] = (magnitude > kInfinity ? (uint64_t(1) << width) - 1 : word)
                 << padding;
    }
  });
}

/// The most common case, which the host has an instruction for.
static void encodeNearestSingles(bool flushes, const double *values,
                                 uint64_t *words, unsigned count) {
  vectorised([=, least = flushes ? 0x1p-126 - 0x1p-151 : 0] {
    for (unsigned i = 0; i < count; ++i) {
      auto value =
          float(std::fabs(values[i]) < least ? std::copysign(0., values[i])
                                             : values[i]);
      words[i] = std::isnan(value) ? INT32_MAX : bit_cast<uint32_t>(value);
    }
  });
}

static uint64_t encodeInteger(const NumberFormat &format, double whole) {
  unsigned magnitudeBits = format.bits - format.isSigned;
  double limit = 2. * double(uint64_t(1) << (magnitudeBits - 1));
  if (whole >= limit)
    return maxUIntN(magnitudeBits);
  if (whole < 0)
    return format.isSigned ? int64_t(std::max(whole, -limit)) : 0;
  return std::isnan(whole) ? 0 : uint64_t(whole);
}

/// A scale is a power of two, and has neither a sign nor a zero.
static uint64_t encodeScale(double value, Rounding rounding) {
  if (std::isnan(value))
    return UINT8_MAX;
  const NumberFormat &format = formatOf(NumberType::UE8M0);
  value = std::clamp(std::fabs(value), 0x1p-127, 0x1p128);
  int exponent = std::ilogb(value);
  exponent += rounding.mode == RoundingMode::TowardPositive &&
              value > std::ldexp(1., exponent);
  return std::min(exponent + format.bias(), UINT8_MAX - rounding.staysFinite);
}

void kopt::encodeNumbers(NumberType type, Rounding rounding,
                         const double *values, uint64_t *words,
                         unsigned count) {
  const NumberFormat &format = formatOf(type);
  if (type == NumberType::F64)
    std::memcpy(words, values, count * sizeof(double));
  else if (type == NumberType::F32 && !rounding.staysFinite &&
           rounding.mode == RoundingMode::NearestTiesToEven)
    encodeNearestSingles(rounding.flushes, values, words, count);
  else if (type == NumberType::UE8M0)
    std::transform(values, values + count, words,
                   [&](double value) { return encodeScale(value, rounding); });
  else if (format.isFloat())
    encodeFloats(format, rounding, values, words, count);
  else
    std::transform(values, values + count, words,
                   [&](double value) { return encodeInteger(format, value); });
}

void kopt::roundToWhole(RoundingMode mode, double *values, unsigned count) {
  vectorised([=] {
    for (double &x : MutableArrayRef(values, count))
      x = mode == RoundingMode::TowardZero       ? std::trunc(x)
          : mode == RoundingMode::TowardNegative ? std::floor(x)
          : mode == RoundingMode::TowardPositive ? std::ceil(x)
                                                 : std::nearbyint(x);
  });
}

std::string kopt::formatNumber(NumberType type, uint64_t word) {
  const NumberFormat &format = formatOf(type);
  word &= maskTrailingOnes<uint64_t>(format.bits);
  if (!format.isFloat())
    return format.isSigned ? itostr(SignExtend64(word, format.bits))
                           : utostr(word);
  double value = decodeNumber(type, word);
  if (std::isnan(value))
    return "nan";
  // A whole number reads best with all its digits.
  if (value == std::trunc(value) && std::fabs(value) < 1e15)
    return to_string(llvm::format("%.0f", value));
  for (int digits = 1;; ++digits) {
    std::string text = to_string(llvm::format("%.*g", digits, value));
    double read = std::strtod(text.c_str(), nullptr);
    if (decodeNumber(type, encodeNumber(type, read)) == value)
      return text;
  }
}
