//===- ConstantOffsets.cpp - What constants show of an address ------------===//

#include "Dialect/Analysis/ConstantOffsets.h"

#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace kopt;
using namespace mlir;

std::optional<int64_t> kopt::mulAdd(std::optional<int64_t> count, int64_t unit,
                                    std::optional<int64_t> start) {
  return count && start ? llvm::checkedMulAdd(*count, unit, *start)
                        : std::nullopt;
}

std::optional<int64_t> kopt::constantByteOffset(MemRefType type,
                                                ValueRange indices) {
  SmallVector<int64_t> strides;
  int64_t start = 0;
  std::optional<Extent> element = llvm::expectedToOptional(
      extentOf(MemRefType::get({8}, type.getElementType())));
  if (!element || failed(type.getStridesAndOffset(strides, start)) ||
      ShapedType::isDynamic(start))
    return std::nullopt;
  std::optional<int64_t> elements = start;
  for (auto [index, stride] : llvm::zip(indices, strides))
    elements = ShapedType::isDynamic(stride)
                   ? std::nullopt
                   : mulAdd(getConstantIntValue(index), stride, elements);
  // Eight elements take as many bytes as one takes bits.
  std::optional<int64_t> bits =
      mulAdd(elements, int64_t(element->sizeInBytes), 0);
  return bits && *bits % 8 == 0 ? std::optional(*bits / 8) : std::nullopt;
}

std::optional<int64_t> kopt::shiftOf(Operation *op) {
  using Shift = std::optional<int64_t>;
  return llvm::TypeSwitch<Operation *, Shift>(op)
      .Case([](memref::ViewOp view) {
        return mulAdd(getConstantIntValue(view.getByteShift()), 1, 0);
      })
      .Case([](SmemFieldOp field) {
        return mulAdd(
            field.getPlacedMember().offset, 1,
            constantByteOffset(field.getView().getType(), field.getIndices()));
      })
      .Case<SmemAddressOp, SmemDescriptorOp>([](auto access) {
        return constantByteOffset(access.getView().getType(),
                                  access.getIndices());
      })
      .Case([](nvgpu::MBarrierGetOp get) {
        return mulAdd(getConstantIntValue(get.getMbarId()), 8, 0);
      })
      .Case([](LLVM::GEPOp gep) -> Shift {
        std::optional<Extent> element =
            llvm::expectedToOptional(extentOf(gep.getElemType()));
        if (!element || gep.getRawConstantIndices().size() != 1)
          return std::nullopt;
        return mulAdd(gep.getDynamicIndices().empty()
                          ? gep.getRawConstantIndices()[0]
                          : getConstantIntValue(gep.getDynamicIndices()[0]),
                      int64_t(element->sizeInBytes), 0);
      })
      .Case<arith::AddIOp, LLVM::AddOp>([](auto add) {
        Shift right = getConstantIntValue(add.getRhs());
        return right ? right : getConstantIntValue(add.getLhs());
      })
      .Case<arith::SelectOp, LLVM::SelectOp, vector::TypeCastOp,
            memref::ExtractAlignedPointerAsIndexOp,
            memref::ExtractStridedMetadataOp, LLVM::IntToPtrOp,
            LLVM::PtrToIntOp, LLVM::AddrSpaceCastOp, LLVM::TruncOp,
            LLVM::ZExtOp, NVVM::MapaOp, CastOpInterface, ViewLikeOpInterface,
            UnrealizedConversionCastOp>([](auto) { return 0; })
      .Default(std::nullopt);
}

uint64_t kopt::knownDivisorOf(Value value, unsigned depth) {
  constexpr unsigned kDeepest = 8;
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return llvm::AbsoluteValue(*constant);
  Operation *op = value.getDefiningOp();
  if (scf::ForOp loop = scf::getForInductionVarOwner(value);
      loop && depth <= kDeepest)
    return std::gcd(knownDivisorOf(loop.getLowerBound(), depth + 1),
                    knownDivisorOf(loop.getStep(), depth + 1));
  if (depth > kDeepest || !op)
    return 1;
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtUIOp,
          arith::ExtSIOp, LLVM::ZExtOp, LLVM::SExtOp>(op))
    return knownDivisorOf(op->getOperand(0), depth + 1);
  if (isa<arith::ShLIOp, LLVM::ShlOp>(op))
    return knownDivisorOf(op->getOperand(0), depth + 1)
           << (getConstantIntValue(op->getOperand(1)).value_or(0) & 31);
  if (!isa<arith::MulIOp, arith::AddIOp, LLVM::MulOp, LLVM::AddOp>(op))
    return 1;
  uint64_t left = knownDivisorOf(op->getOperand(0), depth + 1),
           right = knownDivisorOf(op->getOperand(1), depth + 1);
  return isa<arith::MulIOp, LLVM::MulOp>(op) ? left * right
                                             : std::gcd(left, right);
}

uint64_t kopt::divisorOfOffset(MemRefType type, ValueRange indices) {
  uint64_t divisor = 0;
  for (auto [index, stride] :
       llvm::zip(indices, type.getStridesAndOffset().first))
    divisor =
        std::gcd(divisor, knownDivisorOf(index) *
                              (ShapedType::isDynamic(stride) ? 1 : stride));
  return divisor;
}
