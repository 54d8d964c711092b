//===- Meanings.cpp - What the values that the model only names stand for -===//

#include "Ptx/Meanings.h"

#include "Ptx/Computation.h"

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringSwitch.h"

using namespace kopt;
using namespace llvm;

using Operands = ArrayRef<uint64_t>;

static Meaning function(decltype(Meaning::compute) compute,
                        bool readsFloats = false) {
  return {Meaning::Function, 0, 0, 0, readsFloats, std::move(compute)};
}

Meaning kopt::meaningOf(const PtxVariable &variable) {
  // ptxas lays out a function's own variables first, and then the module's.
  constexpr unsigned kModuleLevel = 1u << 31;
  if (variable.space == PtxVariable::Shared)
    return {Meaning::SharedVariable, variable.isExtern ? 0 : variable.bytes,
            variable.alignment,
            variable.index + (variable.isInFunction ? 0 : kModuleLevel)};
  if (variable.kernelParameter)
    return {Meaning::ParameterAddress, *variable.kernelParameter};
  return {variable.hasInitializer ? Meaning::Opaque : Meaning::GlobalVariable};
}

Meaning kopt::meaningOfFloat(StringRef literal) {
  // The bits of a decimal literal depend on the instruction that takes it.
  uint64_t bits = 0;
  if (!(literal.consume_front_insensitive("0f") ||
        literal.consume_front_insensitive("0d")) ||
      literal.getAsInteger(16, bits))
    return {};
  return function([bits](Operands) { return bits; });
}

static float toFloat(uint64_t bits) { return bit_cast<float>(uint32_t(bits)); }

static Meaning compareFloats(const PtxInstruction &in) {
  using P = CmpInst::Predicate;
  P predicate = StringSwitch<P>(in.modifiers.front())
                    .Case("eq", P::FCMP_OEQ)
                    .Case("ne", P::FCMP_ONE)
                    .Case("lt", P::FCMP_OLT)
                    .Case("le", P::FCMP_OLE)
                    .Case("gt", P::FCMP_OGT)
                    .Case("ge", P::FCMP_OGE)
                    .Case("equ", P::FCMP_UEQ)
                    .Case("neu", P::FCMP_UNE)
                    .Case("ltu", P::FCMP_ULT)
                    .Case("leu", P::FCMP_ULE)
                    .Case("gtu", P::FCMP_UGT)
                    .Case("geu", P::FCMP_UGE)
                    .Default(P::BAD_FCMP_PREDICATE);
  if (predicate == P::BAD_FCMP_PREDICATE || in.has("and") || in.has("or") ||
      in.has("xor"))
    return {};
  return function(
      [predicate](Operands x) {
        return FCmpInst::compare(APFloat(toFloat(x.front())),
                                 APFloat(toFloat(x.back())), predicate);
      },
      /*readsFloats=*/true);
}

/// Between f32 and integers, as in a trip count of `ceilf(n / 128.f)`.
static Meaning convert(const PtxInstruction &in) {
  if (in.modifiers.size() < 3 || in.has("sat"))
    return {};
  StringRef from = in.modifiers.back(), to = in.modifiers.end()[-2];
  RoundingMode mode =
      StringSwitch<RoundingMode>(in.modifiers.front().rtrim('i'))
          .Case("rz", RoundingMode::TowardZero)
          .Case("rm", RoundingMode::TowardNegative)
          .Case("rp", RoundingMode::TowardPositive)
          .Default(RoundingMode::NearestTiesToEven);
  if (PtxType source = PtxType::parse(from); source.bits && to == "f32")
    return function([=](Operands x) {
      APFloat result(0.F);
      result.convertFromAPInt(APInt(64, x.front()).trunc(source.bits),
                              source.isSigned, mode);
      return result.bitcastToAPInt().getZExtValue();
    });
  PtxType target = PtxType::parse(to);
  if (from != "f32" || !in.modifiers.front().ends_with("i") ||
      (target.bits < 32 && to != "f32"))
    return {};
  return function(
      [=](Operands x) {
        APFloat value(toFloat(x.front()));
        value.roundToIntegral(mode);
        if (!target.bits)
          return value.bitcastToAPInt().getZExtValue();
        APSInt result(target.bits, !target.isSigned);
        bool isExact = false;
        value.convertToInteger(result, mode, &isExact);
        return result.getZExtValue();
      },
      /*readsFloats=*/true);
}

static Meaning calculateFloats(const PtxInstruction &in) {
  using Binary = float (*)(float, float);
  Binary calculate = StringSwitch<Binary>(in.mnemonic)
                         .Case("add", [](float a, float b) { return a + b; })
                         .Case("sub", [](float a, float b) { return a - b; })
                         .Case("mul", [](float a, float b) { return a * b; })
                         .Case("div", [](float a, float b) { return a / b; })
                         .Default(nullptr);
  if (!calculate || in.modifiers.size() > 1u + in.has("rn"))
    return {};
  return function(
      [calculate](Operands x) {
        return bit_cast<uint32_t>(
            calculate(toFloat(x.front()), toFloat(x.back())));
      },
      /*readsFloats=*/true);
}

static Meaning readAnswer(const PtxInstruction &in, unsigned result) {
  unsigned field = in.has("is_canceled")          ? 3
                   : in.has("get_first_ctaid::z") ? 2
                   : in.has("get_first_ctaid::y") ? 1
                                                  : std::min(result, 2u);
  return function([field](Operands x) {
    uint64_t below = field < 3
                         ? maskTrailingOnes<uint64_t>(kAnswerShifts[field + 1])
                         : UINT64_MAX;
    return (x.front() & below) >> kAnswerShifts[field];
  });
}

static Meaning convertAddress(const PtxInstruction &in) {
  StringRef space = stateSpaceOf(in);
  if (in.is("mapa"))
    return {Meaning::MapToBlock};
  if (in.is("getctarank"))
    return function(
        [](Operands x) { return (x.front() & kRankMask) >> kRankShift; });
  if (in.is("isspacep") && (space == "shared" || space == "global"))
    // The form for the block's own memory has the rank as a second operand.
    return function([isShared = space == "shared"](Operands x) {
      uint64_t window = x.front() >> kWindowShift;
      if (x.size() > 1 && uint8_t(x.front() >> kRankShift) != x.back())
        return false;
      return isShared ? window == kSharedWindow : window >= kFirstBufferWindow;
    });
  // An address in local memory is never a number here.
  if (in.is("isspacep") && space == "local")
    return function([](Operands) { return false; });
  if (!in.is("cvta") || space == "local")
    return {};
  if (space == "param" && !in.has("to"))
    return {Meaning::ParameterToGeneric};
  if (space != "shared")
    return {Meaning::Same};
  if (!in.has("to"))
    return {Meaning::SharedToGeneric};
  return function([](Operands x) { return uint32_t(x.front()); });
}

Meaning kopt::meaningOf(const PtxInstruction &in, unsigned result) {
  if (in.is("ld") || in.is("ldu")) {
    // A register of 128 bits is a pair.
    unsigned bytes = std::min(elementBitsOf(in) / 8, 8u);
    return {stateSpaceOf(in) == "param" ? Meaning::ParameterLoad
                                        : Meaning::Load,
            uint64_t(result) * bytes, bytes};
  }
  if (in.modifiers.empty() || in.operands.size() < 2)
    return {};
  if (in.is("clusterlaunchcontrol"))
    return readAnswer(in, result);
  if (result || in.widestVector())
    return {};
  if (in.is("mov"))
    return {Meaning::Same};
  if (in.is("cvt"))
    return convert(in);
  if (in.is("bfind.u32"))
    return function([](Operands x) { return Log2_32(x.front()); });
  if (in.modifiers.back() != "f32")
    return convertAddress(in);
  if (in.is("selp") && in.operands.size() == 4)
    return function([](Operands x) { return x[x[2] ? 0 : 1]; },
                    /*readsFloats=*/true);
  return in.is("setp") ? compareFloats(in) : calculateFloats(in);
}
