//===- Arithmetic.h - What the model's instructions compute ---------------===//

#ifndef KOPT_LIB_MODEL_ARITHMETIC_H
#define KOPT_LIB_MODEL_ARITHMETIC_H

#include "llvm/IR/Instructions.h"
#include "llvm/IR/Intrinsics.h"

namespace kopt {

/// The operation of an arithmetic instruction, without its operands.
struct Arithmetic {
  unsigned opcode = 0;
  /// A comparison's predicate, or a call's intrinsic.
  unsigned variant = 0;
  unsigned operandBits = 0, resultBits = 0;

  /// Null for a phi and for a marker.
  static std::optional<Arithmetic> of(const llvm::Instruction &instruction);
  /// Null where the result is undefined, as for a division by 0.
  std::optional<uint64_t> apply(llvm::ArrayRef<uint64_t> operands) const;
  /// The result, if one operand with this value decides it, as 0 does in a
  /// product.
  std::optional<uint64_t> absorb(uint64_t operand) const;
  std::string name() const;

  /// Calls `use` with a function that computes the result from the first and
  /// the last operand, so that a loop over many operands dispatches only once.
  /// The function may set bits above the result's width. Not for a select.
  template <typename Use>
  void withFunction(Use use) const;
};

template <typename Use>
void Arithmetic::withFunction(Use use) const {
  using namespace llvm;
  using N = uint64_t;
  using Result = std::optional<N>;
  unsigned bits = operandBits;
  auto s = [bits](N value) { return SignExtend64(value, bits); };
  // Inactive lanes may hold wider values, left by earlier instructions.
  auto divides = [=](N a, N b) {
    return s(b) && (s(a) != minIntN(bits) || s(b) != -1);
  };
  switch (opcode) {
  case Instruction::Add:
    return use([](N a, N b) -> Result { return a + b; });
  case Instruction::Sub:
    return use([](N a, N b) -> Result { return a - b; });
  case Instruction::Mul:
    return use([](N a, N b) -> Result { return a * b; });
  case Instruction::UDiv:
    return use([](N a, N b) { return b ? Result(a / b) : std::nullopt; });
  case Instruction::URem:
    return use([](N a, N b) { return b ? Result(a % b) : std::nullopt; });
  case Instruction::SDiv:
    return use([=](N a, N b) {
      return divides(a, b) ? Result(s(a) / s(b)) : std::nullopt;
    });
  case Instruction::SRem:
    return use([=](N a, N b) {
      return divides(a, b) ? Result(s(a) % s(b)) : std::nullopt;
    });
  case Instruction::Shl:
    return use(
        [=](N a, N b) { return b < bits ? Result(a << b) : std::nullopt; });
  case Instruction::LShr:
    return use(
        [=](N a, N b) { return b < bits ? Result(a >> b) : std::nullopt; });
  case Instruction::AShr:
    return use(
        [=](N a, N b) { return b < bits ? Result(s(a) >> b) : std::nullopt; });
  case Instruction::And:
    return use([](N a, N b) -> Result { return a & b; });
  case Instruction::Or:
    return use([](N a, N b) -> Result { return a | b; });
  case Instruction::Xor:
    return use([](N a, N b) -> Result { return a ^ b; });
  case Instruction::Trunc:
  case Instruction::ZExt:
    return use([](N a, N) -> Result { return a; });
  case Instruction::SExt:
    return use([=](N a, N) -> Result { return s(a); });
  case Instruction::ICmp: {
    auto predicate = CmpInst::Predicate(variant);
    bool isUnequal = predicate == CmpInst::ICMP_NE;
    bool ifLess =
        isUnequal || ICmpInst::isLT(predicate) || ICmpInst::isLE(predicate);
    bool ifGreater =
        isUnequal || ICmpInst::isGT(predicate) || ICmpInst::isGE(predicate);
    bool ifEqual =
        !isUnequal && !ICmpInst::isLT(predicate) && !ICmpInst::isGT(predicate);
    N sign = N(CmpInst::isSigned(predicate)) << (bits - 1);
    return use([=](N a, N b) -> Result {
      return a == b ? ifEqual : (a ^ sign) < (b ^ sign) ? ifLess : ifGreater;
    });
  }
  default:
    return use([=, intrinsic = variant](N a, N) -> Result {
      if (intrinsic == Intrinsic::ctpop)
        return popcount(a);
      if (intrinsic == Intrinsic::ctlz)
        return countl_zero(a) - (64 - bits);
      if (intrinsic == Intrinsic::bitreverse)
        return reverseBits(a) >> (64 - bits);
      return std::nullopt;
    });
  }
}

} // namespace kopt

#endif // KOPT_LIB_MODEL_ARITHMETIC_H
