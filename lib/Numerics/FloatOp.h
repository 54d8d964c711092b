//===- FloatOp.h - What an instruction on floats computes -----------------===//
//
// The results match an H200 bit for bit, even where the PTX ISA leaves a NaN
// unspecified. An approximate function returns the correctly rounded value,
// which is within every bound of the ISA.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_NUMERICS_FLOATOP_H
#define KOPT_LIB_NUMERICS_FLOATOP_H

#include "Numerics/NumberType.h"

#include "llvm/ADT/ArrayRef.h"

namespace kopt {

struct FloatOp {
  enum Kind {
    Add,
    Subtract,
    Multiply,
    MultiplyAdd,
    Divide,
    /// div.approx, which gives 0 for a divisor above 2^126.
    DivideFast,
    Reciprocal,
    SquareRoot,
    ReciprocalRoot,
    Sine,
    Cosine,
    Log2,
    Exp2,
    Tanh,
    Negate,
    Absolute,
    Minimum,
    Maximum,
    Convert,
    /// For these two, the result is 1 if `accepted` has the outcome's bit.
    Compare,
    Classify,
  };
  /// The bits of LLVM's predicates for floats.
  enum Outcome { Equal = 1, Greater = 2, Less = 4, Unordered = 8 };

  static constexpr unsigned kMostAtOnce = 32;

  Kind kind = Add;
  NumberType result = NumberType::F32;
  /// The type of the last operand, and the type of the operands before it.
  NumberType last = result, others = last;
  Rounding rounding = {};
  /// How many numbers lie side by side in each operand and in the result.
  unsigned parts = 1;
  bool flushesOperands = false, toWhole = false;
  /// `.sat` and `.relu`.
  bool clampsToUnit = false, clampsAtZero = false;
  /// `.NaN`, `.abs` and `.xorsign`, of a minimum or a maximum.
  bool keepsNan = false, takesMagnitudes = false, xorsSigns = false;
  /// `Outcome`s, or LLVM's `FPClassTest`.
  unsigned accepted = 0;

  /// Computes `count` results, at most `kMostAtOnce`. They must not overlap the
  /// operands.
  void apply(llvm::ArrayRef<const uint64_t *> operands, uint64_t *results,
             unsigned count) const;
  uint64_t apply(uint64_t left, uint64_t right) const {
    uint64_t word = 0;
    apply({&left, &right}, &word, 1);
    return word;
  }
};

} // namespace kopt

#endif // KOPT_LIB_NUMERICS_FLOATOP_H
