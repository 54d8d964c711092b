//===- ArithmeticTest.cpp - The model's integer operations ----------------===//

#include "Model/Arithmetic.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/InstrTypes.h"
#include "gtest/gtest.h"

using namespace llvm;

TEST(Arithmetic, DoesNotTrapOnWhatAnIdleLaneHolds) {
  LLVMContext context;
  Value *operand = PoisonValue::get(Type::getInt16Ty(context));
  for (auto opcode : {Instruction::SDiv, Instruction::SRem}) {
    unique_value division(BinaryOperator::Create(opcode, operand, operand));
    auto arithmetic = kopt::Arithmetic::of(cast<Instruction>(*division));
    EXPECT_FALSE(arithmetic->apply({1, 0x10000}));
    EXPECT_TRUE(arithmetic->apply({1, 0xffff}));
  }
}
