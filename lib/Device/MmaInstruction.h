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
        isDeeper(mma.kind == event::TmemMma::ScaledF4 && bits >> 31) {}

  /// M and N, for both blocks of a pair together.
  unsigned rows, columns;
  bool transposesA, transposesB;
  /// K is 96, whose layout kopt does not know.
  bool isDeeper;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_MMAINSTRUCTION_H
