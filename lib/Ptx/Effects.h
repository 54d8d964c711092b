//===- Effects.h - The event that a PTX instruction is --------------------===//

#ifndef KOPT_LIB_PTX_EFFECTS_H
#define KOPT_LIB_PTX_EFFECTS_H

#include "Model/Event.h"
#include "Ptx/Ptx.h"

namespace kopt {

struct PtxEffect {
  /// An operand of the event is one of the instruction's, or else a constant.
  struct Binding {
    Operand operand;
    const PtxOperand *source = nullptr;
    uint64_t constant = 0;
  };

  /// It has no location yet.
  Event event;
  llvm::SmallVector<Binding, 4> bindings = {};
  /// The registers that the instruction writes, if any.
  const PtxOperand *result = nullptr;
};

/// Null for control flow, and for an instruction that only computes registers
/// or that no other thread can observe. An instruction that kopt does not know,
/// or whose operands do not fit, is an `Unknown` event.
std::optional<PtxEffect> effectOf(const PtxInstruction &instruction);

/// Whether its results are a function of its operands alone.
bool isPure(const PtxInstruction &instruction);
/// For an instruction with no effect, whether its first operand is written.
bool hasResult(const PtxInstruction &instruction);

/// The state space that a modifier names, without any `::`. Empty for generic.
llvm::StringRef stateSpaceOf(const PtxInstruction &instruction);
/// The bits of one element that a load, a store or an atomic moves, or 0.
unsigned elementBitsOf(const PtxInstruction &instruction);

} // namespace kopt

#endif // KOPT_LIB_PTX_EFFECTS_H
