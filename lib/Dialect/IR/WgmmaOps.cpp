//===- WgmmaOps.cpp - Verifiers of the ops on Hopper's tensor cores -------===//

#include "Dialect/IR/TmemTiles.h"
#include "Dialect/IR/ViewIndices.h"
#include "kopt/Dialect/IR/Kopt.h"

using namespace kopt;
using namespace mlir;

static int64_t bitsOf(VectorType type) {
  return type.getElementType().isIntOrFloat()
             ? type.getShape().back() * type.getElementTypeBitWidth()
             : 0;
}

LogicalResult WgmmaOp::verify() {
  constexpr int64_t kMostValues = 128, kDeepest = 1024;
  Type element = getElement();
  bool isInteger = element.isInteger(8);
  if (!isInteger && !isa<Float16Type, BFloat16Type, FloatTF32Type,
                         Float8E4M3FNType, Float8E5M2Type>(element))
    return emitOpError() << "multiplies f16, bf16, tf32, f8E4M3FN, f8E5M2, si8 "
                            "or ui8, got "
                         << element;
  if (getType().getElementType().isInteger() != isInteger)
    return emitOpError() << "accumulates " << element << " in "
                         << (isInteger ? "i32" : "f32") << ", got "
                         << getType();
  int64_t values = getType().getShape().back();
  if (values % 4 || values > kMostValues)
    return emitOpError() << "needs an accumulator of N / 2 values, for N a "
                            "multiple of 8 up to 256, got "
                         << values;
  if (isInteger && values > 16 && values % 8)
    return emitOpError() << "needs an N of 8, 24 or a multiple of 16 for "
                            "integers, got "
                         << 2 * values;
  if (getDepth() < 1 || getDepth() > kDeepest || getDepth() % getStepDepth())
    return emitOpError() << "needs a depth that is a multiple of "
                         << getStepDepth() << " up to " << kDeepest << ", got "
                         << getDepth();
  auto registers = dyn_cast<VectorType>(getA().getType());
  if (registers && (bitsOf(registers) != getDepth() / getStepDepth() * 128 ||
                    getTransposeA()))
    return emitOpError() << "takes 'a' from registers as " << getDepth() / 2
                         << " values that are not transposed, got "
                         << registers;
  if ((registers || getTransposeA()) &&
      getType().getNumElements() != getType().getShape().back())
    return emitOpError() << "covers more than 64 rows only with a K-major 'a' "
                            "in shared memory";
  if ((getTransposeA() || getTransposeB()) &&
      element.getIntOrFloatBitWidth() != 16)
    return emitOpError() << "can transpose only f16 and bf16, got " << element;
  return success();
}

static LogicalResult verifyRounding(Operation *op, Type accumulated,
                                    Type element) {
  if (element != accumulated &&
      (!accumulated.isF32() ||
       !isa<Float16Type, BFloat16Type, Float8E4M3FNType, Float8E5M2Type>(
           element)))
    return op->emitOpError()
           << "stores an f32 accumulator as f32, f16, bf16, f8E4M3FN or "
              "f8E5M2, and any other in its own type, got "
           << accumulated << " as " << element;
  return success();
}

static LogicalResult verifyAccumulatorShape(Operation *op, VectorType type) {
  if (type.getShape().back() % 4)
    return op->emitOpError() << "needs the shape of an accumulator, whose last "
                                "size is a multiple of 4, got "
                             << type;
  return success();
}

LogicalResult WgmmaStoreOp::verify() {
  MemRefType type = getView().getType();
  VectorType accumulatorType = getAccumulator().getType();
  if (failed(verifyIndices(*this, type, getIndices())) ||
      failed(verifyRounding(*this, accumulatorType.getElementType(),
                            type.getElementType())))
    return failure();
  int64_t columns = 2 * accumulatorType.getShape().back();
  if (type.getRank() < 2 || !type.isLastDimUnitStride() ||
      getBlockColumns() < 8 || getBlockColumns() % 8 ||
      columns % getBlockColumns())
    return emitOpError() << "needs contiguous rows whose "
                         << (getTranspose() ? "number" : "length")
                         << " is a multiple of 8 and divides " << columns
                         << ", got " << type;
  return success();
}

LogicalResult WgmmaStoreGlobalOp::verify() {
  MemRefType type = getArray().getType();
  VectorType accumulatorType = getAccumulator().getType();
  if (isSharedMemRef(type) || isTensorMemRef(type) || type.getRank() < 2)
    return emitOpError()
           << "needs an array of at least 2 dimensions in global memory, got "
           << type << "; for a tile, use kopt.wgmma.store";
  if (int64_t(getCoordinates().size()) != type.getRank())
    return emitOpError() << "needs " << type.getRank()
                         << " coordinates for its array, got "
                         << getCoordinates().size();
  return failure(failed(verifyAccumulatorShape(*this, accumulatorType)) ||
                 failed(verifyRounding(*this, accumulatorType.getElementType(),
                                       type.getElementType())));
}

static LogicalResult verifyWholeRegisters(Operation *op) {
  for (Type type : op->getOperandTypes())
    if (int64_t bits = bitsOf(cast<VectorType>(type)); !bits || bits % 32)
      return op->emitOpError() << "passes whole 32-bit registers, got " << type;
  return success();
}

LogicalResult WgmmaCoordinatesOp::verify() {
  return verifyAccumulatorShape(*this, getRows().getType());
}

LogicalResult WgmmaFenceOp::verify() { return verifyWholeRegisters(*this); }

LogicalResult WgmmaWaitOp::verify() {
  if (getPending() < 0)
    return emitOpError() << "needs a count of groups that is not negative, got "
                         << getPending();
  return verifyWholeRegisters(*this);
}
