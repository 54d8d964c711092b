//===- Modifiers.h - The shapes and ops that an opcode spells out ---------===//

#ifndef KOPT_LIB_PTX_MODIFIERS_H
#define KOPT_LIB_PTX_MODIFIERS_H

#include "Model/Event.h"
#include "Ptx/Ptx.h"

namespace kopt {

/// A shape that is not understood has no depth.
MatrixShape shapeOfWgmma(const PtxInstruction &instruction);
MatrixShape shapeOfTcgen05Mma(const PtxInstruction &instruction);
MatrixShape shapeOfTmemCopy(const PtxInstruction &instruction);

struct TmemShape {
  unsigned lanes = 0, columns = 0;
};
/// What a warp's tcgen05.ld or tcgen05.st moves. 0 if it is not known.
TmemShape shapeOfTmemTransfer(const PtxInstruction &instruction);

/// For ldmatrix and stmatrix.
unsigned rowsMovedBy(const PtxInstruction &instruction);
AtomicOp atomicOpOf(const PtxInstruction &instruction);
/// For tensormap.replace.
MapField mapFieldOf(const PtxInstruction &instruction);

} // namespace kopt

#endif // KOPT_LIB_PTX_MODIFIERS_H
