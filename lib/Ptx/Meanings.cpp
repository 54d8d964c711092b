//===- Meanings.cpp - The `Meaning` of PTX variables and instructions -----===//

#include "Ptx/Meanings.h"

#include "Ptx/Computation.h"
#include "Ptx/FloatMeanings.h"

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/StringSwitch.h"

using namespace kopt;
using namespace llvm;

static Meaning meaningFrom(LaneFunction compute, bool readsFloats = false) {
  return {Meaning::Function, 0, 0, 0, readsFloats, std::move(compute)};
}

/// Makes a meaning from a function of the first and the last operand.
template <typename Function>
static Meaning function(Function compute) {
  return meaningFrom(forEachLane(
      [compute](uint64_t first, uint64_t, uint64_t last) -> uint64_t {
        return compute(first, last);
      }));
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
  return {variable.initializer.empty() ? Meaning::GlobalVariable
                                       : Meaning::Opaque};
}

Meaning kopt::meaningOfFloat(StringRef literal) {
  // The bits of a decimal literal depend on the instruction that takes it.
  bool isDouble = literal.starts_with_insensitive("0d");
  std::optional<uint64_t> bits = bitsOfFloatLiteral(literal, isDouble);
  if (!bits || !(isDouble || literal.starts_with_insensitive("0f")))
    return {};
  return meaningFrom([bits](ArrayRef<const uint64_t *>, LaneValues &results) {
    results.fill(*bits);
  });
}

/// Whether this float instruction could decide a kernel's control flow, as in a
/// trip count of `ceilf(n / 128.f)`. A model without values computes only such
/// instructions.
static bool canAffectControlFlow(const PtxInstruction &in) {
  return is_contained({"setp", "selp", "cvt", "add", "sub", "mul", "div"},
                      in.mnemonic) &&
         !in.has("approx") && !in.has("full") && !in.has("sat") &&
         (in.is("cvt") || in.is("setp") ||
          in.modifiers.size() <= 1u + in.has("rn")) &&
         all_of(typesOf(in), [](PackedType next) {
           return next.parts == 1 && (next.type == NumberType::F32 ||
                                      !formatOf(next.type).isFloat());
         });
}

static Meaning calculateFloats(const PtxInstruction &in, unsigned result,
                               bool withValues) {
  LaneFunction compute = withValues || canAffectControlFlow(in)
                             ? floatFunctionOf(in, result)
                             : nullptr;
  if (!compute)
    return {};
  return meaningFrom(std::move(compute),
                     formatOf(typesOf(in).back().type).isFloat());
}

static Meaning readCancelResponse(const PtxInstruction &in, unsigned result) {
  unsigned field = in.has("is_canceled")          ? 3
                   : in.has("get_first_ctaid::z") ? 2
                   : in.has("get_first_ctaid::y") ? 1
                                                  : std::min(result, 2u);
  return function([field](uint64_t response, uint64_t) {
    uint64_t below =
        field < 3 ? maskTrailingOnes<uint64_t>(kCancelResponseShifts[field + 1])
                  : UINT64_MAX;
    return (response & below) >> kCancelResponseShifts[field];
  });
}

static Meaning testSpace(const PtxInstruction &in, bool withValues) {
  StringRef space = stateSpaceOf(in);
  if (!withValues && (space == "const" || space == "param"))
    return {};
  // The form for the block's own memory has the rank as a second operand.
  if (in.has("shared") || in.has("shared::cta"))
    return function([](uint64_t address, uint64_t rank) {
      return address >> kWindowShift == kSharedWindow &&
             uint8_t(address >> kRankShift) == rank;
    });
  // The parameters are a part of global memory.
  if (space == "global")
    return function([first = kFirstBufferWindow + withValues,
                     withValues](uint64_t address, uint64_t) {
      uint64_t window = address >> kWindowShift;
      return window >= first ||
             (withValues && (!window || window == kParameterWindow));
    });
  return function([window = space == "shared"  ? kSharedWindow
                            : space == "local" ? kLocalWindow
                            : space == "param" ? kParameterWindow
                                               : kConstantBank >> kWindowShift](
                      uint64_t address, uint64_t) {
    return address >> kWindowShift == window;
  });
}

static Meaning convertAddress(const PtxInstruction &in, bool withValues) {
  StringRef space = stateSpaceOf(in);
  // Without values, an address in local memory is never a number.
  if (space == "local" && !withValues)
    return {};
  if (space == "global" ||
      (!withValues && (space == "const" || (space == "param" && in.has("to")))))
    return {Meaning::Same};
  if (in.has("to"))
    return function(
        [](uint64_t address, uint64_t) { return uint32_t(address); });
  if (space == "param" || space == "shared")
    return {space == "param" ? Meaning::ParameterToGeneric
                             : Meaning::SharedToGeneric};
  return function(
      [base = space == "local" ? kLocalWindow << kWindowShift : kConstantBank](
          uint64_t offset, uint64_t) { return base + offset; });
}

Meaning kopt::meaningOf(const PtxInstruction &in, unsigned result,
                        bool withValues) {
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
    return readCancelResponse(in, result);
  if (withValues && in.is("setp"))
    return calculateFloats(in, result, withValues);
  if (result || in.widestVector())
    return {};
  if (in.is("mov"))
    return {Meaning::Same};
  if (in.is("mapa"))
    return {Meaning::MapToBlock};
  if (in.is("getctarank"))
    return function([](uint64_t address, uint64_t) {
      return (address & kRankMask) >> kRankShift;
    });
  if (in.is("isspacep"))
    return testSpace(in, withValues);
  return in.is("cvta") ? convertAddress(in, withValues)
                       : calculateFloats(in, result, withValues);
}
