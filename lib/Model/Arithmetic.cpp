//===- Arithmetic.cpp - What the model's instructions compute -------------===//

#include "Model/Arithmetic.h"

#include "llvm/IR/IntrinsicInst.h"

using namespace kopt;
using namespace llvm;

std::optional<Arithmetic> Arithmetic::of(const Instruction &instruction) {
  if (!isa<CastInst, BinaryOperator, ICmpInst, SelectInst, IntrinsicInst>(
          instruction))
    return std::nullopt;
  Arithmetic result{instruction.getOpcode(), 0,
                    instruction.getOperand(0)->getType()->getIntegerBitWidth(),
                    instruction.getType()->getIntegerBitWidth()};
  if (const auto *comparison = dyn_cast<ICmpInst>(&instruction))
    result.variant = comparison->getPredicate();
  if (const auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction))
    result.variant = intrinsic->getIntrinsicID();
  return result;
}

std::optional<uint64_t> Arithmetic::apply(ArrayRef<uint64_t> operands) const {
  if (opcode == Instruction::Select)
    return operands[operands.front() ? 1 : 2];
  std::optional<uint64_t> result;
  withFunction([&](auto function) {
    result = function(operands.front(), operands.back());
  });
  return result ? *result & maskTrailingOnes<uint64_t>(resultBits) : result;
}

std::optional<uint64_t> Arithmetic::absorb(uint64_t operand) const {
  bool absorbs = opcode == Instruction::Or
                     ? operand == maskTrailingOnes<uint64_t>(resultBits)
                     : operand == 0 && (opcode == Instruction::And ||
                                        opcode == Instruction::Mul);
  return absorbs ? std::optional(operand) : std::nullopt;
}

std::string Arithmetic::name() const {
  if (opcode == Instruction::ICmp)
    return CmpInst::getPredicateName(CmpInst::Predicate(variant)).str();
  if (opcode == Instruction::Call)
    return Intrinsic::getBaseName(variant).split('.').second.str();
  return Instruction::getOpcodeName(opcode);
}
