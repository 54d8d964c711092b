//===- Frame.cpp - The registers of one activation of a PTX function ------===//

#include "Ptx/Frame.h"

#include "Ptx/FloatMeanings.h"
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

/// Gives a value to a special register that a model without values leaves
/// unknown. The GPU is taken to be an H100.
static Value *readMachineRegister(ModelBuilder &b, StringRef name) {
  constexpr unsigned kMultiprocessors = 132, kWarpSlots = 64;
  if (name.starts_with("clock") || name.starts_with("globaltimer")) {
    Value *time = b.addEvent({event::ReadClock{}}, 64);
    return name.ends_with("_hi") ? b.CreateLShr(time, 32) : time;
  }
  if (name == "warpid")
    return b.CreateLShr(b.linearThreadId(), Log2_32(kWarpSize));
  if (name == "smid")
    return b.CreateURem(b.specialRegister("ctaid", "x"),
                        b.getInt32(kMultiprocessors));
  if (name == "reserved_smem_offset_1")
    return b.explain(b.pure("<reserved>", 32), {Meaning::ReservedSmem});
  if (name == "is_explicit_cluster")
    return b.CreateICmpUGT(b.specialRegister("cluster_nctarank"),
                           b.getInt64(1));
  auto number = StringSwitch<std::optional<uint64_t>>(name)
                    .Case("nsmid", kMultiprocessors)
                    .Case("nwarpid", kWarpSlots)
                    .Case("gridid", 1)
                    .Case("current_graph_exec", 0)
                    .Case("envreg1", Hi_32(StaticData::kGridWorkspace))
                    .Case("envreg2", Lo_32(StaticData::kGridWorkspace))
                    .Default(std::nullopt);
  return number ? b.getInt64(*number) : nullptr;
}

Value *PtxFrame::readConcrete(const PtxOperand &operand) {
  auto constant = [&](std::optional<uint64_t> number) {
    return number ? b.getInt64(*number) : b.varying(64);
  };
  if (operand.kind == PtxOperand::Float)
    return constant(bitsOfFloatLiteral(operand.text, takesDoubles));
  if (operand.kind == PtxOperand::Symbol)
    return operand.text.starts_with("%")
               ? readMachineRegister(b, operand.text.drop_front())
               : constant(memory->data.addressOfFunction(operand.text));
  const PtxVariable *variable = operand.variable;
  if (const auto *local = localOffsets.find(variable);
      local != localOffsets.end())
    return b.CreateAdd(b.read(frameStart), b.getInt64(local->second));
  if (variable && variable->space <= PtxVariable::Constant)
    return constant(memory->data.addressOf(*variable));
  return nullptr;
}

void PtxFrame::enterFrame(const Event &prototype) {
  unsigned alignment = 1;
  auto add = [&](const PtxVariable &variable) {
    uint64_t offset = alignTo(frameBytes, std::max(variable.alignment, 4u));
    if (localOffsets.try_emplace(&variable, offset).second)
      frameBytes =
          offset + alignTo(std::min(variable.bytes, kMostLocalBytes), 4);
    alignment = std::max({alignment, variable.alignment, 4u});
  };
  for (const PtxInstruction &instruction : function.body)
    for (const PtxOperand &operand : instruction.operands)
      operand.walk([&](const PtxOperand &part) {
        // A parameter moves to local memory once its address is taken.
        if (part.variable &&
            (part.variable->space == PtxVariable::Local
                 ? part.variable->isInFunction
                 : !function.isKernel && &part == &operand &&
                       any_of(function.parameters, [&](const PtxOperand &own) {
                         return own.variable == part.variable;
                       })))
          add(*part.variable);
      });
  b.write(topAtEntry = b.addVariable(64), memory->stack.top());
  b.write(frameStart = b.addVariable(64),
          memory->stack.push(b.getInt64(frameBytes), alignment));
  if (frameBytes)
    memory->stack.noteGrowth(int64_t(frameBytes));
  for (const PtxOperand &parameter : function.parameters)
    if (localOffsets.contains(parameter.variable))
      for (auto [index, word] : enumerate(readWords(parameter)))
        memory->stack.store(
            prototype,
            b.CreateAdd(readConcrete(parameter), b.getInt64(4 * index)), word);
}

void PtxFrame::leaveFrame() {
  memory->stack.popTo(b.read(topAtEntry));
  if (frameBytes)
    memory->stack.noteGrowth(-int64_t(frameBytes));
}

SmallVector<AllocaInst *> PtxFrame::allVariables() {
  SmallVector<AllocaInst *> all{frameStart, topAtEntry, carryVariable()};
  PtxOperand operand{PtxOperand::Register};
  for (; operand.index < registers.size(); ++operand.index)
    all.push_back(variableOf(operand));
  for (const PtxOperand &own :
       concat<const PtxOperand>(function.parameters, function.results))
    for (uint64_t offset = 0; own.variable && offset < own.variable->bytes;
         offset += 4)
      all.push_back(wordOf(*own.variable, offset));
  return all;
}

SmallVector<Value *> PtxFrame::readWords(const PtxOperand &operand) {
  SmallVector<Value *> words;
  if (operand.variable && operand.variable->space == PtxVariable::Parameter) {
    for (uint64_t offset = 0; offset < operand.variable->bytes; offset += 4)
      words.push_back(b.read(wordOf(*operand.variable, offset)));
    return words;
  }
  for (const PtxOperand &element : operand.elements()) {
    Value *value = read(element, 64);
    words.append({b.resize(value, 32), b.resize(b.CreateLShr(value, 32), 32)});
  }
  return words;
}

void PtxFrame::writeWords(const PtxOperand &operand, ArrayRef<Value *> words) {
  auto wordAt = [&](size_t index) {
    return index < words.size() ? b.resize(words[index], 64) : b.getInt64(0);
  };
  for (uint64_t offset = 0;
       operand.variable && offset < operand.variable->bytes; offset += 4)
    b.write(wordOf(*operand.variable, offset), wordAt(offset / 4));
  writeEach(operand, [&](size_t index, unsigned) {
    Value *high = b.CreateShl(wordAt(2 * index + 1), 32);
    return b.CreateOr(high, wordAt(2 * index));
  });
}

Value *PtxFrame::readBase(const PtxOperand &operand) {
  if (Value *concrete = memory ? readConcrete(operand) : nullptr)
    return concrete;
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
  // No analysis assumes that a varying value equals itself, so all elements can
  // share one.
  Value *unknown = nullptr;
  writeEach(operand, [&](unsigned, unsigned) {
    return unknown = unknown ? unknown : b.varying(64, scope);
  });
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
  if (offset % (bits / 8) ||
      (!memory && !parameterWords[&variable].count(offset / 4)))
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
      bool isNew = !memory && !parameterWords[place.variable].count(offset / 4);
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
                    const PtxOperand &destination) {
  ModelBuilder &b = from.b;
  if (from.memory)
    return to.writeWords(destination, from.readWords(source));
  bool fromVariable = source.kind == PtxOperand::Variable;
  if (destination.kind != PtxOperand::Variable) {
    if (destination.elements().size() != source.elements().size())
      return to.forget(destination);
    return to.writeEach(destination, [&](unsigned index, unsigned bits) {
      return fromVariable && bits >= 8
                 ? from.loadParameter(*source.variable, 0, bits)
                 : from.read(source.elements()[index], bits);
    });
  }
  to.parameterWords.erase(destination.variable);
  if (fromVariable) {
    for (auto [word, variable] : from.parameterWords.lookup(source.variable))
      b.write(to.wordOf(*destination.variable, 4 * word), b.read(variable));
    return;
  }
  Value *value = from.read(source, 64);
  b.write(to.wordOf(*destination.variable, 0), value);
  b.write(to.wordOf(*destination.variable, 4), b.CreateLShr(value, 32));
}
