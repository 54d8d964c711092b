//===- ExpandWgmmaStore.cpp - An accumulator block, as stmatrix ops -------===//
//
// Warp w holds rows 16w to 16w+15. Of each 16 columns a thread holds eight
// values, which pair up into the four 8x8 matrices that one stmatrix stores.
// Lane l gives the address of row l % 16, at column 8 * (l / 16).
//
//===----------------------------------------------------------------------===//

#include "Dialect/IR/AddressSpace.h"
#include "Dialect/IR/ThreadId.h"
#include "Dialect/Transforms/DependentDialects.h"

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

static void expand(WgmmaStoreOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(b, value);
  };
  auto plus = [&](Value left, Value right) -> Value {
    return arith::AddIOp::create(b, left, right);
  };
  Value thread = buildLinearThreadId(b);
  auto bits = [&](int64_t mask, int64_t shift) -> Value {
    return arith::ShRUIOp::create(
        b, arith::AndIOp::create(b, thread, constant(mask)), constant(shift));
  };
  MemRefType type = op.getView().getType();
  int64_t width = type.getShape().back();
  SmallVector<Value> indices(op.getIndices());
  Value &row = indices[indices.size() - 2];
  row = plus(plus(row, bits(0x60, 1)), bits(0xf, 0));
  Value firstColumn = plus(indices.back(), bits(0x10, 1));

  Value sums = chooseRows(b, op),
        first = arith::MulIOp::create(b, op.getColumn(), constant(width / 2));
  for (int64_t column = 0; column < width; column += 16) {
    SmallVector<Value> words;
    for (int64_t value = column / 2; value < column / 2 + 8; value += 2) {
      auto take = [&](int64_t offset) -> Value {
        return vector::ExtractOp::create(
            b, sums, OpFoldResult(plus(first, constant(offset))));
      };
      Value pair = vector::FromElementsOp::create(
          b, VectorType::get(2, b.getF32Type()),
          ValueRange{take(value), take(value + 1)});
      Value rounded = arith::TruncFOp::create(
          b, VectorType::get(2, type.getElementType()), pair);
      words.push_back(LLVM::BitcastOp::create(b, b.getI32Type(), rounded));
    }
    indices.back() = plus(firstColumn, constant(column));
    NVVM::StMatrixOp::create(
        b,
        SmemAddressOp::create(
            b, LLVM::LLVMPointerType::get(b.getContext(), kSharedSpace),
            op.getView(), indices, DenseI32ArrayAttr()),
        words, NVVM::MMALayout::row,
        NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
        NVVM::LdStMatrixEltType::B16);
  }
}

namespace {

struct ExpandWgmmaStorePass
    : kopt::impl::ExpandWgmmaStoreBase<ExpandWgmmaStorePass> {
  void runOnOperation() override {
    getOperation().walk([](WgmmaStoreOp store) {
      expand(store);
      store.erase();
    });
  }
};

} // namespace
