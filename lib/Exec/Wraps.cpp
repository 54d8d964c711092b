//===- Wraps.cpp - Overflow of 32-bit arithmetic that feeds an address ----===//

#include "Exec/Wraps.h"

#include "Numerics/Vectorise.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;
using namespace llvm::PatternMatch;

/// Whether the value is a multiple of a quotient of `whole`. Compilers write a
/// remainder by a constant as `whole` minus such a value.
static bool isRoundedFrom(const Value *value, const Value *whole,
                          const ValueFacts &facts, bool hasDivided = false,
                          unsigned depth = 0) {
  constexpr unsigned kDeepest = 10;
  value = facts.origin(value);
  if (value == facts.origin(whole))
    return hasDivided;
  if (depth == kDeepest || !isa<BinaryOperator, CastInst, SelectInst>(value))
    return false;
  hasDivided |= is_contained<unsigned>({Instruction::LShr, Instruction::AShr,
                                        Instruction::UDiv, Instruction::SDiv,
                                        Instruction::And},
                                       cast<Instruction>(value)->getOpcode());
  return any_of(
      cast<Instruction>(value)->operands(), [&](const Value *operand) {
        return isRoundedFrom(operand, whole, facts, hasDivided, depth + 1);
      });
}

/// Whether the result is wrong if an operand has lost its high bits.
static bool carriesIndex(const Instruction &instruction,
                         const ValueFacts &facts) {
  // Dividing by the length of a vector is part of an index.
  constexpr uint64_t kLongestVector = 32;
  if (!instruction.getType()->isIntegerTy(32) &&
      !instruction.getType()->isIntegerTy(64))
    return false;
  const Value *left = nullptr, *right = nullptr;
  const APInt *constant = nullptr;
  if (match(&instruction, m_Sub(m_Value(left), m_Value(right))) ||
      match(&instruction,
            m_c_Add(m_Value(left),
                    m_CombineAnd(m_Mul(m_Value(), m_Value()), m_Value(right)))))
    return !isRoundedFrom(right, left, facts);
  if (match(&instruction, m_Shr(m_Value(left), m_APInt(constant))))
    return constant->ule(Log2_64(kLongestVector)) &&
           !match(left, m_Shl(m_Value(), m_Value()));
  if (match(&instruction, m_IDiv(m_Value(), m_APInt(constant))))
    return constant->ule(kLongestVector);
  // Such a mask only aligns.
  if (match(&instruction, m_c_And(m_Value(), m_APInt(constant))))
    return constant->isNegatedPowerOf2();
  // Two halves of a pointer are joined this way.
  if (instruction.getOpcode() == Instruction::Or)
    return instruction.getType()->isIntegerTy(32) ||
           isa<Constant>(instruction.getOperand(1));
  const Meaning *meaning = facts.meaningOf(&instruction);
  return isa<OverflowingBinaryOperator, CastInst, PHINode, SelectInst>(
             instruction) ||
         Marker::is(&instruction, Marker::Shuffle) ||
         (meaning && meaning->kind == Meaning::Same);
}

/// Only a truncated product counts as an overflow. Truncating any other value
/// may well be meant to unpack it.
static bool isProduct(const Value *value, unsigned depth = 0) {
  constexpr unsigned kDeepest = 4;
  const Value *left = nullptr, *right = nullptr;
  const APInt *amount = nullptr;
  if (depth < kDeepest && match(value, m_Add(m_Value(left), m_Value(right))))
    return isProduct(left, depth + 1) || isProduct(right, depth + 1);
  return match(value, m_Mul(m_Value(), m_Value())) ||
         (match(value, m_Shl(m_Value(), m_APInt(amount))) && amount->ult(32));
}

static SmallVector<Input> globalAddressInputsOf(const Event &event) {
  if (const auto *copy = event.as<event::BulkCopy>()) {
    SmallVector<Input> inputs = to_vector_of<Input>(copy->coordinates);
    inputs.push_back(copy->global);
    return inputs;
  }
  if (const auto *copy = event.as<event::ThreadCopy>())
    return {copy->from};
  EventEffects effects = memoryEffectsOf(event);
  SharedPointer at = effects.read ? effects.read : effects.written;
  return {at.window >= Window::Generic ? at.address : Input()};
}

DenseMap<const Value *, IndexRole>
exec::findIndexArithmetic(const KernelModel &model, const ValueFacts &facts) {
  std::vector<const Value *> pending;
  for (const Instruction &instruction : instructions(model.function()))
    if (EventSite site = model.siteOf(&instruction))
      for (Input input : globalAddressInputsOf(*site.event))
        pending.push_back(site[input]);
  DenseMap<const Value *, IndexRole> roles;
  while (!pending.empty()) {
    const auto *instruction = dyn_cast_or_null<Instruction>(pending.back());
    pending.pop_back();
    if (!instruction || roles.contains(instruction) ||
        !carriesIndex(*instruction, facts))
      continue;
    bool mayWrap =
        model.narrowSourceOf(*instruction) &&
        (!isa<TruncInst>(instruction) || isProduct(instruction->getOperand(0)));
    roles[instruction] = mayWrap ? IndexRole::MayWrap : IndexRole::Carries;
    append_range(pending,
                 inputsOf(*instruction)
                     .take_front(isa<CallInst>(instruction) ? 1 : SIZE_MAX));
  }
  return roles;
}

/// The lanes whose exact result, with signed operands, does not fit 32 bits.
static Lanes findOverflows(const Op &op, const Slot &left, const Slot &right) {
  unsigned opcode = op.arithmetic.opcode;
  auto overflows = [opcode](uint64_t a, uint64_t b) {
    int64_t x = int32_t(a), y = int32_t(b);
    auto exact = int64_t(opcode == Instruction::Add   ? x + y
                         : opcode == Instruction::Sub ? x - y
                         : opcode == Instruction::Mul ? x * y
                         : opcode == Instruction::Shl ? uint64_t(x) << b % 32
                                                      : a);
    return uint64_t(exact != int32_t(exact));
  };
  if (!left.differs && !right.differs)
    return -overflows(left.uniform, right.uniform);
  return vectorised([&] {
    LaneValues storage[2];
    const uint64_t *a = WarpValues::lanesOf(left, storage[0]),
                   *b = WarpValues::lanesOf(right, storage[1]);
    uint64_t lanes = 0;
    for (uint64_t lane = 0; lane < kWarpSize; ++lane)
      lanes |= overflows(a[lane], b[lane]) << lane;
    return lanes;
  });
}

static int64_t calculateExactly(unsigned opcode,
                                std::array<int64_t, 2> operands) {
  if (Instruction::isCast(opcode))
    return operands[0];
  opcode = opcode == Instruction::LShr   ? Instruction::AShr
           : opcode == Instruction::UDiv ? Instruction::SDiv
                                         : opcode;
  return int64_t(Arithmetic{opcode, 0, 64, 64}
                     .apply({uint64_t(operands[0]), uint64_t(operands[1])})
                     .value_or(0));
}

static bool fitsEitherWay(int64_t value) {
  return isInt<32>(value) || isUInt<32>(value);
}

static std::optional<Wrap> wrapOf(const Op &op, ArrayRef<Slot *> inputs,
                                  uint64_t result, unsigned lane) {
  unsigned opcode = op.arithmetic.opcode;
  std::optional<Wrap> wrap;
  std::array<int64_t, 2> asSigned = {}, asUnsigned = {};
  for (auto [index, input] : enumerate(inputs)) {
    asUnsigned[index] = int64_t((*input)[lane]);
    asSigned[index] = SignExtend64((*input)[lane], op.arithmetic.operandBits);
    if (input->wrapped() >> lane & 1) {
      wrap = input->shadow->wraps[lane];
      asSigned[index] = asUnsigned[index] = wrap->exact;
    }
  }
  std::array<int64_t, 2> operands = asSigned;
  if (op.bits == 32 && !fitsEitherWay(calculateExactly(opcode, asSigned)) &&
      isUInt<32>(calculateExactly(opcode, asUnsigned)))
    operands = asUnsigned;
  int64_t exact = calculateExactly(opcode, operands);
  if (exact == SignExtend64(result, op.bits))
    return std::nullopt;
  if (op.indexRole == IndexRole::MayWrap &&
      (!wrap || (fitsEitherWay(wrap->exact) && !fitsEitherWay(exact))))
    wrap = {exact, cast<Instruction>(op.source), operands};
  if (!wrap)
    return std::nullopt;
  wrap->exact = exact;
  wrap->isSigned &= opcode != Instruction::ZExt;
  return wrap;
}

void exec::followWraps(const Op &op, ArrayRef<Slot *> inputs,
                       const Slot &result, Lanes lanes,
                       function_ref<void(unsigned, const Wrap &)> found) {
  if (op.code != Op::Copy && op.indexRole == IndexRole::None)
    return;
  lanes &= ~result.unknown;
  if (op.code == Op::Calculate) {
    Lanes suspects = inputs.front()->wrapped() | inputs.back()->wrapped();
    if (op.indexRole == IndexRole::MayWrap)
      suspects |= findOverflows(op, *inputs.front(), *inputs.back());
    for (unsigned lane : BitsOf{lanes & suspects})
      if (std::optional<Wrap> wrap = wrapOf(op, inputs, result[lane], lane))
        found(lane, *wrap);
    return;
  }
  for (unsigned lane : BitsOf{lanes}) {
    const Slot &from = *inputs[op.code != Op::Select ? 0
                               : (*inputs[0])[lane]  ? 1
                                                     : 2];
    unsigned sourceLane =
        op.code == Op::Shuffle ? (*inputs[1])[lane] % kWarpSize : lane;
    if (from.wrapped() >> sourceLane & 1)
      found(lane, from.shadow->wraps[sourceLane]);
  }
}
