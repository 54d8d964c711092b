//===- Computation.h - Building blocks for the integer instructions -------===//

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
  /// The number of parts in a packed type, such as `s16x2`. `bits` is then the
  /// width of one part.
  unsigned parts = 1;

  static PtxType parse(llvm::StringRef modifier);
};

/// Helps a `compute` function write the model's code for one instruction. Such
/// a function returns no results for a form that it does not know.
class Computation {
public:
  using Value = llvm::Value;

  Computation(ModelBuilder &b, PtxFrame &frame,
              const PtxInstruction &instruction, Event prototype);

  bool has(llvm::StringRef modifier) const { return in.has(modifier); }
  /// The result is operand 0.
  const PtxOperand &operand(unsigned index);
  /// Reading a source emits code, and C++ leaves the order of arguments open,
  /// so never pass two calls of this as arguments of one call.
  Value *source(unsigned index, unsigned bits = 0);
  std::pair<Value *, Value *> twoSources() { return {source(1), source(2)}; }
  /// Adds the event at which the lanes meet, and returns its result.
  Value *addEvent(EventKind kind, unsigned resultBits = 1);

  Value *constantLike(Value *other, uint64_t value);
  Value *minimum(Value *left, Value *right, bool isSigned);
  Value *maximum(Value *left, Value *right, bool isSigned);
  Value *absolute(Value *value);
  /// Applies the comparison that a modifier names.
  Value *compare(Value *left, Value *right, bool isSigned);
  /// The amount is unsigned, has 32 bits, and may be the width or more.
  Value *shift(llvm::Instruction::BinaryOps opcode, Value *value,
               Value *amount);
  /// A mask of width `bits` with its lowest `count` bits set.
  Value *lowBits(Value *count, unsigned bits);
  /// Clamps the value to the range of `to`, without changing its width.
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
  /// The instruction lacks an operand or a modifier that it needs.
  bool isMalformed = false;

private:
  Event prototype;
};

#define INTEGER(opcode, modifiers, function)                                   \
  PtxResults compute##function(Computation &c);
#define WARP(opcode, modifiers, function)                                      \
  PtxResults compute##function(Computation &c);
#include "Ptx/Instructions.def"

} // namespace kopt

#endif // KOPT_LIB_PTX_COMPUTATION_H
