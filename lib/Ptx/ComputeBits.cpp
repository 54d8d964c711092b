//===- ComputeBits.cpp - Logic, shifts and bit fields ---------------------===//

#include "Ptx/Computation.h"

using namespace kopt;
using namespace llvm;

static PtxResults combineSources(Computation &c,
                                 Instruction::BinaryOps opcode) {
  auto [left, right] = c.twoSources();
  return {c.b.CreateBinOp(opcode, left, right)};
}

PtxResults kopt::computeAnd(Computation &c) {
  return combineSources(c, Instruction::And);
}

PtxResults kopt::computeOr(Computation &c) {
  return combineSources(c, Instruction::Or);
}

PtxResults kopt::computeXor(Computation &c) {
  return combineSources(c, Instruction::Xor);
}

PtxResults kopt::computeNot(Computation &c) {
  return {c.b.CreateNot(c.source(1))};
}

PtxResults kopt::computeIsZero(Computation &c) {
  return {c.b.resize(c.b.CreateIsNull(c.source(1)), c.type.bits)};
}

PtxResults kopt::computeLookUpTable(Computation &c) {
  ModelBuilder &b = c.b;
  const PtxOperand &table = c.operand(4);
  if (table.kind != PtxOperand::Integer)
    return {};
  std::array inputs{c.source(3), c.source(2), c.source(1)};
  Value *result = b.getInt32(0);
  for (unsigned row = 0; row < 8; ++row) {
    if (!(table.value >> row & 1))
      continue;
    Value *term = b.getInt32(UINT32_MAX);
    for (auto [bit, input] : enumerate(inputs))
      term = b.CreateAnd(row >> bit & 1 ? input : b.CreateNot(input), term);
    result = b.CreateOr(term, result);
  }
  if (!c.has("and") && !c.has("or"))
    return {result};
  Value *isSet = b.CreateIsNotNull(result);
  return {result,
          b.CreateBinOp(c.has("and") ? Instruction::And : Instruction::Or,
                        isSet, c.source(5, 1))};
}

static Instruction::BinaryOps rightShiftOf(const Computation &c) {
  return c.type.isSigned ? Instruction::AShr : Instruction::LShr;
}

PtxResults kopt::computeShiftLeft(Computation &c) {
  Value *value = c.source(1);
  return {c.shift(Instruction::Shl, value, c.source(2, 32))};
}

PtxResults kopt::computeShiftRight(Computation &c) {
  Value *value = c.source(1);
  return {c.shift(rightShiftOf(c), value, c.source(2, 32))};
}

/// Sources 1 and 2, as the low and the high half of 64 bits.
static Value *joinedSources(Computation &c) {
  Value *low = c.b.resize(c.source(1, 32), 64);
  return c.b.CreateOr(c.b.CreateShl(c.b.resize(c.source(2, 32), 64), 32), low);
}

/// A position or a width, from 0 to 32.
static Value *wrappedOrClamped(Computation &c, unsigned index) {
  Value *amount = c.source(index, 32);
  return c.has("wrap")
             ? c.b.CreateAnd(amount, 31)
             : c.minimum(amount, c.b.getInt32(32), /*isSigned=*/false);
}

PtxResults kopt::computeFunnelShift(Computation &c) {
  ModelBuilder &b = c.b;
  Value *both = joinedSources(c);
  Value *amount = b.resize(wrappedOrClamped(c, 3), 64);
  return {b.resize(c.has("l") ? b.CreateLShr(b.CreateShl(both, amount), 32)
                              : b.CreateLShr(both, amount),
                   32)};
}

/// With a mode modifier, the two lowest bits of the operand pick one of four
/// selectors.
static Value *selectorOfPermute(Computation &c) {
  static constexpr std::pair<StringLiteral, uint64_t> kModes[] = {
      {"f4e", 0x6543'5432'4321'3210}, {"b4e", 0x0123'7012'6701'5670},
      {"rc8", 0x3333'2222'1111'0000}, {"ecl", 0x3333'3222'3211'3210},
      {"ecr", 0x3210'2210'1110'0000}, {"rc16", 0x3232'1010'3232'1010}};
  ModelBuilder &b = c.b;
  Value *operand = c.source(3, 32);
  for (auto [mode, selectors] : kModes)
    if (c.has(mode))
      return b.resize(
          b.CreateLShr(b.getInt64(selectors),
                       b.resize(b.CreateShl(b.CreateAnd(operand, 3), 4), 64)),
          32);
  return operand;
}

PtxResults kopt::computePermute(Computation &c) {
  ModelBuilder &b = c.b;
  Value *bytes = joinedSources(c), *selectors = selectorOfPermute(c);
  Value *result = b.getInt32(0);
  for (unsigned index = 0; index < 4; ++index) {
    Value *selector = b.CreateLShr(selectors, 4 * uint64_t(index));
    Value *start = b.resize(b.CreateShl(b.CreateAnd(selector, 7), 3), 64);
    Value *byte = b.resize(b.CreateLShr(bytes, start), 8);
    if (Value *takesSign = b.resize(b.CreateLShr(selector, 3), 1);
        takesSign != b.getFalse())
      byte = b.CreateSelect(takesSign, b.CreateAShr(byte, 7), byte);
    result = b.CreateOr(b.CreateShl(b.resize(byte, 32), 8 * uint64_t(index)),
                        result);
  }
  return {result};
}

/// The lowest `width` bits, extended as the instruction's type says.
static Value *extendLowBits(Computation &c, Value *value, Value *width) {
  ModelBuilder &b = c.b;
  Value *mask = c.lowBits(width, c.type.bits);
  Value *field = b.CreateAnd(value, mask);
  if (!c.type.isSigned)
    return field;
  Value *sign = b.CreateXor(mask, b.CreateLShr(mask, 1));
  return b.CreateSub(b.CreateXor(field, sign), sign);
}

static Value *lowByteOf(Computation &c, unsigned index) {
  return c.b.CreateAnd(c.source(index, 32), 0xff);
}

PtxResults kopt::computeExtractField(Computation &c) {
  Value *value = c.source(1);
  value = c.shift(rightShiftOf(c), value, lowByteOf(c, 2));
  return {extendLowBits(c, value, lowByteOf(c, 3))};
}

PtxResults kopt::computeInsertField(Computation &c) {
  ModelBuilder &b = c.b;
  auto [field, into] = c.twoSources();
  Value *start = lowByteOf(c, 3);
  Value *mask =
      c.shift(Instruction::Shl, c.lowBits(lowByteOf(c, 4), c.type.bits), start);
  field = b.CreateAnd(c.shift(Instruction::Shl, field, start), mask);
  return {b.CreateOr(field, b.CreateAnd(into, b.CreateNot(mask)))};
}

PtxResults kopt::computeExtend(Computation &c) {
  Value *value = c.source(1);
  return {extendLowBits(c, value, wrappedOrClamped(c, 2))};
}

PtxResults kopt::computeMask(Computation &c) {
  Value *ones = c.lowBits(wrappedOrClamped(c, 2), 32);
  return {c.shift(Instruction::Shl, ones, wrappedOrClamped(c, 1))};
}

static Value *countOnes(ModelBuilder &b, Value *value) {
  return b.CreateUnaryIntrinsic(Intrinsic::ctpop, value);
}

static Value *countLeadingZeros(ModelBuilder &b, Value *value) {
  return b.resize(b.CreateBinaryIntrinsic(Intrinsic::ctlz, value, b.getFalse()),
                  32);
}

PtxResults kopt::computeCountOnes(Computation &c) {
  return {countOnes(c.b, c.source(1))};
}

PtxResults kopt::computeCountLeadingZeros(Computation &c) {
  return {countLeadingZeros(c.b, c.source(1))};
}

PtxResults kopt::computeReverse(Computation &c) {
  return {c.b.CreateUnaryIntrinsic(Intrinsic::bitreverse, c.source(1))};
}

PtxResults kopt::computeFindHighestBit(Computation &c) {
  ModelBuilder &b = c.b;
  unsigned highest = c.type.bits - 1;
  Value *value = c.source(1);
  if (c.type.isSigned)
    value = b.CreateXor(value, b.CreateAShr(value, highest));
  Value *zeros = countLeadingZeros(b, value);
  if (!c.has("shiftamt"))
    return {b.CreateSub(b.getInt32(highest), zeros)};
  return {b.CreateSelect(b.CreateIsNull(value), b.getInt32(UINT32_MAX), zeros)};
}

/// A downward search is an upward search in the reversed mask.
PtxResults kopt::computeFindNthBit(Computation &c) {
  ModelBuilder &b = c.b;
  auto [mask, base] = c.twoSources();
  Value *offset = c.source(3), *goesDown = b.CreateIsNeg(offset);
  Value *flip = b.CreateAnd(b.resize(goesDown, 32, /*isSigned=*/true), 31);
  mask = b.CreateSelect(
      goesDown, b.CreateUnaryIntrinsic(Intrinsic::bitreverse, mask), mask);
  // An offset of 0 looks at the base alone.
  Value *range = b.CreateSelect(b.CreateIsNull(offset), b.getInt32(1),
                                b.getInt32(UINT32_MAX));
  mask = b.CreateAnd(mask,
                     c.shift(Instruction::Shl, range, b.CreateXor(base, flip)));
  Value *wanted =
      c.maximum(c.absolute(offset), b.getInt32(1), /*isSigned=*/false);
  Value *position = b.getInt32(0);
  for (unsigned step = 16; step; step /= 2) {
    Value *further = b.CreateOr(position, step);
    Value *below = countOnes(b, b.CreateAnd(mask, c.lowBits(further, 32)));
    position =
        b.CreateSelect(b.CreateICmpULT(below, wanted), further, position);
  }
  Value *exists = b.CreateICmpUGE(countOnes(b, mask), wanted);
  return {b.CreateSelect(exists, b.CreateXor(position, flip),
                         b.getInt32(UINT32_MAX))};
}
