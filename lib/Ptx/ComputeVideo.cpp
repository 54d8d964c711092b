//===- ComputeVideo.cpp - The video instructions --------------------------===//
//
// Their intermediate results have at most 34 bits, so all are computed in 64.
//
//===----------------------------------------------------------------------===//

#include "Ptx/Computation.h"

using namespace kopt;
using namespace llvm;

namespace {

/// A suffix of an operand, such as `.b2` or `.h10`.
struct Selector {
  unsigned bits = 32;
  /// The parts that it names, the lowest first.
  SmallVector<unsigned, 4> parts;

  Selector(const PtxOperand &operand, StringRef otherwise) {
    StringRef text = operand.component.empty() ? otherwise : operand.component;
    bits = text.starts_with("b") ? 8 : text.starts_with("h") ? 16 : 32;
    for (char digit : reverse(text.drop_front()))
      parts.push_back(digit & 7);
    if (parts.empty())
      parts.push_back(0);
  }
};

} // namespace

/// The last two types are those of the sources. vset has only these two.
static bool isSourceSigned(const Computation &c, unsigned index) {
  return c.types.size() > 1 && c.types[c.types.size() + index - 3].isSigned;
}

static bool isResultSigned(const Computation &c) {
  return c.types.size() == 3 && c.types[0].isSigned;
}

static Value *readScalar(Computation &c, unsigned index) {
  Selector selector(c.operand(index), "w");
  Value *whole = c.b.resize(c.source(index, 32), 64);
  return c.part(whole, selector.parts[0] % (32 / selector.bits),
                {selector.bits, isSourceSigned(c, index)}, 64);
}

static Value *calculate(Computation &c, Value *x, Value *y) {
  ModelBuilder &b = c.b;
  StringRef name = c.in.mnemonic.rtrim("24");
  if (name == "vadd")
    return b.CreateAdd(x, y);
  if (name == "vsub")
    return b.CreateSub(x, y);
  if (name == "vabsdiff")
    return c.absolute(b.CreateSub(x, y));
  if (name == "vmin")
    return c.minimum(x, y, /*isSigned=*/true);
  if (name == "vmax")
    return c.maximum(x, y, /*isSigned=*/true);
  if (name == "vset")
    return b.resize(c.compare(x, y, /*isSigned=*/true), 64);
  if (name == "vavrg") {
    Value *sum = b.CreateAdd(x, y);
    return b.CreateAShr(b.CreateAdd(sum, b.resize(b.CreateIsNotNeg(sum), 64)),
                        1);
  }
  y = c.has("wrap") ? b.CreateAnd(y, 31)
                    : c.minimum(y, b.getInt64(32), /*isSigned=*/false);
  if (name == "vshr")
    return b.CreateAShr(x, y);
  constexpr unsigned kIntermediateBits = 34;
  return c.part(b.CreateShl(x, y), 0, {kIntermediateBits, true}, 64);
}

static Value *saturateIfAsked(Computation &c, Value *value, unsigned bits) {
  return c.has("sat")
             ? c.saturate(value, /*isSigned=*/true, {bits, isResultSigned(c)})
             : value;
}

PtxResults kopt::computeVideo(Computation &c) {
  Selector destination(c.operand(0), "w");
  Value *x = readScalar(c, 1);
  Value *result =
      saturateIfAsked(c, calculate(c, x, readScalar(c, 2)), destination.bits);
  if (c.in.operands.size() < 4)
    return {c.b.resize(result, 32)};
  Value *third = c.source(3, 32);
  if (destination.bits < 32)
    return {c.withPart(third, destination.parts[0] % (32 / destination.bits),
                       destination.bits, result)};
  third = c.b.resize(third, 64, isResultSigned(c));
  result = c.has("min")   ? c.minimum(result, third, /*isSigned=*/true)
           : c.has("max") ? c.maximum(result, third, /*isSigned=*/true)
                          : c.b.CreateAdd(result, third);
  return {c.b.resize(result, 32)};
}

PtxResults kopt::computeVideoMultiplyAdd(Computation &c) {
  ModelBuilder &b = c.b;
  bool negatesProduct = c.operand(1).hasMinus != c.operand(2).hasMinus;
  bool negatesThird = c.operand(3).hasMinus;
  bool isSigned = isSourceSigned(c, 1) || isSourceSigned(c, 2) ||
                  negatesProduct || negatesThird;
  Value *x = readScalar(c, 1);
  Value *sum = b.CreateMul(x, readScalar(c, 2));
  if (negatesProduct)
    sum = b.CreateNeg(sum);
  // ptxas sign-extends the third source, even where the ISA calls it unsigned.
  sum = b.CreateBinOp(negatesThird ? Instruction::Sub : Instruction::Add, sum,
                      b.resize(c.source(3, 32), 64, /*isSigned=*/true));
  sum = b.CreateAdd(sum, b.getInt64(c.has("po")));
  sum = b.CreateBinOp(isSigned ? Instruction::AShr : Instruction::LShr, sum,
                      b.getInt64(c.has("shr7")    ? 7
                                 : c.has("shr15") ? 15
                                                  : 0));
  return {b.resize(
      c.has("sat") ? c.saturate(sum, isSigned, {32, isSigned}) : sum, 32)};
}

/// Each source's selector picks parts from both source registers.
PtxResults kopt::computeVideoVector(Computation &c) {
  ModelBuilder &b = c.b;
  bool hasHalves = c.in.mnemonic.ends_with("2");
  unsigned bits = hasHalves ? 16 : 8;
  Selector destination(c.operand(0), hasHalves ? "h10" : "b3210");
  Selector first(c.operand(1), hasHalves ? "h10" : "b3210");
  Selector second(c.operand(2), hasHalves ? "h32" : "b7654");
  Value *both = b.resize(c.source(1, 32), 64);
  both = c.withPart(both, 1, 32, c.source(2, 32));
  Value *result = c.source(3, 32);
  for (unsigned index : destination.parts) {
    if (index >=
        std::min({first.parts.size(), second.parts.size(), size_t(32 / bits)}))
      return {};
    Value *x = c.part(both, first.parts[index] % (64 / bits),
                      {bits, isSourceSigned(c, 1)}, 64);
    Value *y = c.part(both, second.parts[index] % (64 / bits),
                      {bits, isSourceSigned(c, 2)}, 64);
    Value *value = saturateIfAsked(c, calculate(c, x, y), bits);
    result = c.has("add") ? b.CreateAdd(result, b.resize(value, 32))
                          : c.withPart(result, index, bits, value);
  }
  return {result};
}
