//===- FloatMeanings.cpp - What the floating-point instructions compute ---===//

#include "Ptx/FloatMeanings.h"

#include "llvm/ADT/StringSwitch.h"

using namespace kopt;
using namespace llvm;

using Operands = ArrayRef<const uint64_t *>;

std::optional<PackedType> PackedType::parse(StringRef modifier) {
  unsigned parts = modifier.consume_back("x2") ? 2 : 1;
  std::optional<NumberType> type = parseNumberType(modifier);
  if (!type && modifier.consume_front("b"))
    type = parseNumberType("u" + modifier.str());
  return type ? std::optional(PackedType{*type, parts}) : std::nullopt;
}

SmallVector<PackedType, 4> kopt::typesOf(const PtxInstruction &instruction) {
  SmallVector<PackedType, 4> types;
  for (StringRef modifier : instruction.modifiers)
    if (std::optional<PackedType> type = PackedType::parse(modifier))
      types.push_back(*type);
  return types;
}

RoundingMode kopt::roundingOf(const PtxInstruction &in) {
  return in.has("rz") || in.has("rzi")   ? RoundingMode::TowardZero
         : in.has("rm") || in.has("rmi") ? RoundingMode::TowardNegative
         : in.has("rp") || in.has("rpi") ? RoundingMode::TowardPositive
         : in.has("rna")                 ? RoundingMode::NearestTiesToAway
                                         : RoundingMode::NearestTiesToEven;
}

std::optional<uint64_t> kopt::bitsOfFloatLiteral(StringRef text,
                                                 bool isDouble) {
  bool isNegative = text.consume_front("-");
  text = text.ltrim();
  bool isSingle = text.consume_front_insensitive("0f");
  uint64_t bits = 0;
  if (double value = 0; isSingle || text.consume_front_insensitive("0d")) {
    if (text.getAsInteger(16, bits))
      return std::nullopt;
  } else if (text.getAsDouble(value)) {
    return std::nullopt;
  } else {
    bits = bit_cast<uint64_t>(value);
  }
  bits ^= uint64_t(isNegative) << (isSingle ? 31 : 63);
  if (isSingle != isDouble)
    return bits;
  return isDouble ? bit_cast<uint64_t>(decodeNumber(NumberType::F32, bits))
                  : encodeNumber(NumberType::F32, bit_cast<double>(bits));
}

static LaneFunction functionOf(const FloatOp &op) {
  return [op](Operands x, LaneValues &results) {
    op.apply(x, results.data(), kWarpSize);
  };
}

/// Builds an op with the options that the instruction's modifiers set.
static FloatOp opOf(FloatOp::Kind kind, const PtxInstruction &in,
                    PackedType result, NumberType source) {
  FloatOp op{kind, result.type, source};
  op.rounding = {roundingOf(in), in.has("ftz"), in.has("satfinite")};
  op.parts = result.parts;
  op.flushesOperands = in.has("ftz");
  op.clampsToUnit = in.has("sat") && formatOf(result.type).isFloat();
  op.clampsAtZero = in.has("relu");
  op.keepsNan = in.has("NaN");
  op.takesMagnitudes = in.has("abs");
  op.xorsSigns = in.has("xorsign");
  return op;
}

static LaneFunction convert(const PtxInstruction &in, PackedType to,
                            PackedType from) {
  FloatOp op = opOf(FloatOp::Convert, in, to, from.type);
  op.flushesOperands &=
      from.type == NumberType::F32 && to.type != NumberType::F16;
  op.rounding.flushes &= to.type == NumberType::F32;
  op.toWhole = in.has("rni") || in.has("rzi") || in.has("rmi") || in.has("rpi");
  if (to.type == from.type && in.modifiers.size() == 2 &&
      formatOf(to.type).bits >= 32)
    return forEachLane([](uint64_t a, uint64_t, uint64_t) { return a; });
  return functionOf(op);
}

/// The bits of the outcomes for which the comparison holds.
static unsigned acceptedBy(const PtxInstruction &in) {
  using P = CmpInst::Predicate;
  for (StringRef modifier : in.modifiers)
    if (P predicate = StringSwitch<P>(modifier)
                          .Case("eq", P::FCMP_OEQ)
                          .Case("ne", P::FCMP_ONE)
                          .Cases({"lt", "lo"}, P::FCMP_OLT)
                          .Cases({"le", "ls"}, P::FCMP_OLE)
                          .Cases({"gt", "hi"}, P::FCMP_OGT)
                          .Cases({"ge", "hs"}, P::FCMP_OGE)
                          .Case("equ", P::FCMP_UEQ)
                          .Case("neu", P::FCMP_UNE)
                          .Case("ltu", P::FCMP_ULT)
                          .Case("leu", P::FCMP_ULE)
                          .Case("gtu", P::FCMP_UGT)
                          .Case("geu", P::FCMP_UGE)
                          .Case("num", P::FCMP_ORD)
                          .Case("nan", P::FCMP_UNO)
                          .Default(P::FCMP_FALSE))
      return predicate;
  return 0;
}

/// The result has one bit for each part. `inverts` is for the second result of
/// a setp.
static LaneFunction compare(const PtxInstruction &in, PackedType source,
                            bool inverts) {
  FloatOp op =
      opOf(FloatOp::Compare, in, {NumberType::B1, source.parts}, source.type);
  op.accepted = acceptedBy(in) ^ (inverts ? CmpInst::FCMP_TRUE : 0);
  LaneFunction test = functionOf(op);
  // A double cannot tell all wide integers apart.
  if (source.type == NumberType::U64 || source.type == NumberType::S64)
    test = forEachLane([op](uint64_t a, uint64_t b, uint64_t) {
      bool isLess =
          op.last == NumberType::S64 ? int64_t(a) < int64_t(b) : a < b;
      return bool(op.accepted & (a == b   ? FloatOp::Equal
                                 : isLess ? FloatOp::Less
                                          : FloatOp::Greater));
    });
  bool ands = in.has("and"), ors = in.has("or");
  if (!ands && !ors && !in.has("xor"))
    return test;
  return [=](Operands x, LaneValues &results) {
    test(x.take_front(2), results);
    for (auto [lane, result] : enumerate(results)) {
      uint64_t other = x.back()[lane] & 1 ? maxUIntN(source.parts) : 0;
      result = ands ? result & other : ors ? result | other : result ^ other;
    }
  };
}

static LaneFunction setPredicate(const PtxInstruction &in, PackedType source,
                                 unsigned index) {
  LaneFunction test = compare(in, source, index && source.parts == 1);
  if (!index || source.parts == 1)
    return test;
  return [test](Operands x, LaneValues &results) {
    test(x, results);
    for (uint64_t &result : results)
      result >>= 1;
  };
}

static LaneFunction set(const PtxInstruction &in, PackedType to,
                        PackedType source) {
  const NumberFormat &format = formatOf(to.type);
  unsigned bits = format.bits * to.parts / source.parts;
  uint64_t truth = format.isFloat() ? encodeNumber(to.type, 1) : maxUIntN(bits);
  return
      [=, test = compare(in, source, false)](Operands x, LaneValues &results) {
        test(x, results);
        for (uint64_t &result : results)
          result = (result & 1 ? truth : 0) | (result & 2 ? truth << bits : 0);
      };
}

static LaneFunction selectBySign(const PtxInstruction &in, NumberType type) {
  double least = in.has("ftz") ? std::nextafter(-0x1p-126, 0.) : 0;
  return forEachLane([=](uint64_t a, uint64_t b, uint64_t c) {
    return decodeNumber(type, c) >= least ? a : b;
  });
}

static LaneFunction classify(const PtxInstruction &in, NumberType type) {
  FloatOp op{FloatOp::Classify, NumberType::B1, type};
  op.accepted = in.has("finite")       ? fcFinite
                : in.has("infinite")   ? fcInf
                : in.has("number")     ? ~fcNan
                : in.has("notanumber") ? fcNan
                : in.has("normal")     ? fcNormal | fcZero
                                       : fcSubnormal;
  return functionOf(op);
}

static std::optional<FloatOp::Kind> kindOf(const PtxInstruction &in) {
  return StringSwitch<std::optional<FloatOp::Kind>>(in.mnemonic)
      .Case("add", FloatOp::Add)
      .Case("sub", FloatOp::Subtract)
      .Case("mul", FloatOp::Multiply)
      .Cases({"mad", "fma"}, FloatOp::MultiplyAdd)
      .Case("div", in.has("approx") ? FloatOp::DivideFast : FloatOp::Divide)
      .Case("rcp", FloatOp::Reciprocal)
      .Case("sqrt", FloatOp::SquareRoot)
      .Case("rsqrt", FloatOp::ReciprocalRoot)
      .Case("sin", FloatOp::Sine)
      .Case("cos", FloatOp::Cosine)
      .Case("lg2", FloatOp::Log2)
      .Case("ex2", FloatOp::Exp2)
      .Case("tanh", FloatOp::Tanh)
      .Case("neg", FloatOp::Negate)
      .Case("abs", FloatOp::Absolute)
      .Case("min", FloatOp::Minimum)
      .Case("max", FloatOp::Maximum)
      .Default(std::nullopt);
}

/// rcp and rsqrt of f64, with `.approx.ftz`, read and set only the upper 32
/// bits.
static LaneFunction onUpperWords(const FloatOp &op) {
  constexpr uint64_t kUpper = uint64_t(UINT32_MAX) << 32;
  return forEachLane([op](uint64_t a, uint64_t, uint64_t) {
    uint64_t word = 0;
    a &= kUpper;
    op.apply(&a, &word, 1);
    auto value = bit_cast<double>(word);
    return std::isnan(value)
               ? uint64_t(INT32_MAX) << 32
               : word & (std::fpclassify(value) == FP_SUBNORMAL ? INT64_MIN
                                                                : kUpper);
  });
}

/// How many operands the op takes, or 0 if it takes two or three.
static size_t arityOf(FloatOp::Kind kind) {
  return kind == FloatOp::MultiplyAdd                           ? 3
         : kind <= FloatOp::DivideFast                          ? 2
         : kind == FloatOp::Minimum || kind == FloatOp::Maximum ? 0
                                                                : 1;
}

LaneFunction kopt::floatFunctionOf(const PtxInstruction &in, unsigned result) {
  SmallVector<PackedType, 4> types = typesOf(in);
  if (types.empty() || in.has("rs") || in.has("oob") || in.operands.size() > 4)
    return nullptr;
  PackedType first = types.front(), last = types.back();
  if (in.is("cvt"))
    return types.size() == 2 ? convert(in, first, last) : nullptr;
  if (in.is("setp"))
    return setPredicate(in, last, result);
  if (in.is("set"))
    return set(in, first, last);
  if (in.is("selp"))
    return forEachLane(
        [](uint64_t a, uint64_t b, uint64_t c) { return c ? a : b; });
  if (in.is("slct"))
    return selectBySign(in, last.type);
  if (in.is("testp"))
    return classify(in, last.type);
  if (in.is("copysign"))
    return forEachLane([sign = uint64_t(1) << (formatOf(last.type).bits - 1)](
                           uint64_t a, uint64_t b, uint64_t) {
      return (a & sign) | (b & ~sign);
    });
  std::optional<FloatOp::Kind> kind = kindOf(in);
  if (!kind || (arityOf(*kind) && arityOf(*kind) + 1 != in.operands.size()))
    return nullptr;
  // ptxas takes other modes for bf16, but then computes something else.
  if (formatOf(first.type).bits == 16 &&
      roundingOf(in) != RoundingMode::NearestTiesToEven)
    return nullptr;
  // With two types, the last operand is as wide as the result.
  FloatOp op = opOf(*kind, in, first, first.type);
  op.others = last.type;
  op.flushesOperands &= first.type != NumberType::F64 || in.has("approx");
  return first.type == NumberType::F64 && op.flushesOperands ? onUpperWords(op)
                                                             : functionOf(op);
}
