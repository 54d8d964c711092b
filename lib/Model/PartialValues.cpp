//===- PartialValues.cpp - What is known of a value that is not constant --===//

#include "Model/ThreadFlow.h"

#include "Model/Arithmetic.h"

#include "llvm/ADT/SetVector.h"

using namespace kopt;
using namespace llvm;

namespace {

/// A set of numbers below 64, one bit for each. Null for any other set.
using SmallValues = std::optional<uint64_t>;

SmallValues unite(SmallValues left, SmallValues right) {
  return left && right ? *left | *right : SmallValues();
}

SmallValues only(std::optional<uint64_t> value) {
  return value && *value < 64 ? uint64_t(1) << *value : SmallValues();
}

SmallValues findSmallValues(const ThreadFlow &flow, const Value *value,
                            const ThreadSet &threads, unsigned depth) {
  constexpr unsigned kDeepest = 6;
  if (flow.isEvaluated(value, threads)) {
    SmallValues found = 0;
    for (unsigned thread = 0; thread < flow.threadCount; ++thread)
      if (threads[thread] && flow.valueFor(value, thread))
        found = unite(found, only(flow.valueFor(value, thread)));
    return found;
  }
  if (value->getType()->isIntegerTy(1))
    return 0b11;
  const auto *instruction = dyn_cast<Instruction>(value);
  if (!instruction || depth == kDeepest)
    return std::nullopt;
  ArrayRef<Use> inputs = inputsOf(*instruction);
  auto of = [&](const Value *input) {
    return findSmallValues(flow, input, threads, depth + 1);
  };
  if (isa<SelectInst>(instruction))
    return unite(of(inputs[1]), of(inputs[2]));
  std::optional<Arithmetic> op = Arithmetic::of(*instruction);
  if (!op)
    return std::nullopt;
  SmallValues left = of(inputs.front()), right = of(inputs.back());
  // A mask or a modulus bounds any value.
  if (!left && right &&
      (op->opcode == Instruction::And || op->opcode == Instruction::URem))
    left = ~uint64_t(0);
  SmallValues found = left && right ? 0 : SmallValues();
  for (uint64_t a = 0; a < 64 && found; ++a)
    for (uint64_t b = 0; b < 64; ++b)
      if ((*left >> a & 1) && (*right >> b & 1))
        found = unite(found, only(op->apply({a, b})));
  return found;
}

} // namespace

std::optional<uint64_t>
ThreadFlow::smallValuesOf(const Value *value, const ThreadSet &threads) const {
  return findSmallValues(*this, value, threads, 0);
}

/// The shared variable that an address is derived from by sums and selects, if
/// there is exactly one.
static std::optional<unsigned> variableBehind(const Value *address) {
  std::optional<unsigned> variable;
  SetVector<const Value *> slice;
  slice.insert(address);
  for (size_t i = 0; i < slice.size(); ++i) {
    const auto *instruction = dyn_cast<Instruction>(slice[i]);
    if (!instruction)
      continue;
    if (Marker::is(instruction, Marker::SharedVariable)) {
      if (variable && variable != Marker::of(instruction)->detail)
        return std::nullopt;
      variable = Marker::of(instruction)->detail;
    } else if (Marker::is(instruction, Marker::Pure) ||
               Marker::is(instruction, Marker::Event) ||
               Marker::is(instruction, Marker::Varying)) {
      // This could be an address itself.
      return std::nullopt;
    } else if (isa<SelectInst>(instruction)) {
      slice.insert_range(inputsOf(*instruction).drop_front());
    } else if (!is_contained({Instruction::Mul, Instruction::Shl},
                             instruction->getOpcode())) {
      slice.insert_range(inputsOf(*instruction));
    }
  }
  return variable;
}

SharedAddress ThreadFlow::addressFor(const Value *value,
                                     unsigned thread) const {
  uint32_t offset = 0;
  for (const Value *rest = value;;) {
    if (Marker::is(rest, Marker::SharedVariable))
      return {Marker::of(rest)->detail, offset};
    const auto *step = dyn_cast<Instruction>(rest);
    if (isa_and_nonnull<CastInst>(step) &&
        step->getType()->getIntegerBitWidth() >= 32) {
      rest = step->getOperand(0);
      continue;
    }
    if (!step || step->getOpcode() != Instruction::Add)
      break;
    unsigned side = valueFor(step->getOperand(1), thread).has_value();
    std::optional<uint64_t> addend = valueFor(step->getOperand(side), thread);
    if (!addend)
      break;
    offset += *addend;
    rest = step->getOperand(1 - side);
  }
  return {variableBehind(value), std::nullopt};
}
