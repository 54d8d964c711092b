//===- RegisterUses.h - Where the results of asynchronous ops are used ----===//
//
// The model has SSA values and no registers, so these two analyses work on the
// PTX. Both treat a `mov` as only renaming a value, since ptxas may delete it.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PTX_REGISTERUSES_H
#define KOPT_LIB_PTX_REGISTERUSES_H

#include "Ptx/Instructions.h"

namespace kopt {

/// For each instruction of a function, the events to insert before it.
using EventsBefore = llvm::DenseMap<unsigned, llvm::SmallVector<EventKind, 1>>;

/// Adds a `LoadsUsed` where an instruction cannot run before loads have their
/// values. A load from shared memory matters only if a copy can overtake it.
void findLoadUses(const PtxFunction &function,
                  llvm::ArrayRef<DecodedInstruction> decoded,
                  bool followsSharedLoads, EventsBefore &events);

/// Adds a `WgmmaRegisterUse` where, on some path, a register is touched before
/// the wait for a wgmma that owns it.
void findWgmmaRegisterUses(const PtxFunction &function,
                           llvm::ArrayRef<DecodedInstruction> decoded,
                           EventsBefore &events);

/// Visits the registers that an instruction reads, its guard included.
inline void forEachRead(const PtxInstruction &instruction,
                        const DecodedInstruction &decoded,
                        llvm::function_ref<void(unsigned)> visit) {
  auto visitPart = [&](const PtxOperand &part) {
    if (part.kind == PtxOperand::Register)
      visit(part.index);
  };
  if (instruction.guard)
    visitPart(*instruction.guard);
  for (const PtxOperand &operand : instruction.operands)
    if (&operand != decoded.result && &operand != decoded.secondResult)
      operand.walk(visitPart);
}

inline void forEachWritten(const DecodedInstruction &decoded,
                           llvm::function_ref<void(unsigned)> visit) {
  for (const PtxOperand *result : {decoded.result, decoded.secondResult})
    for (const PtxOperand &element :
         result ? result->elements() : llvm::ArrayRef<PtxOperand>())
      if (element.kind == PtxOperand::Register)
        visit(element.index);
}

} // namespace kopt

#endif // KOPT_LIB_PTX_REGISTERUSES_H
