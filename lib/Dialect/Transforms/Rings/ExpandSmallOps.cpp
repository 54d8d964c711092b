//===- ExpandSmallOps.cpp - Ops that expand to a few upstream ops ---------===//

#include "Dialect/IR/AccumulatorLayout.h"
#include "Dialect/IR/ThreadId.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Rings/LowerRings.h"

using namespace kopt;
using namespace mlir;

template <typename X, typename Y, typename Z>
static Value readRegister(ImplicitLocOpBuilder &b, int64_t dimension) {
  Type number = b.getI32Type();
  return dimension == 0   ? Value(X::create(b, number))
         : dimension == 1 ? Value(Y::create(b, number))
                          : Value(Z::create(b, number));
}

static Value expand(ImplicitLocOpBuilder &b, IndexOp op) {
  using namespace NVVM;
  using Read = Value (*)(ImplicitLocOpBuilder &, int64_t);
  return llvm::StringSwitch<Read>(op.getKind())
      .Case("thread", readRegister<ThreadIdXOp, ThreadIdYOp, ThreadIdZOp>)
      .Case("block", readRegister<BlockIdXOp, BlockIdYOp, BlockIdZOp>)
      .Case("blocks", readRegister<GridDimXOp, GridDimYOp, GridDimZOp>)
      .Case("cluster", readRegister<ClusterIdXOp, ClusterIdYOp, ClusterIdZOp>)
      .Case("clusters",
            readRegister<ClusterDimXOp, ClusterDimYOp, ClusterDimZOp>)
      .Default(readRegister<ClusterId, ClusterId, ClusterId>)(
          b, op.getDimension());
}

/// Follows the accumulator layout in the description of kopt.wgmma.
static SmallVector<Value> expand(ImplicitLocOpBuilder &b,
                                 WgmmaCoordinatesOp op) {
  VectorType type = op.getRows().getType();
  SmallVector<int32_t> rows, columns;
  for (int64_t value = 0; value < type.getNumElements(); ++value) {
    auto [row, column] = accumulatorOffsetOf(value, type.getShape().back());
    rows.push_back(int32_t(row));
    columns.push_back(int32_t(column));
  }
  Value thread =
      arith::IndexCastUIOp::create(b, b.getI32Type(), buildLinearThreadId(b));
  // Bits `from` and up of the thread's index, `count` of them, moved to bit
  // `to`.
  auto bits = [&](int64_t from, int64_t count, int64_t to) -> Value {
    auto number = [&](int64_t value) -> Value {
      return arith::ConstantIntOp::create(b, value, 32);
    };
    Value field = arith::ShRUIOp::create(b, thread, number(from));
    field = arith::AndIOp::create(b, field, number((1 << count) - 1));
    return arith::ShLIOp::create(b, field, number(to));
  };
  auto plus = [&](Value first, ArrayRef<int32_t> offsets) -> Value {
    Value all = vector::BroadcastOp::create(b, type, first);
    return arith::AddIOp::create(
        b, all,
        arith::ConstantOp::create(b, DenseIntElementsAttr::get(type, offsets)));
  };
  Value ofWarp = bits(5, 2, 4), ofLane = bits(2, 3, 0);
  return {plus(arith::OrIOp::create(b, ofWarp, ofLane), rows),
          plus(bits(0, 2, 1), columns)};
}

void kopt::expandSmallOps(ModuleOp module) {
  module.walk([](WgmmaStoreGlobalOp op) { expandGlobalStore(op); });
  module.walk([](Operation *op) {
    if (!isa<IndexOp, WgmmaCoordinatesOp, WgmmaCommitOp, GridReleaseOp,
             GridWaitOp>(op))
      return;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (auto index = dyn_cast<IndexOp>(op))
      index.replaceAllUsesWith(expand(b, index));
    else if (auto coordinates = dyn_cast<WgmmaCoordinatesOp>(op))
      op->replaceAllUsesWith(expand(b, coordinates));
    else if (isa<GridReleaseOp, GridWaitOp>(op))
      NVVM::GriddepcontrolOp::create(
          b, isa<GridWaitOp>(op) ? NVVM::GridDepActionKind::wait
                                 : NVVM::GridDepActionKind::launch_dependents);
    else
      NVVM::WgmmaGroupSyncAlignedOp::create(b);
    op->erase();
  });
}
