//===- TmemOps.cpp - Verifiers of the ops on tensor memory ----------------===//

#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/TmemTiles.h"
#include "Hardware/TensorMemory.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace kopt;
using namespace mlir;

bool kopt::isTensorMemRef(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  Attribute space = memref ? memref.getMemorySpace() : nullptr;
  if (auto number = dyn_cast_or_null<IntegerAttr>(space))
    return number.getValue() == kTensorSpace;
  auto named = dyn_cast_or_null<NVVM::NVVMMemorySpaceAttr>(space);
  return named && named.getValue() == NVVM::NVVMMemorySpace::Tensor;
}

bool kopt::isTmemTile(Type type) {
  if (!isTensorMemRef(type))
    return false;
  auto tile = cast<MemRefType>(type);
  return tile.getRank() == 2 && tile.getLayout().isIdentity() &&
         tile.getDimSize(0) == kTmemLanes && tile.getDimSize(1) > 0 &&
         tile.getDimSize(1) <= INT32_MAX &&
         tile.getElementType().isIntOrFloat() &&
         llvm::is_contained({8u, 16u, 32u}, tile.getElementTypeBitWidth()) &&
         tile.getDimSize(1) % elementsPerCell(tile) == 0;
}

int64_t kopt::elementsPerCell(ShapedType type) {
  return kTmemCellBits / type.getElementTypeBitWidth();
}

int64_t kopt::columnsOf(ShapedType type) {
  return type.getShape().back() / elementsPerCell(type);
}

MmaOperand::MmaOperand(MemRefType type, bool isTransposed)
    : isTransposed(isTransposed) {
  ArrayRef<int64_t> shape = type.getShape();
  int64_t chunks = shape.size() > 2 ? shape.front() : 1;
  elementBytes = int64_t(cantFail(extentOf(type.getElementType())).sizeInBytes);
  rowBytes = shape.back() * elementBytes;
  chunkBytes =
      chunks > 1 ? type.getStridesAndOffset().first.front() * elementBytes : 0;
  across = shape[shape.size() - 2];
  depth = chunks * shape.back();
  if (isTransposed)
    std::swap(across, depth);
}

int64_t MmaOperand::offsetOfStep(int64_t step) const {
  int64_t bytes = step * kMmaStepBytes;
  return isTransposed ? bytes / elementBytes * rowBytes
                      : bytes / rowBytes * chunkBytes + bytes % rowBytes;
}

LogicalResult TmemAllocOp::verify() {
  int64_t alignment = getAlignment().value_or(kTmemAlignment);
  if (!llvm::isPowerOf2_64(alignment) || uint64_t(alignment) > kTmemColumns)
    return emitOpError() << "alignment must be a power of two of at most "
                         << kTmemColumns << ", got " << alignment;
  if (getOffset().value_or(0) < 0)
    return emitOpError() << "offset must not be negative, got " << *getOffset();
  return success();
}

template <typename Op>
static LogicalResult verifyTransfer(Op op) {
  constexpr int64_t kMostCells = 128;
  VectorType vector = op.getValue().getType();
  MemRefType tile = op.getView().getType();
  if (vector.getElementType() != tile.getElementType())
    return op.emitOpError() << "needs a vector of " << tile.getElementType()
                            << ", got " << vector;
  if (vector.getNumElements() % elementsPerCell(tile) ||
      !llvm::isPowerOf2_64(columnsOf(vector)) || columnsOf(vector) > kMostCells)
    return op.emitOpError() << "moves a power of two of 32-bit cells, up to "
                            << kMostCells << ", got " << vector;
  return success();
}

LogicalResult TmemLoadOp::verify() { return verifyTransfer(*this); }
LogicalResult TmemStoreOp::verify() { return verifyTransfer(*this); }

static bool isFp8(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type);
}

static LogicalResult verifyElements(TmemMmaOp op) {
  Type a = op.getA().getType().getElementType(),
       b = op.getB().getType().getElementType(),
       accumulated = op.getSums().getType().getElementType();
  if (!(a == b && (a.isF16() || a.isBF16() || a.isF32())) &&
      !(isFp8(a) && isFp8(b)))
    return op.emitOpError() << "multiplies two tiles of f16, of bf16, of f32 "
                               "as tf32, or of f8E4M3FN or f8E5M2, got "
                            << a << " and " << b;
  if (!accumulated.isF32())
    return op.emitOpError()
           << "needs an accumulator of f32, got " << accumulated;
  // A transposed tf32 tile would need a swizzle of 32-byte units.
  if (a.isF32() && (op.getTransposeA() || op.getTransposeB()))
    return op.emitOpError() << "cannot transpose a tile of tf32";
  return success();
}

static LogicalResult verifyTile(TmemMmaOp op, StringRef name, MemRefType type,
                                bool isTransposed) {
  constexpr int64_t kRowsPerGroup = 8;
  if (isTmemTile(type))
    return isTransposed
               ? op.emitOpError() << "cannot transpose a tile in tensor memory"
               : success();
  if (type.getRank() < 2 || type.getRank() > 3 || !type.hasStaticShape() ||
      !type.isStrided() || llvm::is_contained(type.getShape(), 0) ||
      *llvm::max_element(type.getShape()) > INT16_MAX)
    return op.emitOpError()
           << "needs '" << name
           << "' to be a static tile of 2 or 3 dimensions, got " << type;
  SmallVector<int64_t> strides = type.getStridesAndOffset().first;
  int64_t length = type.getShape().back();
  if (strides.back() != 1 || strides[type.getRank() - 2] != length ||
      (type.getRank() > 2 &&
       (strides.front() <= 0 || strides.front() > INT32_MAX ||
        strides.front() % (kRowsPerGroup * length))))
    return op.emitOpError()
           << "needs the rows of '" << name
           << "' to be contiguous, in groups of 8, got " << type;
  if (int64_t bytes = MmaOperand(type, isTransposed).rowBytes;
      !llvm::is_contained({32, 64, 128}, bytes))
    return op.emitOpError()
           << "needs rows of 32, 64 or 128 bytes in '" << name << "', got "
           << bytes << "; continue longer rows along a leading dimension";
  return success();
}

bool TmemMmaOp::isOfPair() {
  return 2 * MmaOperand(getB().getType(), getTransposeB()).across ==
         columnsOf(getSums().getType());
}

LogicalResult TmemMmaOp::verify() {
  constexpr int64_t kWidest = 256;
  if (failed(verifyElements(*this)) ||
      failed(verifyTile(*this, "a", getA().getType(), getTransposeA())) ||
      failed(verifyTile(*this, "b", getB().getType(), getTransposeB())))
    return failure();
  MmaOperand a(getA().getType(), getTransposeA()),
      b(getB().getType(), getTransposeB());
  int64_t width = columnsOf(getSums().getType()), unit = isOfPair() ? 32 : 16;
  if (a.across != kTmemLanes)
    return emitOpError() << "needs an M of " << kTmemLanes << ", got "
                         << a.across;
  if (a.depth != b.depth || a.depth * a.elementBytes % kMmaStepBytes)
    return emitOpError() << "needs both tiles to have one K, a multiple of "
                         << kMmaStepBytes / a.elementBytes << ", got "
                         << a.depth << " and " << b.depth;
  if (b.across != width && !isOfPair())
    return emitOpError() << "needs 'b' to have the accumulator's N of " << width
                         << ", or half of it for a pair, got " << b.across;
  if (width % unit || width > kWidest)
    return emitOpError() << "needs an N that is a multiple of " << unit
                         << " up to " << kWidest << ", got " << width;
  return success();
}
