//===- Assembly.cpp - Writing inline PTX ----------------------------------===//

#include "Dialect/IR/Assembly.h"

#include "Dialect/IR/AddressSpace.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace kopt;
using namespace mlir;

LLVM::InlineAsmOp kopt::buildAssembly(ImplicitLocOpBuilder &b, Type result,
                                      ValueRange operands, StringRef text,
                                      StringRef constraints) {
  return LLVM::InlineAsmOp::create(
      b, result ? TypeRange(result) : TypeRange(), operands, text, constraints,
      /*has_side_effects=*/true,
      /*is_align_stack=*/false, LLVM::TailCallKind::None, nullptr, nullptr);
}

std::string kopt::operandList(int64_t first, int64_t count) {
  auto names =
      llvm::map_range(llvm::seq(first, first + count), [](int64_t index) {
        return "$" + std::to_string(index);
      });
  return "{" + llvm::join(names, ", ") + "}";
}

Value kopt::buildPeerAddress(ImplicitLocOpBuilder &b, Value address,
                             Value rank) {
  Value remote = NVVM::MapaOp::create(
      b, LLVM::LLVMPointerType::get(b.getContext(), kClusterSpace), address,
      rank);
  return LLVM::PtrToIntOp::create(b, b.getI32Type(), remote);
}

SmallVector<Value> kopt::splitRegisters(ImplicitLocOpBuilder &b, Value vector) {
  auto type = cast<VectorType>(vector.getType());
  if (!type.getElementType().isF32()) {
    type = VectorType::get(type.getNumElements() *
                               type.getElementTypeBitWidth() / 32,
                           b.getI32Type());
    vector = vector::BitCastOp::create(b, type, vector);
  }
  SmallVector<Value> registers;
  b.createOrFold<vector::ToElementsOp>(registers, vector);
  return registers;
}

Value kopt::joinRegisters(ImplicitLocOpBuilder &b, ArrayRef<Value> registers,
                          Type type) {
  Value joined = vector::FromElementsOp::create(
      b,
      VectorType::get(int64_t(registers.size()), registers.front().getType()),
      registers);
  return joined.getType() == type
             ? joined
             : vector::BitCastOp::create(b, cast<VectorType>(type), joined);
}
