//===- Instructions.h - Decoding a PTX instruction ------------------------===//

#ifndef KOPT_LIB_PTX_INSTRUCTIONS_H
#define KOPT_LIB_PTX_INSTRUCTIONS_H

#include "Model/Event.h"
#include "Ptx/Ptx.h"

namespace kopt {

class Computation;
using PtxResults = llvm::SmallVector<llvm::Value *, 2>;

enum class InstructionRole {
  /// `compute` gives its results, from its operands alone.
  Integer,
  /// `compute` gives its results, and adds the event at which the lanes meet.
  Warp,
  /// Its results depend on its operands alone, as Meanings.h says.
  Pure,
  /// The instruction has no effect, and the model does not track its result.
  Varies,
  /// An ordinary load of memory that is not shared.
  Load,
  /// A store to local memory, or to the parameter of a call.
  PrivateStore,
  /// The instruction moves or reads the top of the thread's stack.
  Stack,
  /// The instruction is an event.
  Effect,
  /// The instruction changes nothing that kopt checks.
  Hint,
  Branch,
  Call,
  Return,
  Exit,
  Trap,
};

/// An instruction, with all that its row of Instructions.def says of it.
struct DecodedInstruction {
  InstructionRole role = InstructionRole::Effect;
  /// The opcode in the row, such as `tcgen05.ld`.
  llvm::StringRef opcode = {};
  PtxResults (*compute)(Computation &) = nullptr;
  /// The event, if the role is `Effect`. It has no location yet.
  Event event = {event::Unknown{}};
  /// The operand for each of the event's inputs.
  llvm::SmallVector<const PtxOperand *, 4> inputs = {};
  /// The registers that the instruction writes, if any.
  const PtxOperand *result = nullptr, *secondResult = nullptr;
};

/// An unknown opcode, modifier or operand gives an `Unknown` event. An unknown
/// form of arithmetic only gives an unknown result.
DecodedInstruction decode(const PtxInstruction &instruction,
                          bool withValues = false);

/// Decodes a load as an event with values, even if it loads a parameter.
DecodedInstruction decodeAccess(const PtxInstruction &load);

/// Null unless the instruction is an event.
std::optional<Event> effectOf(const PtxInstruction &instruction);

/// The state space that a modifier names, without any `::`. Empty for generic.
llvm::StringRef stateSpaceOf(const PtxInstruction &instruction);

/// The bits of one element that a load, a store or an atomic moves, or 0.
unsigned elementBitsOf(const PtxInstruction &instruction);

} // namespace kopt

#endif // KOPT_LIB_PTX_INSTRUCTIONS_H
