//===- EdgeValues.cpp - Input values that are likely to show a fault ------===//

#include "Launches/EdgeValues.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// Calls `visit` for each constant operand in the arithmetic on an input, with
/// what the input has been divided by on the way there.
static void forEachConstant(
    const LaunchInput &input,
    function_ref<void(const Instruction &, uint64_t constant, uint64_t divisor)>
        visit) {
  constexpr size_t kMostVisited = 64;
  constexpr uint64_t kLargest = 1 << 16;
  SmallMapVector<const Value *, uint64_t, 16> divisors;
  for (const Value *reader : input.readers)
    divisors[reader] = 1;
  for (size_t i = 0; i < std::min(divisors.size(), kMostVisited); ++i) {
    auto [value, divisor] = divisors.begin()[i];
    const auto *instruction = cast<Instruction>(value);
    if (i >= input.readers.size() &&
        isa<CallInst, PHINode, BranchInst>(instruction))
      continue;
    for (const Value *operand : instruction->operands()) {
      const auto *constant = dyn_cast<ConstantInt>(operand);
      uint64_t size = constant ? constant->getValue().abs().getZExtValue() : 0;
      if (size > 2 && size <= kLargest)
        visit(*instruction, size, divisor);
      if (size && is_contained({Instruction::LShr, Instruction::AShr},
                               instruction->getOpcode()))
        divisor <<= size < 16 ? size : 0;
    }
    if (isa<ICmpInst>(instruction))
      continue;
    for (const User *user : instruction->users())
      divisors.try_emplace(user, std::min(divisor, kLargest));
  }
}

SmallVector<uint64_t> exec::constantsNear(const LaunchInput &input) {
  constexpr size_t kMostConstants = 4;
  SmallSetVector<uint64_t, kMostConstants> constants;
  forEachConstant(input, [&](const Instruction &user, uint64_t constant,
                             uint64_t) {
    // A remainder by a constant reaches PTX as two products.
    if (constants.size() < kMostConstants &&
        (isa<ICmpInst>(user) || user.isIntDivRem() ||
         is_contained({Instruction::And, Instruction::Mul}, user.getOpcode())))
      constants.insert(user.getOpcode() == Instruction::And
                           ? PowerOf2Ceil(constant)
                           : constant);
  });
  return SmallVector<uint64_t>(constants.getArrayRef());
}

SmallVector<uint64_t> exec::valuesPastLimits(const LaunchInput &input) {
  SmallSetVector<uint64_t, 4> values;
  forEachConstant(
      input, [&](const Instruction &user, uint64_t constant, uint64_t divisor) {
        if (input.isNumber() && isa<ICmpInst>(user) &&
            fits(input, (constant + 2) * divisor))
          values.insert((constant + 2) * divisor);
      });
  return SmallVector<uint64_t>(values.getArrayRef());
}

SmallVector<uint64_t> exec::edgeValuesOf(const LaunchInput &input,
                                         uint64_t value) {
  // A DenseSet could not hold -1.
  SetVector<uint64_t, SmallVector<uint64_t>, std::set<uint64_t>> values;
  auto add = [&](std::initializer_list<uint64_t> some) {
    for (uint64_t next : some)
      if (fits(input, next))
        values.insert(next);
  };
  switch (input.kind) {
  case LaunchInput::ClusterIndex:
    add({1, 3, 2});
    // The code counts in blocks, and this input in clusters.
    for (uint64_t constant : constantsNear(input))
      add({constant, constant / 2});
    add({6});
    break;
  case LaunchInput::Grid:
  case LaunchInput::Cancels:
    add({2, 5, input.kind == LaunchInput::Grid});
    break;
  case LaunchInput::Float:
    values.insert_range(ArrayRef<uint64_t>{0, bit_cast<uint32_t>(-1.F),
                                           bit_cast<uint32_t>(1e6F)});
    break;
  case LaunchInput::Integer:
  case LaunchInput::Step:
    add({0, value + 1, 1});
    if (input.isInMemory && input.kind == LaunchInput::Integer)
      values.insert(maskTrailingOnes<uint64_t>(8 * input.bytes));
    add({2, value + 2, value + 3, 2 * value, value + 64, 3 * value});
    for (uint64_t constant : constantsNear(input))
      add({constant, constant + 1});
    add({4 * value + 1, 4099});
    break;
  case LaunchInput::Pointer:
  case LaunchInput::Counter:
    break;
  }
  values.remove(value);
  return SmallVector<uint64_t>(values.getArrayRef());
}
