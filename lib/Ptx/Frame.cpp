//===- Frame.cpp - The registers of one activation of a PTX function ------===//

#include "Ptx/Frame.h"

#include "Ptx/Meanings.h"

using namespace kopt;
using namespace llvm;

AllocaInst *PtxFrame::variableOf(const PtxOperand &operand) {
  AllocaInst *&variable = registers[operand.index];
  if (!variable)
    variable =
        b.addVariable(std::min(function.registers[operand.index].bits, 64u));
  return variable;
}

Value *PtxFrame::addressOf(const PtxVariable &variable) {
  // All external arrays start at one address.
  if (variable.space == PtxVariable::Shared)
    return b.explain(b.sharedVariable(variable.isExtern
                                          ? "<dynamic>"
                                          : variable.uniqueName()),
                     meaningOf(variable));
  bool isFixed =
      variable.space != PtxVariable::Local &&
      (variable.space != PtxVariable::Parameter || variable.kernelParameter);
  return isFixed ? b.explain(b.pure("&" + variable.uniqueName(), 64),
                             meaningOf(variable))
                 : b.varying(64);
}

Value *PtxFrame::readBase(const PtxOperand &operand) {
  switch (operand.kind) {
  case PtxOperand::Register:
    return b.read(variableOf(operand));
  case PtxOperand::Variable:
    return addressOf(*operand.variable);
  case PtxOperand::Float:
    return b.explain(b.pure(operand.text, 64), meaningOfFloat(operand.text));
  case PtxOperand::Address:
    return read(operand.parts.front());
  case PtxOperand::Symbol:
    if (Value *special = operand.text.starts_with("%")
                             ? b.specialRegister(operand.text.drop_front(),
                                                 operand.component)
                             : nullptr)
      return special;
    [[fallthrough]];
  default:
    return b.varying(64);
  }
}

Value *PtxFrame::read(const PtxOperand &operand, unsigned bits) {
  auto constant = [&](unsigned width) {
    return b.getIntN(width, width == 1 ? operand.value != 0
                                       : operand.value &
                                             maskTrailingOnes<uint64_t>(width));
  };
  if (operand.kind == PtxOperand::Integer)
    return constant(bits ? bits : 64);
  Value *value = readBase(operand);
  value = bits ? b.resize(value, bits) : value;
  if (operand.value)
    value = b.CreateAdd(value, constant(ModelBuilder::bitsOf(value)));
  return operand.negated ? b.CreateNot(value) : value;
}

void PtxFrame::write(const PtxOperand &operand, Value *value, bool isSigned) {
  if (operand.kind != PtxOperand::Register)
    return;
  AllocaInst *variable = variableOf(operand);
  assign(variable,
         b.resize(value, variable->getAllocatedType()->getIntegerBitWidth(),
                  isSigned));
}

void PtxFrame::assign(AllocaInst *variable, Value *value) {
  b.write(variable,
          guard ? b.CreateSelect(guard, value, b.read(variable)) : value);
}

void PtxFrame::writeEach(
    const PtxOperand &operand,
    function_ref<Value *(unsigned index, unsigned bits)> make, bool isSigned) {
  for (auto [index, element] : enumerate(operand.elements()))
    if (element.kind == PtxOperand::Register)
      write(element,
            make(index, std::min(function.registers[element.index].bits, 64u)),
            isSigned);
}

void PtxFrame::forget(const PtxOperand &operand, Scope scope) {
  // Nothing takes a varying value to be equal to itself, so one serves all.
  Value *unknown = b.varying(64, scope);
  writeEach(operand, [&](unsigned, unsigned) { return unknown; });
}

AllocaInst *PtxFrame::wordOf(const PtxVariable &variable, uint64_t offset) {
  AllocaInst *&word = parameterWords[&variable][offset / 4];
  return word = word ? word : b.addVariable(32);
}

std::optional<PtxOperand> PtxFrame::parameterBehind(const PtxOperand &address) {
  if (address.kind != PtxOperand::Address)
    return std::nullopt;
  if (writers.empty())
    for (const PtxInstruction &instruction : function.body)
      for (const PtxOperand &result : instruction.results())
        if (result.kind == PtxOperand::Register &&
            !writers.try_emplace(result.index, &instruction).second)
          writers[result.index] = nullptr;
  constexpr unsigned kLongestChain = 16;
  PtxOperand base = address.parts.front();
  for (unsigned i = 0; i < kLongestChain && base.kind == PtxOperand::Register;
       ++i) {
    const PtxInstruction *writer = writers.lookup(base.index);
    bool adds = writer && writer->is("add") && writer->operands.size() == 3 &&
                writer->operands[2].kind == PtxOperand::Integer;
    if (!adds && !(writer && writer->is("mov") && writer->operands.size() == 2))
      return std::nullopt;
    uint64_t offset = base.value + (adds ? writer->operands[2].value : 0);
    base = writer->operands[1];
    base.value += offset;
  }
  if (base.kind != PtxOperand::Variable || !base.variable->kernelParameter ||
      base.value >= base.variable->bytes)
    return std::nullopt;
  return base;
}

Value *PtxFrame::loadParameter(const PtxVariable &variable, uint64_t offset,
                               unsigned bits) {
  if (offset % (bits / 8) || !parameterWords[&variable].count(offset / 4))
    return b.varying(bits);
  Value *value = b.read(wordOf(variable, offset));
  if (bits <= 32)
    return b.resize(offset % 4 ? b.CreateLShr(value, offset % 4 * 8) : value,
                    bits);
  Value *high = b.resize(loadParameter(variable, offset + 4, 32), 64);
  high = b.CreateShl(high, 32);
  return b.CreateOr(high, b.resize(value, 64));
}

void PtxFrame::storeParameter(const PtxOperand &place, const PtxOperand &data,
                              unsigned bits) {
  for (auto [index, element] : enumerate(data.elements())) {
    uint64_t offset = place.value + index * bits / 8;
    Value *value = bits > 64 ? b.varying(64) : read(element, bits);
    if (bits < 32) {
      // The bytes of the word that nothing has stored yet are never read.
      bool isNew = !parameterWords[place.variable].count(offset / 4);
      Value *old =
          isNew ? b.getInt32(0) : b.read(wordOf(*place.variable, offset));
      old = b.CreateAnd(old,
                        ~(maskTrailingOnes<uint32_t>(bits) << offset % 4 * 8));
      value = b.CreateOr(b.CreateShl(b.resize(value, 32), offset % 4 * 8), old);
    }
    for (unsigned bit = 0; bit < bits; bit += 32)
      b.write(wordOf(*place.variable, offset + bit / 8),
              bit == 32 ? b.CreateLShr(value, 32) : value);
  }
}

void PtxFrame::pass(PtxFrame &from, const PtxOperand &source, PtxFrame &to,
                    const PtxOperand &target) {
  ModelBuilder &b = from.b;
  bool fromVariable = source.kind == PtxOperand::Variable;
  if (target.kind != PtxOperand::Variable) {
    if (target.elements().size() != source.elements().size())
      return to.forget(target);
    return to.writeEach(target, [&](unsigned index, unsigned bits) {
      return fromVariable && bits >= 8
                 ? from.loadParameter(*source.variable, 0, bits)
                 : from.read(source.elements()[index], bits);
    });
  }
  to.parameterWords.erase(target.variable);
  if (fromVariable) {
    for (auto [word, variable] : from.parameterWords.lookup(source.variable))
      b.write(to.wordOf(*target.variable, 4 * word), b.read(variable));
    return;
  }
  Value *value = from.read(source, 64);
  b.write(to.wordOf(*target.variable, 0), value);
  b.write(to.wordOf(*target.variable, 4), b.CreateLShr(value, 32));
}
