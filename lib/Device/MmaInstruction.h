//===- MmaInstruction.h - The instruction descriptor of a tcgen05.mma -----===//

#ifndef KOPT_LIB_DEVICE_MMAINSTRUCTION_H
#define KOPT_LIB_DEVICE_MMAINSTRUCTION_H

#include "Model/Events.h"

namespace kopt::exec {

/// The fields are those of the PTX ISA, under "Instruction descriptor".
struct MmaInstruction {
  MmaInstruction(const event::TmemMma &mma, uint32_t bits)
      : rows(mma.aScales ? (bits >> 27 & 3) * 128 : (bits >> 24 & 0x1f) * 16),
        columns((bits >> 17 & 0x3f) * 8), transposesA(bits >> 15 & 1),
        transposesB(bits >> 16 & 1),
        hasK96(mma.kind == event::TmemMma::ScaledF4 && bits >> 31),
        kind(mma.kind), bits(bits) {}

  /// `matrix` is 0 for A and 1 for B. The type is null for an invalid code.
  std::optional<NumberType> typeOf(unsigned matrix) const {
    using Types = std::array<std::optional<NumberType>, 8>;
    constexpr Types kNarrow = {
        NumberType::E4M3, NumberType::E5M2, {},
        NumberType::E2M3, NumberType::E3M2, NumberType::E2M1};
    // Indexed by `TmemMma::Kind`.
    constexpr Types kTypes[] = {{NumberType::F16, NumberType::BF16},
                                {{{}, {}, NumberType::TF32}},
                                {NumberType::U8, NumberType::S8},
                                kNarrow,
                                kNarrow,
                                {{{}, NumberType::E2M1}}};
    return kTypes[kind][bits >> (7 + 3 * matrix) & 7];
  }
  bool negates(unsigned matrix) const { return bits >> (13 + matrix) & 1; }
  /// The byte of a cell at which the matrix's scales start.
  unsigned firstScaleOf(unsigned matrix) const {
    return bits >> (matrix ? 4 : 29) & 3;
  }

  NumberType scaleType() const {
    return bits >> 23 & 1 ? NumberType::UE8M0 : NumberType::E4M3;
  }
  NumberType accumulatorType() const {
    return kind == event::TmemMma::I8 ? NumberType::S32
           : kind >= event::TmemMma::ScaledF8F6F4 || bits >> 4 & 3
               ? NumberType::F32
               : NumberType::F16;
  }
  bool saturates() const { return bits >> 3 & 1; }

  /// M and N, for both blocks of a pair together.
  unsigned rows, columns;
  bool transposesA, transposesB;
  /// K is 96, whose layout kopt does not know.
  bool hasK96;
  event::TmemMma::Kind kind;
  uint32_t bits;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_MMAINSTRUCTION_H
