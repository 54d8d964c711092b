//===- ComputeIntegers.cpp - Moves, comparisons and integer arithmetic ----===//

#include "Ptx/Computation.h"

using namespace kopt;
using namespace llvm;

/// Either side may be a list of registers, which share the bits evenly.
PtxResults kopt::computeMove(Computation &c) {
  unsigned bits = c.has("b128") ? 128 : c.type.bits;
  ArrayRef<PtxOperand> from = c.operand(1).elements(),
                       to = c.operand(0).elements();
  if (!has_single_bit(from.size()) || !has_single_bit(to.size()))
    return {};
  unsigned fromBits = bits / from.size(), toBits = bits / to.size();
  if (!std::min(fromBits, toBits) || std::max(fromBits, toBits) > 64)
    return {};
  PtxResults results;
  for (auto [index, operand] : enumerate(from)) {
    Value *value = c.frame.read(operand, fromBits);
    for (unsigned part = 0; part < fromBits / toBits; ++part)
      results.push_back(c.part(value, part, {toBits}, toBits));
    if (fromBits >= toBits)
      continue;
    unsigned part = index % (toBits / fromBits);
    if (!part)
      results.push_back(c.b.getIntN(toBits, 0));
    value = c.withPart(c.b.getIntN(toBits, 0), part, fromBits, value);
    results.back() = part ? c.b.CreateOr(value, results.back()) : value;
  }
  return results;
}

PtxResults kopt::computeConvert(Computation &c) {
  Value *value = c.source(1);
  if (c.has("sat"))
    value = c.saturate(value, c.type.isSigned, c.types[0]);
  return {c.b.resize(value, c.types[0].bits, c.type.isSigned)};
}

PtxResults kopt::computePack(Computation &c) {
  PtxType to = c.types[0];
  if (to.bits > 16)
    return {};
  Value *result = to.bits == 16
                      ? c.b.getInt32(0)
                      : c.b.CreateShl(c.source(3), 2 * uint64_t(to.bits));
  for (unsigned index : {0, 1})
    result = c.withPart(result, index, to.bits,
                        c.saturate(c.source(2 - index, 32), true, to));
  return {result};
}

static Value *compareSources(Computation &c) {
  auto [left, right] = c.twoSources();
  return c.compare(left, right, c.type.isSigned);
}

/// Applies a comparison's `.and`, `.or` or `.xor`.
static Value *withThirdSource(Computation &c, Value *outcome) {
  if (!c.has("and") && !c.has("or") && !c.has("xor"))
    return outcome;
  return c.b.CreateBinOp(c.has("and")  ? Instruction::And
                         : c.has("or") ? Instruction::Or
                                       : Instruction::Xor,
                         outcome, c.source(3, 1));
}

PtxResults kopt::computeSetPredicate(Computation &c) {
  Value *outcome = compareSources(c);
  PtxResults results{withThirdSource(c, outcome)};
  if (c.operand(0).elements().size() > 1)
    results.push_back(withThirdSource(c, c.b.CreateNot(outcome)));
  return results;
}

PtxResults kopt::computeSet(Computation &c) {
  return {c.b.resize(withThirdSource(c, compareSources(c)), c.types[0].bits,
                     /*isSigned=*/true)};
}

PtxResults kopt::computeSelect(Computation &c) {
  auto [first, second] = c.twoSources();
  return {c.b.CreateSelect(c.source(3, 1), first, second)};
}

PtxResults kopt::computeSelectBySign(Computation &c) {
  Value *first = c.source(1, c.types[0].bits),
        *second = c.source(2, c.types[0].bits);
  return {c.b.CreateSelect(c.b.CreateIsNeg(c.source(3)), second, first)};
}

/// Applies the function to each part of a packed type, or else to the whole.
static PtxResults byParts(Computation &c,
                          function_ref<Value *(Value *, Value *)> function) {
  Value *left = c.source(1),
        *right = c.in.operands.size() > 2 ? c.source(2) : left;
  if (c.type.parts == 1)
    return {function(left, right)};
  Value *result = c.b.getInt32(0);
  for (unsigned index = 0; index < c.type.parts; ++index) {
    Value *first = c.part(left, index, c.type, c.type.bits);
    result =
        c.withPart(result, index, c.type.bits,
                   function(first, c.part(right, index, c.type, c.type.bits)));
  }
  return {result};
}

/// A sum or a difference, with `.sat` and the carry flag. As on the GPU, a
/// difference adds the complement, so its flag is set if it does not borrow.
static Value *addOrSubtract(Computation &c, Value *left, Value *right,
                            bool subtracts) {
  ModelBuilder &b = c.b;
  unsigned bits = ModelBuilder::bitsOf(left);
  auto opcode = subtracts ? Instruction::Sub : Instruction::Add;
  if (c.has("sat")) {
    left = b.resize(left, 64, c.type.isSigned);
    Value *exact =
        b.CreateBinOp(opcode, left, b.resize(right, 64, c.type.isSigned));
    return b.resize(c.saturate(exact, /*isSigned=*/true, c.type), bits);
  }
  bool takesCarry = c.in.mnemonic.ends_with("c");
  if (!takesCarry && !c.has("cc"))
    return b.CreateBinOp(opcode, left, right);
  Value *carry = takesCarry ? c.frame.readCarry() : b.getInt1(subtracts);
  Value *sum = b.CreateAdd(left, subtracts ? b.CreateNot(right) : right);
  sum = b.CreateAdd(sum, b.resize(carry, bits));
  if (c.has("cc")) {
    Value *wrapsWithCarry = b.CreateICmpULE(sum, left);
    c.frame.writeCarry(
        b.CreateSelect(carry, wrapsWithCarry, b.CreateICmpULT(sum, left)));
  }
  return sum;
}

PtxResults kopt::computeAdd(Computation &c) {
  return byParts(c, [&](Value *x, Value *y) {
    return addOrSubtract(c, x, y, /*subtracts=*/false);
  });
}

PtxResults kopt::computeSubtract(Computation &c) {
  return byParts(c, [&](Value *x, Value *y) {
    return addOrSubtract(c, x, y, /*subtracts=*/true);
  });
}

/// The high half of a 64-bit product. It is built from four 32-bit products,
/// since the model has no 128-bit values.
static Value *highProduct64(ModelBuilder &b, Value *x, Value *y,
                            bool isSigned) {
  auto low = [&](Value *value) { return b.CreateAnd(value, UINT32_MAX); };
  auto high = [&](Value *value) { return b.CreateLShr(value, 32); };
  Value *xLow = low(x), *xHigh = high(x), *yLow = low(y), *yHigh = high(y);
  Value *carry = high(b.CreateMul(xLow, yLow));
  Value *first = b.CreateAdd(b.CreateMul(xHigh, yLow), carry);
  Value *second = b.CreateMul(xLow, yHigh);
  Value *result = b.CreateMul(xHigh, yHigh);
  result = b.CreateAdd(result, high(first));
  result = b.CreateAdd(result, high(b.CreateAdd(second, low(first))));
  if (isSigned)
    for (auto [one, other] : {std::pair(x, y), {y, x}})
      result = b.CreateSub(result, b.CreateAnd(b.CreateAShr(one, 63), other));
  return result;
}

PtxResults kopt::computeMultiply(Computation &c) {
  auto [left, right] = c.twoSources();
  unsigned bits = c.type.bits;
  bool has24Bits = c.in.mnemonic.ends_with("24");
  if (c.has("lo") && !has24Bits)
    return {c.b.CreateMul(left, right)};
  if (bits == 64)
    return {highProduct64(c.b, left, right, c.type.isSigned)};
  PtxType factor{has24Bits ? 24 : bits, c.type.isSigned};
  left = c.part(left, 0, factor, 2 * bits);
  Value *product = c.b.CreateMul(left, c.part(right, 0, factor, 2 * bits));
  if (c.has("hi"))
    product = c.b.CreateLShr(product, 2 * factor.bits - bits);
  return {c.has("wide") ? product : c.b.resize(product, bits)};
}

PtxResults kopt::computeMultiplyAdd(Computation &c) {
  Value *product = computeMultiply(c).front();
  return {addOrSubtract(c, product, c.source(3, ModelBuilder::bitsOf(product)),
                        /*subtracts=*/false)};
}

/// Avoids constant folding, which would turn a division by 0 into poison.
static PtxResults divide(Computation &c, Instruction::BinaryOps opcode) {
  auto [left, right] = c.twoSources();
  ModelBuilder &b = c.b;
  if (!b.hasValues())
    return {b.Insert(BinaryOperator::Create(opcode, left, right))};
  // The GPU gives all ones for a divisor of 0, and wraps on overflow for a
  // divisor of -1.
  Value *ones = c.constantLike(left, UINT64_MAX);
  Value *isZero = b.CreateICmpEQ(right, c.constantLike(left, 0));
  Value *negates = c.type.isSigned ? b.CreateICmpEQ(right, ones) : b.getFalse();
  right = b.CreateSelect(b.CreateOr(isZero, negates), c.constantLike(left, 1),
                         right);
  Value *result = b.CreateBinOp(opcode, left, right);
  if (c.type.isSigned && negates != b.getFalse())
    result = b.CreateSelect(negates, b.CreateNeg(result), result);
  return {isZero == b.getFalse() ? result
                                 : b.CreateSelect(isZero, ones, result)};
}

PtxResults kopt::computeDivide(Computation &c) {
  return divide(c, c.type.isSigned ? Instruction::SDiv : Instruction::UDiv);
}

PtxResults kopt::computeRemainder(Computation &c) {
  return divide(c, c.type.isSigned ? Instruction::SRem : Instruction::URem);
}

PtxResults kopt::computeNegate(Computation &c) {
  return byParts(c, [&](Value *x, Value *) { return c.b.CreateNeg(x); });
}

PtxResults kopt::computeAbsolute(Computation &c) {
  return {c.absolute(c.source(1))};
}

static Value *applyRelu(Computation &c, Value *value) {
  return c.has("relu")
             ? c.maximum(value, c.constantLike(value, 0), /*isSigned=*/true)
             : value;
}

PtxResults kopt::computeMinimum(Computation &c) {
  return byParts(c, [&](Value *x, Value *y) {
    return applyRelu(c, c.minimum(x, y, c.type.isSigned));
  });
}

PtxResults kopt::computeMaximum(Computation &c) {
  return byParts(c, [&](Value *x, Value *y) {
    return applyRelu(c, c.maximum(x, y, c.type.isSigned));
  });
}

PtxResults kopt::computeSumOfDifference(Computation &c) {
  auto [x, y] = c.twoSources();
  Value *larger = c.maximum(x, y, c.type.isSigned);
  Value *difference = c.b.CreateSub(larger, c.minimum(x, y, c.type.isSigned));
  return {c.b.CreateAdd(difference, c.source(3))};
}

PtxResults kopt::computeDotProduct(Computation &c) {
  unsigned terms = c.in.is("dp2a") ? 2 : 4;
  auto [x, y] = c.twoSources();
  Value *sum = c.source(3);
  for (unsigned index = 0; index < terms; ++index) {
    Value *left = c.part(x, index, {32 / terms, c.types[0].isSigned}, 32);
    Value *right =
        c.part(y, index + (c.has("hi") ? 2 : 0), {8, c.type.isSigned}, 32);
    sum = c.b.CreateAdd(sum, c.b.CreateMul(left, right));
  }
  return {sum};
}
