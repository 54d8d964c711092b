//===- ExpandWgmmaStore.cpp - An accumulator block, as stores -------------===//
//
// Warp w holds rows 16w to 16w+15. Of each 8 columns, lane l holds two
// neighbours from column 2 (l % 4), in row l / 4 and again 8 rows below.
//
// Four such pairs are the four 8x8 matrices that one stmatrix stores. For that,
// lane l gives the address of row l % 16, at column 8 (l / 16). To store them
// transposed, it gives that of row l % 8 + 8 (l / 16), at column 8 (l / 8 % 2).
//
//===----------------------------------------------------------------------===//

#include "Dialect/Analysis/BufferSwizzles.h"
#include "Dialect/IR/AccumulatorLayout.h"
#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/ThreadId.h"
#include "Dialect/Transforms/Memory/BufferPass.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

namespace kopt {
#define GEN_PASS_DEF_EXPANDWGMMASTORE
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

/// The chosen 64-row block. A vector's outer dimension takes no dynamic index.
static Value chooseRows(ImplicitLocOpBuilder &b, WgmmaStoreOp op) {
  VectorType type = op.getAccumulator().getType();
  if (type.getRank() == 1)
    return op.getAccumulator();
  Value rows = vector::ExtractOp::create(b, op.getAccumulator(), 0);
  for (int64_t index = 1; index < type.getDimSize(0); ++index) {
    Value isChosen =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, op.getRow(),
                              arith::ConstantIndexOp::create(b, index));
    rows = arith::SelectOp::create(
        b, isChosen, vector::ExtractOp::create(b, op.getAccumulator(), index),
        rows);
  }
  return rows;
}

/// The most bytes that stay together, and aligned, in every row of the view.
static int64_t widestStore(WgmmaStoreOp op, const BufferOrigins &origins,
                           Swizzle swizzle) {
  constexpr int64_t kMatrixRowBytes = 16;
  MemRefType type = op.getView().getType();
  int64_t unit = type.getElementTypeBitWidth() / 8,
          widest = swizzle
                       ? std::min(kMatrixRowBytes, int64_t(1) << swizzle.base)
                       : kMatrixRowBytes;
  auto [steps, offset] = type.getStridesAndOffset();
  steps.back() = ShapedType::isDynamic(offset) ? 0 : offset;
  for (int64_t step : steps)
    widest = std::gcd(widest, ShapedType::isDynamic(step) ? unit : step * unit);
  for (const Origin &origin : origins.of(op.getView()))
    widest = std::gcd(widest, origin.offset.value_or(0));
  return std::gcd(
      widest, getConstantIntValue(op.getIndices().back()).value_or(0) * unit);
}

namespace {

class Expansion {
public:
  Expansion(WgmmaStoreOp op, Swizzle swizzle)
      : op(op), b(op.getLoc(), op), type(op.getView().getType()),
        width(op.getBlockColumns()),
        swizzleBits(swizzle ? b.getDenseI32ArrayAttr(
                                  {swizzle.bits, swizzle.base, swizzle.shift})
                            : nullptr),
        thread(buildLinearThreadId(b)), chosenRows(chooseRows(b, op)),
        firstValue(
            arith::MulIOp::create(b, op.getColumn(), constant(width / 2))) {}

  void storeMatrices() {
    bool transposes = op.getTranspose();
    Value row =
        plus(threadBits(0x60, 1), threadBits(transposes ? 0x8 : 0xf, 0));
    for (int64_t column = 0; column < width; column += 16) {
      // The last 8 columns may be alone, and then make two matrices.
      int64_t columns = std::min<int64_t>(width - column, 16);
      SmallVector<Value> words;
      for (int64_t value = column / 2; value < (column + columns) / 2;
           value += 2)
        words.push_back(
            LLVM::BitcastOp::create(b, b.getI32Type(), pairAt(value)));
      Value ofLane = plus(threadBits(columns == 16 ? 0x10 : 0, 1),
                          threadBits(transposes ? 0x7 : 0, 0));
      Value address = SmemAddressOp::create(
          b, LLVM::LLVMPointerType::get(b.getContext(), kSharedSpace),
          op.getView(), indicesOf(row, plus(ofLane, constant(column))),
          swizzleBits);
      NVVM::StMatrixOp::create(
          b, address, words,
          transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
          NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
          NVVM::LdStMatrixEltType::B16);
    }
  }

  void storeElements(bool inPairs) {
    Value firstRow = plus(threadBits(0x60, 1), threadBits(0x1c, 2)),
          quad = threadBits(0x3, 0), firstColumn = plus(quad, quad);
    for (int64_t value = 0; value < width / 2; value += 2) {
      AccumulatorOffset offset = accumulatorOffsetOf(value, width / 2);
      Value pair = pairAt(value), row = plus(firstRow, constant(offset.row));
      for (int64_t next = 0; next < (inPairs ? 1 : 2); ++next) {
        Value stored =
            inPairs ? pair : vector::ExtractOp::create(b, pair, next);
        SmemStoreOp::create(
            b, stored, op.getView(),
            indicesOf(row, plus(firstColumn, constant(offset.column + next))),
            swizzleBits);
      }
    }
  }

private:
  Value constant(int64_t value) {
    return arith::ConstantIndexOp::create(b, value);
  }
  Value plus(Value left, Value right) {
    return arith::AddIOp::create(b, left, right);
  }
  Value threadBits(int64_t mask, int64_t shift) {
    Value masked = arith::AndIOp::create(b, thread, constant(mask));
    return arith::ShRUIOp::create(b, masked, constant(shift));
  }

  /// The view's indices for a row and a column of the block.
  SmallVector<Value> indicesOf(Value row, Value column) {
    if (op.getTranspose())
      std::swap(row, column);
    SmallVector<Value> indices(op.getIndices());
    indices.end()[-2] = plus(indices.end()[-2], row);
    indices.back() = plus(indices.back(), column);
    return indices;
  }

  /// Two values of the block, in the view's type.
  Value pairAt(int64_t value) {
    auto take = [&](int64_t offset) -> Value {
      return vector::ExtractOp::create(
          b, chosenRows, OpFoldResult(plus(firstValue, constant(offset))));
    };
    auto given = VectorType::get(2, getElementTypeOrSelf(chosenRows)),
         wanted = VectorType::get(2, type.getElementType());
    Value pair = vector::FromElementsOp::create(
        b, given, ValueRange{take(value), take(value + 1)});
    return given == wanted ? pair : arith::TruncFOp::create(b, wanted, pair);
  }

  WgmmaStoreOp op;
  ImplicitLocOpBuilder b;
  MemRefType type;
  int64_t width;
  DenseI32ArrayAttr swizzleBits;
  Value thread, chosenRows, firstValue;
};

struct ExpandWgmmaStorePass
    : kopt::impl::ExpandWgmmaStoreBase<ExpandWgmmaStorePass> {
  /// False if the kernel has no such op.
  bool expandIn(const Kernel &kernel) {
    SmallVector<WgmmaStoreOp> stores;
    kernel.body().walk([&](WgmmaStoreOp store) { stores.push_back(store); });
    if (stores.empty())
      return false;
    const BufferOrigins &origins =
        getAnalysis<KernelBuffers>().originsOf(kernel);
    BufferSwizzles swizzles(kernel, origins);
    for (WgmmaStoreOp store : stores) {
      MemRefType type = store.getView().getType();
      Swizzle swizzle = swizzles.at(store, store.getView());
      int64_t bits = type.getElementTypeBitWidth(),
              widest = widestStore(store, origins, swizzle);
      Expansion expansion(store, swizzle);
      if (bits == 16 && widest == 16)
        expansion.storeMatrices();
      else
        expansion.storeElements(/*inPairs=*/!store.getTranspose() &&
                                8 * widest >= 2 * bits);
      store.erase();
    }
    return true;
  }

  void runOnOperation() override {
    bool changed = false;
    std::ignore = forEachBufferOwner(
        getOperation(), getAnalysisManager(),
        [&](const Kernel &kernel, Reporter &) { changed |= expandIn(kernel); });
    if (!changed)
      markAllAnalysesPreserved();
  }
};

} // namespace
