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

/// Bits above the result's width may be set.
static std::optional<uint64_t> compute(const Arithmetic &op,
                                       ArrayRef<uint64_t> operands) {
  unsigned bits = op.operandBits;
  uint64_t a = operands.front(), b = operands.back();
  int64_t signedA = SignExtend64(a, bits), signedB = SignExtend64(b, bits);
  if (Instruction::isShift(op.opcode) && b >= bits)
    return std::nullopt;
  if (Instruction::isIntDivRem(op.opcode) && b == 0)
    return std::nullopt;
  switch (op.opcode) {
  case Instruction::Add:
    return a + b;
  case Instruction::Sub:
    return a - b;
  case Instruction::Mul:
    return a * b;
  case Instruction::UDiv:
    return a / b;
  case Instruction::URem:
    return a % b;
  case Instruction::SDiv:
  case Instruction::SRem:
    if (signedA == minIntN(bits) && signedB == -1)
      return std::nullopt;
    return op.opcode == Instruction::SDiv ? signedA / signedB
                                          : signedA % signedB;
  case Instruction::Shl:
    return a << b;
  case Instruction::LShr:
    return a >> b;
  case Instruction::AShr:
    return signedA >> b;
  case Instruction::And:
    return a & b;
  case Instruction::Or:
    return a | b;
  case Instruction::Xor:
    return a ^ b;
  case Instruction::Trunc:
  case Instruction::ZExt:
    return a;
  case Instruction::SExt:
    return signedA;
  case Instruction::Select:
    return operands[a ? 1 : 2];
  case Instruction::ICmp:
    return ICmpInst::compare(APInt(bits, a), APInt(bits, b),
                             CmpInst::Predicate(op.variant));
  default:
    break;
  }
  switch (op.variant) {
  case Intrinsic::ctpop:
    return popcount(a);
  case Intrinsic::ctlz:
    return countl_zero(a) - (64 - bits);
  case Intrinsic::bitreverse:
    return reverseBits(a) >> (64 - bits);
  default:
    return std::nullopt;
  }
}

std::optional<uint64_t> Arithmetic::apply(ArrayRef<uint64_t> operands) const {
  std::optional<uint64_t> result = compute(*this, operands);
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
