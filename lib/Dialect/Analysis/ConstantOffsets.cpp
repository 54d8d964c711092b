//===- ConstantOffsets.cpp - What is known of an address at compile time --===//

#include "Dialect/Analysis/ConstantOffsets.h"

#include "Dialect/Analysis/BufferUses.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/ScopeExit.h"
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

/// The part of a divisor that survives wrapping and bitwise ops.
static uint64_t powerOfTwoIn(uint64_t divisor) { return divisor & -divisor; }

/// `users` holds the values that the recursion is visiting, to detect cycles.
static uint64_t divisorOf(Value value, SmallVectorImpl<Value> &users) {
  constexpr size_t kDeepest = 10;
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return llvm::AbsoluteValue(*constant);
  // A loop-carried value has the common divisor of its start and its steps.
  if (llvm::is_contained(users, value))
    return 0;
  if (users.size() > kDeepest)
    return 1;
  users.push_back(value);
  llvm::scope_exit leave([&] { users.pop_back(); });
  auto commonTo = [&](ValueRange values) {
    uint64_t divisor = 0;
    for (Value next : values)
      divisor = divisor == 1 ? 1 : std::gcd(divisor, divisorOf(next, users));
    return divisor;
  };
  if (scf::ForOp loop = scf::getForInductionVarOwner(value);
      loop && loop.getInductionVar() == value)
    return commonTo({loop.getLowerBound(), loop.getStep()});
  if (SmallVector<Value> sources = controlFlowSourcesOf(value);
      !sources.empty())
    return powerOfTwoIn(commonTo(sources));
  Operation *op = value.getDefiningOp();
  if (!op)
    return 1;
  auto operand = [&](unsigned index) {
    return commonTo(op->getOperand(index));
  };
  if (isa<arith::AddIOp, arith::SubIOp, arith::RemUIOp, arith::RemSIOp,
          arith::MinUIOp, arith::MinSIOp, arith::MaxUIOp, arith::MaxSIOp,
          arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtUIOp,
          arith::ExtSIOp, LLVM::AddOp, LLVM::SubOp, LLVM::ZExtOp, LLVM::SExtOp>(
          op))
    return commonTo(op->getOperands());
  if (isa<arith::XOrIOp, arith::OrIOp, arith::TruncIOp, LLVM::XOrOp, LLVM::OrOp,
          LLVM::TruncOp>(op))
    return powerOfTwoIn(commonTo(op->getOperands()));
  if (isa<arith::AndIOp, LLVM::AndOp>(op))
    return std::lcm(powerOfTwoIn(operand(0)), powerOfTwoIn(operand(1)));
  if (isa<arith::ShLIOp, LLVM::ShlOp>(op))
    return operand(0) << (getConstantIntValue(op->getOperand(1)).value_or(0) &
                          31);
  return isa<arith::MulIOp, LLVM::MulOp>(op) ? operand(0) * operand(1) : 1;
}

uint64_t kopt::knownDivisorOf(Value value) {
  SmallVector<Value> users;
  return divisorOf(value, users);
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

uint64_t kopt::divisorOfLayoutOffset(Value view) {
  int64_t offset =
      cast<MemRefType>(view.getType()).getStridesAndOffset().second;
  if (ShapedType::isStatic(offset))
    return offset;
  Operation *op = view.getDefiningOp();
  if (!isa_and_nonnull<memref::SubViewOp, memref::CastOp, memref::ExpandShapeOp,
                       memref::CollapseShapeOp>(op) ||
      !isa<MemRefType>(op->getOperand(0).getType()))
    return 1;
  uint64_t divisor = divisorOfLayoutOffset(op->getOperand(0));
  if (auto subview = dyn_cast<memref::SubViewOp>(op))
    for (auto [start, stride] :
         llvm::zip(subview.getMixedOffsets(),
                   subview.getSourceType().getStridesAndOffset().first)) {
      uint64_t count = isa<Value>(start) ? knownDivisorOf(cast<Value>(start))
                                         : *getConstantIntValue(start);
      divisor = std::gcd(divisor,
                         count * (ShapedType::isDynamic(stride) ? 1 : stride));
    }
  return divisor;
}
