//===- EffectReader.h - From an instruction's operands to its event -------===//

#ifndef KOPT_LIB_PTX_EFFECTREADER_H
#define KOPT_LIB_PTX_EFFECTREADER_H

#include "Ptx/Instructions.h"

namespace kopt {

/// Reads an instruction's operands from left to right.
class EffectReader {
public:
  EffectReader(const PtxInstruction &instruction, DecodedInstruction &decoded,
               bool withValues)
      : in(instruction), withValues(withValues), rest(instruction.operands),
        decoded(decoded) {}

  bool has(llvm::StringRef modifier) const { return in.has(modifier); }
  size_t operandsLeft() const { return rest.size(); }
  bool nextIs(PtxOperand::Kind kind) const {
    return !rest.empty() && rest.front().kind == kind;
  }

  const PtxOperand &next() {
    static const PtxOperand kMissing;
    isMalformed |= rest.empty();
    return rest.empty() ? kMissing : rest.consume_front();
  }
  /// Makes the operand an input of the event.
  Input bind(const PtxOperand &operand) {
    decoded.inputs.push_back(&operand);
    return {uint16_t(decoded.inputs.size() - 1)};
  }
  InputList bindEach(const PtxOperand &operand) {
    InputList inputs;
    for (const PtxOperand &element : operand.elements())
      inputs.push_back(bind(element));
    return inputs;
  }

  Input take() { return bind(next()); }
  /// Like `take` and `bindEach`, but they bind nothing in a model without
  /// values.
  Input takeData() { return withValues ? take() : (next(), Input()); }
  InputList bindData(const PtxOperand &operand) {
    return withValues ? bindEach(operand) : InputList();
  }
  Input takeIf(bool isThere) { return isThere ? take() : Input(); }
  const PtxOperand &takeResult() { return *(decoded.result = &next()); }
  void takeSecondResult() { decoded.secondResult = &next(); }
  unsigned takeConstant() {
    isMalformed |= !nextIs(PtxOperand::Integer);
    return next().value;
  }
  /// An address in the state space that the instruction names.
  SharedPointer takePointer() {
    llvm::StringRef space = stateSpaceOf(in);
    return {take(), has("shared::cluster") ? Window::Cluster
                    : space == "shared"    ? Window::OwnBlock
                    : space.empty()        ? Window::Generic
                                           : Window::Global};
  }

  MemoryScope scope() const {
    return has("cta")       ? MemoryScope::Block
           : has("cluster") ? MemoryScope::Cluster
                            : MemoryScope::Gpu;
  }

  const PtxInstruction &in;
  const bool withValues;
  /// kopt knows what the instruction touches, but not what it computes.
  bool lacksValues = false;
  /// The operands are not those that the opcode takes.
  bool isMalformed = false;

private:
  llvm::ArrayRef<PtxOperand> rest;
  DecodedInstruction &decoded;
};

/// Reads the operands of a wgmma that only a model with values needs.
void readWgmmaValues(EffectReader &r, const PtxOperand &accumulatorOperand,
                     const PtxOperand &a, event::Wgmma &wgmma);

#define VALUES(opcode, modifiers, function) EFFECT(opcode, modifiers, function)
#define EFFECT(opcode, modifiers, function)                                    \
  EventKind read##function(EffectReader &r);
#include "Ptx/Instructions.def"

} // namespace kopt

#endif // KOPT_LIB_PTX_EFFECTREADER_H
