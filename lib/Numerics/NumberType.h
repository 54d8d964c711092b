//===- NumberType.h - The formats of numbers, and how they round ----------===//
//
// Every float of PTX fits a double, so an instruction decodes its operands into
// doubles, computes, and rounds once. APFloat gives the same results, but takes
// longer for one lane than these loops take for a warp.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_NUMERICS_NUMBERTYPE_H
#define KOPT_LIB_NUMERICS_NUMBERTYPE_H

#include "llvm/ADT/FloatingPointMode.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/MathExtras.h"

#include <optional>

namespace kopt {

enum class NumberType : uint8_t {
  B1,
  U4,
  S4,
  U8,
  S8,
  U16,
  S16,
  U32,
  S32,
  U64,
  S64,
  E2M1,
  E2M3,
  E3M2,
  E4M3,
  E5M2,
  UE8M0,
  F16,
  BF16,
  TF32,
  F32,
  F64,
};

struct NumberFormat {
  /// The type's name in PTX.
  llvm::StringLiteral name;
  /// The bits that it occupies in a register. A tf32 uses only the top ones.
  unsigned bits;
  bool isSigned;
  unsigned exponentBits = 0, fractionBits = 0;
  bool hasNan = false, hasInfinity = false;

  bool isFloat() const { return exponentBits; }
  unsigned bytes() const { return bits / 8; }
  int bias() const { return (1 << (exponentBits - 1)) - 1; }
  /// The low bits that a tf32 ignores.
  unsigned padding() const {
    return bits == 32 ? 31 - exponentBits - fractionBits : 0;
  }
  /// The bits of the largest finite float, less any padding.
  uint64_t largest() const {
    return llvm::maskTrailingOnes<uint64_t>(exponentBits + fractionBits) -
           (hasInfinity ? uint64_t(1) << fractionBits : hasNan);
  }
};

const NumberFormat &formatOf(NumberType type);
/// Takes PTX's names, such as `bf16` and `s8`.
std::optional<NumberType> parseNumberType(llvm::StringRef name);

/// How a value is rounded to a type.
struct Rounding {
  llvm::RoundingMode mode = llvm::RoundingMode::NearestTiesToEven;
  /// A result that is subnormal becomes 0.
  bool flushes = false;
  /// An overflow or an infinity gives the largest finite number.
  bool staysFinite = false;
};

/// Decodes `count` numbers, each starting at bit `shift` of its word. An
/// integer that a double cannot hold is rounded to odd, so that it can be
/// rounded again.
void decodeNumbers(NumberType type, const uint64_t *words, unsigned shift,
                   double *values, unsigned count);
/// An integer is clamped, and extended to 64 bits. A NaN becomes the one that
/// the GPU gives.
void encodeNumbers(NumberType type, Rounding rounding, const double *values,
                   uint64_t *words, unsigned count);

inline double decodeNumber(NumberType type, uint64_t word) {
  double value = 0;
  decodeNumbers(type, &word, 0, &value, 1);
  return value;
}
inline uint64_t encodeNumber(NumberType type, double value,
                             Rounding rounding = {}) {
  uint64_t word = 0;
  encodeNumbers(type, rounding, &value, &word, 1);
  return word;
}

/// Rounds the values to integers, in place.
void roundToWhole(llvm::RoundingMode mode, double *values, unsigned count);

/// The shortest text that reads back as the same number.
std::string formatNumber(NumberType type, uint64_t word);

} // namespace kopt

#endif // KOPT_LIB_NUMERICS_NUMBERTYPE_H
