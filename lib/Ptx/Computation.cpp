//===- Computation.cpp - Building blocks for the integer instructions -----===//

#include "Ptx/Computation.h"

using namespace kopt;
using namespace llvm;

PtxType PtxType::parse(StringRef modifier) {
  if (modifier == "pred")
    return {1, false};
  PtxType type{0, modifier.starts_with("s")};
  if (modifier.empty() || !StringRef("bsu").contains(modifier.front()))
    return {};
  auto [bits, parts] = modifier.drop_front().split('x');
  bool isValid = to_integer(bits, type.bits, 10) && has_single_bit(type.bits) &&
                 type.bits <= 64 &&
                 (parts.empty() || (to_integer(parts, type.parts, 10) &&
                                    type.parts * type.bits == 32));
  return isValid ? type : PtxType();
}

Computation::Computation(ModelBuilder &b, PtxFrame &frame,
                         const PtxInstruction &instruction, Event prototype)
    : b(b), frame(frame), in(instruction), prototype(std::move(prototype)) {
  for (StringRef modifier : in.modifiers)
    if (PtxType parsed = PtxType::parse(modifier); parsed.bits)
      types.push_back(parsed);
  // ptxas refuses an instruction that lacks the type which it needs.
  if (types.empty())
    types.push_back({32});
  type = types.back();
}

const PtxOperand &Computation::operand(unsigned index) {
  static const PtxOperand kMissing;
  isMalformed |= index >= in.operands.size();
  return index < in.operands.size() ? in.operands[index] : kMissing;
}

Value *Computation::source(unsigned index, unsigned bits) {
  return frame.read(operand(index), bits ? bits : type.bits * type.parts);
}

Value *Computation::addEvent(EventKind kind, unsigned resultBits) {
  prototype.kind = std::move(kind);
  return b.addEvent(prototype, resultBits);
}

Value *Computation::constantLike(Value *other, uint64_t value) {
  unsigned bits = ModelBuilder::bitsOf(other);
  return b.getIntN(bits, value & maskTrailingOnes<uint64_t>(bits));
}

static Value *isLess(ModelBuilder &b, Value *left, Value *right,
                     bool isSigned) {
  return isSigned ? b.CreateICmpSLT(left, right) : b.CreateICmpULT(left, right);
}

Value *Computation::minimum(Value *left, Value *right, bool isSigned) {
  return b.CreateSelect(isLess(b, left, right, isSigned), left, right);
}

Value *Computation::maximum(Value *left, Value *right, bool isSigned) {
  return b.CreateSelect(isLess(b, left, right, isSigned), right, left);
}

Value *Computation::absolute(Value *value) {
  return maximum(value, b.CreateNeg(value), /*isSigned=*/true);
}

Value *Computation::compare(Value *left, Value *right, bool isSigned) {
  using P = CmpInst::Predicate;
  for (StringRef modifier : in.modifiers)
    if (auto predicate = StringSwitch<std::optional<P>>(modifier)
                             .Case("eq", P::ICMP_EQ)
                             .Case("ne", P::ICMP_NE)
                             .Case("lt", isSigned ? P::ICMP_SLT : P::ICMP_ULT)
                             .Case("le", isSigned ? P::ICMP_SLE : P::ICMP_ULE)
                             .Case("gt", isSigned ? P::ICMP_SGT : P::ICMP_UGT)
                             .Case("ge", isSigned ? P::ICMP_SGE : P::ICMP_UGE)
                             .Case("lo", P::ICMP_ULT)
                             .Case("ls", P::ICMP_ULE)
                             .Case("hi", P::ICMP_UGT)
                             .Case("hs", P::ICMP_UGE)
                             .Default(std::nullopt))
      return b.CreateICmp(*predicate, left, right);
  isMalformed = true;
  return b.getFalse();
}

Value *Computation::shift(Instruction::BinaryOps opcode, Value *value,
                          Value *amount) {
  unsigned bits = ModelBuilder::bitsOf(value);
  Value *fits = b.CreateICmpULT(amount, b.getInt32(bits));
  Value *shifted = b.CreateBinOp(
      opcode, value,
      b.resize(b.CreateSelect(fits, amount, b.getInt32(bits - 1)), bits));
  if (opcode == Instruction::AShr || fits == b.getTrue())
    return shifted;
  return b.CreateSelect(fits, shifted, constantLike(value, 0));
}

Value *Computation::lowBits(Value *count, unsigned bits) {
  return b.CreateNot(shift(
      Instruction::Shl, Constant::getAllOnesValue(b.getIntNTy(bits)), count));
}

Value *Computation::saturate(Value *value, bool isSigned, PtxType to) {
  unsigned bits = ModelBuilder::bitsOf(value);
  if (isSigned && (!to.isSigned || to.bits < bits))
    value =
        maximum(value, constantLike(value, to.isSigned ? minIntN(to.bits) : 0),
                /*isSigned=*/true);
  if (to.bits - to.isSigned < bits - isSigned)
    value = minimum(value, constantLike(value, maxUIntN(to.bits - to.isSigned)),
                    isSigned);
  return value;
}

Value *Computation::part(Value *whole, unsigned index, PtxType part,
                         unsigned bits) {
  if (index)
    whole = b.CreateLShr(whole, uint64_t(index) * part.bits);
  return b.resize(b.resize(whole, part.bits), bits, part.isSigned);
}

Value *Computation::withPart(Value *whole, unsigned index, unsigned partBits,
                             Value *part) {
  uint64_t first = uint64_t(index) * partBits;
  part = b.resize(b.resize(part, partBits), ModelBuilder::bitsOf(whole));
  if (first)
    part = b.CreateShl(part, first);
  if (whole == constantLike(whole, 0))
    return part;
  Value *others =
      constantLike(whole, ~(maskTrailingOnes<uint64_t>(partBits) << first));
  return b.CreateOr(part, b.CreateAnd(whole, others));
}
