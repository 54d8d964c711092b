//===- Range.h - Wide integers, and bounds on them ------------------------===//

#ifndef KOPT_LIB_SYMBOLIC_RANGE_H
#define KOPT_LIB_SYMBOLIC_RANGE_H

#include "llvm/ADT/SmallVector.h"

#include <algorithm>

namespace kopt::symbolic {

using Int = __int128;

/// A bound that is this far from 0 counts as infinite.
inline constexpr Int kUnbounded = Int(1) << 120;

inline Int powerOfTwo(unsigned exponent) { return Int(1) << exponent; }
inline Int magnitudeOf(Int value) { return value < 0 ? -value : value; }
/// Divides by a positive divisor, and rounds down.
inline Int floorDivide(Int value, Int divisor) {
  if (!(divisor & (divisor - 1)) && divisor == int64_t(divisor))
    return value >> __builtin_ctzll(uint64_t(divisor));
  return value / divisor - (value % divisor < 0);
}

inline Int gcdOf(Int one, Int other) {
  while (other && magnitudeOf(other) != 1)
    one = std::exchange(other, one % other);
  return other ? 1 : magnitudeOf(one);
}

/// Multiplies, and saturates at `kUnbounded`.
inline Int scaleBound(Int bound, Int factor) {
  if (bound == int64_t(bound) && factor == int32_t(factor))
    return bound * factor;
  Int product = 0;
  if (factor && (magnitudeOf(bound) >= kUnbounded ||
                 __builtin_mul_overflow(bound, factor, &product) ||
                 magnitudeOf(product) >= kUnbounded))
    return (bound < 0) == (factor < 0) ? kUnbounded : -kUnbounded;
  return product;
}

struct Range {
  Int least = -kUnbounded, most = kUnbounded;

  bool isEmpty() const { return least > most; }
  bool isWhole() const { return least == -kUnbounded && most == kUnbounded; }
  bool contains(Range other) const {
    return least <= other.least && other.most <= most;
  }
  Range intersect(Range other) const {
    return {std::max(least, other.least), std::min(most, other.most)};
  }
};

/// The range of `one + factor * other`.
inline Range rangeOfSum(Range one, Range other, Int factor) {
  Int least = scaleBound(factor < 0 ? other.most : other.least, factor),
      most = scaleBound(factor < 0 ? other.least : other.most, factor);
  auto isBounded = [](Int first, Int second) {
    return std::max({magnitudeOf(first), magnitudeOf(second),
                     magnitudeOf(first + second)}) < kUnbounded;
  };
  return {isBounded(one.least, least) ? one.least + least : -kUnbounded,
          isBounded(one.most, most) ? one.most + most : kUnbounded};
}

/// The range of a quotient that is rounded down.
inline Range rangeOfQuotient(Range range, Int divisor) {
  auto divide = [&](Int bound) {
    return magnitudeOf(bound) >= kUnbounded ? bound
                                            : floorDivide(bound, divisor);
  };
  return {divide(range.least), divide(range.most)};
}

/// The range of the numbers whose product with a positive factor is in `range`.
inline Range rangeBeforeScaling(Range range, Int factor) {
  if (range.least > -kUnbounded)
    range.least += factor - 1;
  return rangeOfQuotient(range, factor);
}

struct Summand {
  unsigned atom;
  Int factor;

  bool operator==(const Summand &other) const {
    return atom == other.atom && factor == other.factor;
  }
};

struct Sum {
  Int constant = 0;
  /// The summands are in the order of their atoms. No factor is 0.
  llvm::SmallVector<Summand, 2> summands = {};
};

} // namespace kopt::symbolic

#endif // KOPT_LIB_SYMBOLIC_RANGE_H
