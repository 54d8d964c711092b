//===- LowerWgmma.cpp - kopt's wgmma ops to inline PTX --------------------===//

#include "Conversion/KoptToNVVM.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;

LLVM::InlineAsmOp kopt::buildAssembly(ImplicitLocOpBuilder &b, Type result, ValueRange operands, StringRef text, StringRef constraints) {
  return LLVM::InlineAsmOp::create(b, result ? TypeRange(result) : TypeRange(), operands, text, constraints, /*has_side_effects=*/true,
                                   /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
}

/// The vector as 32-bit registers.
static SmallVector<Value> splitRegisters(ImplicitLocOpBuilder &b, Value vector) {
  auto type = cast<VectorType>(vector.getType());
  if (!type.getElementType().isF32()) {
    type = VectorType::get(type.getNumElements() * type.getElementTypeBitWidth() / 32, b.getI32Type());
    vector = vector::BitCastOp::create(b, type, vector);
  }
  SmallVector<Value> registers;
  for (int64_t index = 0; index < type.getNumElements(); ++index)
    registers.push_back(LLVM::ExtractElementOp::create(b, vector, LLVM::ConstantOp::create(b, b.getI32Type(), index)));
  return registers;
}

/// Assembly that reads and writes `vector` as operands 0 to N-1. `inputs` are
/// numbered from 2N.
static Value updateInAssembly(ImplicitLocOpBuilder &b, Value vector, StringRef text, ValueRange inputs = {}) {
  SmallVector<Value> operands = splitRegisters(b, vector);
  size_t count = operands.size();
  Type scalar = operands.front().getType();
  std::string outputs, ties;
  for (size_t index = 0; index < count; ++index) {
    outputs += scalar.isF32() ? "=f," : "=r,";
    ties += std::to_string(index) + ",";
  }
  for (Value input : inputs) {
    operands.push_back(input);
    ties += input.getType().isInteger(64) ? "l," : input.getType().isF32() ? "f," : "r,";
  }
  Type resultType = count == 1 ? scalar : LLVM::LLVMStructType::getLiteral(b.getContext(), SmallVector<Type>(count, scalar));
  Value results = buildAssembly(b, resultType, operands, text, outputs + ties + "~{memory}").getRes();

  Value joined = LLVM::PoisonOp::create(b, VectorType::get(int64_t(count), scalar));
  for (int64_t index = 0; index < int64_t(count); ++index) {
    Value part = count == 1 ? results : LLVM::ExtractValueOp::create(b, results, index);
    joined = LLVM::InsertElementOp::create(b, joined, part, LLVM::ConstantOp::create(b, b.getI32Type(), index));
  }
  return joined.getType() == vector.getType() ? joined : vector::BitCastOp::create(b, cast<VectorType>(vector.getType()), joined);
}

SmallVector<Value> kopt::pinInPlace(ImplicitLocOpBuilder &b, ValueRange vectors) {
  return llvm::map_to_vector(vectors, [&](Value vector) { return updateInAssembly(b, vector, ""); });
}

static std::string operandList(int64_t first, int64_t count) {
  auto names = llvm::map_range(llvm::seq(first, first + count), [](int64_t index) { return "$" + std::to_string(index); });
  return "{" + llvm::join(names, ", ") + "}";
}

Value kopt::lowerWgmma(ImplicitLocOpBuilder &b, WgmmaOp op) {
  Type element = op.getElement();
  StringRef name = element.isF16() ? "f16" : element.isBF16() ? "bf16" : element.isTF32() ? "tf32" : isa<Float8E5M2Type>(element) ? "e5m2" : "e4m3";
  unsigned depth = element.isTF32() ? 8 : 256 / element.getIntOrFloatBitWidth();
  int64_t count = op.getType().getNumElements(), first = 2 * count;
  bool fromRegisters = isa<VectorType>(op.getA().getType());

  Value accumulate = op.getAccumulate() ? LLVM::ZExtOp::create(b, b.getI32Type(), op.getAccumulate()).getResult()
                                        : LLVM::ConstantOp::create(b, b.getI32Type(), 1);
  SmallVector<Value> inputs{accumulate, op.getB()};
  inputs.append(fromRegisters ? splitRegisters(b, op.getA()) : SmallVector<Value>{op.getA()});
  std::string transposes;
  if (depth == 16)
    transposes = (fromRegisters ? "" : ", " + std::to_string(op.getTransposeA())) + ", " + std::to_string(op.getTransposeB());
  std::string text = llvm::formatv("{{\n.reg .pred p;\nsetp.ne.b32 p, ${0}, 0;\nwgmma.mma_async.sync.aligned.m64n{1}k{2}.f32.{3}.{3} {4}, {5}, ${6}, p, 1, 1{7};\n}",
                                   first, 2 * count, depth, name, operandList(0, count),
                                   fromRegisters ? operandList(first + 2, 4) : "$" + std::to_string(first + 2), first + 1, transposes);
  return updateInAssembly(b, op.getAccumulator(), text, inputs);
}
