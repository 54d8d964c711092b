//===- Computation.h - What the integer instructions are written with -----===//

#ifndef KOPT_LIB_PTX_COMPUTATION_H
#define KOPT_LIB_PTX_COMPUTATION_H

#include "Ptx/Frame.h"
#include "Ptx/Instructions.h"

namespace kopt {

/// An integer or predicate type, as a modifier names it.
struct PtxType {
  /// 0 for any other modifier.
  unsigned bits = 0;
  bool isSigned = false;
  /// For a packed type, such as `s16x2`, of which `bits` is one part.
  unsigned parts = 1;

  static PtxType parse(llvm::StringRef modifier);
};

/// One instruction, while the model's code for it is written. A function that
/// returns no results does not know this form of the instruction.
class Computation {
public:
  using Value = llvm::Value;

  Computation(ModelBuilder &b, PtxFrame &frame,
              const PtxInstruction &instruction, Event place);

  bool has(llvm::StringRef modifier) const { return in.has(modifier); }
  /// The result is operand 0.
  const PtxOperand &operand(unsigned index);
  /// Reading one adds code, so no call has two as its arguments.
  Value *source(unsigned index, unsigned bits = 0);
  std::pair<Value *, Value *> twoSources() { return {source(1), source(2)}; }
  /// Adds the event at which the lanes meet, and returns its result.
  Value *addEvent(EventKind kind, unsigned resultBits = 1);

  Value *constantLike(Value *other, uint64_t value);
  Value *minimum(Value *left, Value *right, bool isSigned);
  Value *maximum(Value *left, Value *right, bool isSigned);
  Value *absolute(Value *value);
  /// By the comparison that a modifier names.
  Value *compare(Value *left, Value *right, bool isSigned);
  /// The amount is unsigned, has 32 bits, and may be the width or more.
  Value *shift(llvm::Instruction::BinaryOps opcode, Value *value,
               Value *amount);
  /// The lowest `count` bits of a value with `bits`.
  Value *lowBits(Value *count, unsigned bits);
  /// The nearest value that fits the type. It keeps its own width.
  Value *saturate(Value *value, bool isSigned, PtxType to);
  /// The part with this index and type, extended to `bits`.
  Value *part(Value *whole, unsigned index, PtxType part, unsigned bits);
  Value *withPart(Value *whole, unsigned index, unsigned partBits, Value *part);

  ModelBuilder &b;
  PtxFrame &frame;
  const PtxInstruction &in;
  llvm::SmallVector<PtxType, 3> types;
  /// The last type, which is that of the sources.
  PtxType type;
  /// It lacks an operand or a type.
  bool isMalformed = false;

private:
  Event place;
};

#define INTEGER(opcode, modifiers, function)                                   \
  PtxResults compute##function(Computation &c);
#define WARP(opcode, modifiers, function)                                      \
  PtxResults compute##function(Computation &c);
#include "Ptx/Instructions.def"

} // namespace kopt

#endif // KOPT_LIB_PTX_COMPUTATION_H
