//===- CheckAssembly.cpp - Does inline assembly fit its operands? ---------===//

#include "Dialect/Transforms/Import/CheckAssembly.h"

#include "Dialect/Analysis/InlineAssembly.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;
using llvm::formatv;

/// 0 for a code that names no class of NVPTX's registers.
static unsigned bitsOfRegister(StringRef code) {
  return llvm::StringSwitch<unsigned>(code)
      .Case("b", 1)
      .Cases({"c", "h"}, 16)
      .Cases({"r", "f"}, 32)
      .Cases({"l", "d", "N"}, 64)
      .Case("q", 128)
      .Default(0);
}

/// Explains why the constraint cannot take the type. Empty if it can.
static std::string misfit(StringRef code, Type type, bool isResult) {
  unsigned room = bitsOfRegister(code);
  if (code == "m" && isResult)
    return "a result cannot be in memory";
  if (!room && !llvm::is_contained({"n", "i", "m", "X"}, code))
    return formatv("NVPTX has no constraint '{0}'", code);
  // A pointer may be cut to 32 bits, which hold any shared address.
  if (!room || (isa<LLVM::LLVMPointerType>(type) && room >= 32))
    return "";
  auto vector = dyn_cast<VectorType>(type);
  Type scalar = vector ? vector.getElementType() : type;
  int64_t bits = scalar.isIntOrFloat()
                     ? scalar.getIntOrFloatBitWidth() *
                           (vector ? vector.getNumElements() : 1)
                     : INT64_MAX;
  if (type.isInteger() ? bits <= room : bits == room)
    return "";
  return formatv("the constraint '{0}' takes {1} bits, got {2}", code, room,
                 type);
}

/// Describes the first fault in the constraints. Empty if there is none.
static std::string findFault(LLVM::InlineAsmOp op) {
  using llvm::InlineAsm;
  InlineAsm::ConstraintInfoVector constraints =
      InlineAsm::ParseConstraints(op.getConstraints());
  if (constraints.empty() && !op.getConstraints().empty())
    return formatv("the constraints '{0}' are malformed", op.getConstraints());
  SmallVector<Type> results(op->getResultTypes());
  if (auto members = dyn_cast_or_null<LLVM::LLVMStructType>(
          results.empty() ? Type() : results.front()))
    results.assign(members.getBody().begin(), members.getBody().end());
  SmallVector<const InlineAsm::ConstraintInfo *> outputs, inputs;
  for (const InlineAsm::ConstraintInfo &constraint : constraints)
    if (constraint.Type != InlineAsm::isClobber)
      (constraint.hasArg() ? inputs : outputs).push_back(&constraint);
  if (outputs.size() != results.size() || inputs.size() != op->getNumOperands())
    return formatv("the constraints are for {0} result(s) and {1} operand(s), "
                   "but the op has {2} and {3}",
                   outputs.size(), inputs.size(), results.size(),
                   op->getNumOperands());
  for (auto [constraint, type] : llvm::zip(outputs, results))
    if (constraint->Codes.size() == 1)
      if (std::string fault =
              misfit(constraint->Codes.front(), type, /*isResult=*/true);
          !fault.empty())
        return fault;
  for (auto [constraint, type] : llvm::zip(inputs, op->getOperandTypes())) {
    if (constraint->Codes.size() != 1 || constraint->isIndirect)
      continue;
    StringRef code = constraint->Codes.front();
    if (size_t tied = 0; llvm::to_integer(code, tied)) {
      if (tied >= results.size() || outputs[tied]->Codes.empty())
        return formatv("no result has the number {0}", tied);
      code = outputs[tied]->Codes.front();
    }
    if (std::string fault = misfit(code, type, /*isResult=*/false);
        !fault.empty())
      return fault;
  }
  return "";
}

void kopt::checkAssembly(LLVM::InlineAsmOp op, Reporter &reporter) {
  if (std::string fault = findFault(op); !fault.empty()) {
    std::ignore = reporter.emit(Rule::BadAssembly, op.getLoc(), fault,
                                "give each result and each operand a "
                                "constraint of its own width");
    return;
  }
  // As in C, assembly with no result is there for its effect.
  if (!op.getHasSideEffects() &&
      (!op->getNumResults() || !readAssembly(op)->ptx))
    op.setHasSideEffects(true);
}
