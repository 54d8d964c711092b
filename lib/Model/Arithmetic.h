//===- Arithmetic.h - What the model's instructions compute ---------------===//

#ifndef KOPT_LIB_MODEL_ARITHMETIC_H
#define KOPT_LIB_MODEL_ARITHMETIC_H

#include "llvm/IR/Instruction.h"

namespace kopt {

/// An instruction, less its operands.
struct Arithmetic {
  unsigned opcode = 0;
  /// A comparison's predicate, or a call's intrinsic.
  unsigned variant = 0;
  unsigned operandBits = 0, resultBits = 0;

  /// Null for a phi and for a marker.
  static std::optional<Arithmetic> of(const llvm::Instruction &instruction);
  /// Null where the result is undefined, as for a division by 0.
  std::optional<uint64_t> apply(llvm::ArrayRef<uint64_t> operands) const;
  /// The result, if one operand with this value settles it.
  std::optional<uint64_t> absorb(uint64_t operand) const;
  std::string name() const;
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_ARITHMETIC_H
