//===- ExpandGlobalStore.cpp - An accumulator, as stores to an array ------===//
//
// A thread's values lie at constant distances from its first. So each bounds
// test compares a constant with the room that is left after the first value.
//
//===----------------------------------------------------------------------===//

#include "Dialect/IR/AccumulatorLayout.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Rings/LowerRings.h"

using namespace kopt;
using namespace mlir;

namespace {

class GlobalStore {
public:
  explicit GlobalStore(WgmmaStoreGlobalOp op)
      : op(op), b(op.getLoc(), op), array(op.getArray()),
        accumulatorType(op.getAccumulator().getType()) {
    auto ofThread =
        WgmmaCoordinatesOp::create(b, VectorType::get(4, b.getI32Type()),
                                   VectorType::get(4, b.getI32Type()));
    bool transposes = op.getTranspose();
    down = sideAlong(2, transposes ? ofThread.getColumns() : ofThread.getRows(),
                     op.getRows());
    across =
        sideAlong(1, transposes ? ofThread.getRows() : ofThread.getColumns(),
                  op.getColumns());
    for (Value coordinate : op.getCoordinates().drop_back(2))
      outer.push_back(
          arith::IndexCastOp::create(b, b.getIndexType(), coordinate));
  }

  void write() {
    if (op.getTranspose() || !array.getType().isLastDimUnitStride())
      return storeRows(/*inPairs=*/false);
    auto branch =
        scf::IfOp::create(b, canStorePairs(), /*withElseRegion=*/true);
    b.setInsertionPointToStart(branch.thenBlock());
    storeRows(/*inPairs=*/true);
    b.setInsertionPointToStart(branch.elseBlock());
    storeRows(/*inPairs=*/false);
  }

private:
  /// One of the array's last two dimensions.
  struct Side {
    /// The index of the thread's first value.
    Value first;
    /// An i32: how many indices from that one on may be stored.
    Value room;
  };

  Value index(int64_t value) {
    return arith::ConstantIndexOp::create(b, value);
  }
  Value toIndex(Value number) {
    return arith::IndexCastOp::create(b, b.getIndexType(), number);
  }

  Side sideAlong(int64_t fromEnd, Value offsets, Value limit) {
    int64_t dimension = array.getType().getRank() - fromEnd;
    Value corner = toIndex(op.getCoordinates()[dimension]),
          own = toIndex(vector::ExtractOp::create(b, offsets, 0));
    Value room = arith::SubIOp::create(
        b, memref::DimOp::create(b, array, dimension), corner);
    room = arith::MinSIOp::create(b, room,
                                  limit ? toIndex(limit) : index(INT32_MAX));
    room = arith::SubIOp::create(b, arith::MaxSIOp::create(b, room, index(0)),
                                 own);
    return {arith::AddIOp::create(b, corner, own),
            arith::IndexCastOp::create(b, b.getI32Type(), room)};
  }

  Value fits(const Side &side, int64_t offset) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::sgt, side.room,
                                 arith::ConstantIntOp::create(b, offset, 32));
  }

  void when(Value condition, function_ref<void()> body) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(
        scf::IfOp::create(b, condition, /*withElseRegion=*/false).thenBlock());
    body();
  }

  /// Whether all the thread's columns fit, and each of its pairs is aligned.
  Value canStorePairs() {
    auto layout = memref::ExtractStridedMetadataOp::create(b, array);
    Value elements = arith::OrIOp::create(b, layout.getOffset(), across.first);
    for (Value stride : layout.getStrides().drop_back())
      elements = arith::OrIOp::create(b, elements, stride);
    Value bytes = arith::OrIOp::create(
        b, memref::ExtractAlignedPointerAsIndexOp::create(b, array),
        arith::MulIOp::create(b, elements, index(elementBytes())));
    Value excess =
        arith::AndIOp::create(b, bytes, index(2 * elementBytes() - 1));
    Value isAligned =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, excess, index(0));
    return arith::AndIOp::create(
        b, isAligned,
        fits(across, offsetOf(accumulatorType.getShape().back() - 1).column));
  }

  int64_t elementBytes() {
    return array.getType().getElementTypeBitWidth() / 8;
  }

  AccumulatorOffset offsetOf(int64_t value) const {
    return accumulatorOffsetOf(value, accumulatorType.getShape().back());
  }

  /// One value, or a pair that starts with it, in the array's element type.
  Value take(int64_t value, bool isPair) {
    int64_t width = accumulatorType.getShape().back();
    auto at = [&](int64_t position) -> Value {
      SmallVector<int64_t> vectorIndices{position / width, position % width};
      return vector::ExtractOp::create(
          b, op.getAccumulator(),
          ArrayRef(vectorIndices).take_back(accumulatorType.getRank()));
    };
    Value taken = at(value);
    Type wanted = array.getType().getElementType();
    if (isPair) {
      taken =
          vector::FromElementsOp::create(b, VectorType::get(2, taken.getType()),
                                         ValueRange{taken, at(value + 1)});
      wanted = VectorType::get(2, wanted);
    }
    return taken.getType() == wanted
               ? taken
               : arith::TruncFOp::create(b, wanted, taken);
  }

  void storeRows(bool inPairs) {
    // For each of the array's rows, its columns and their values.
    std::map<int64_t, SmallVector<std::pair<int64_t, int64_t>>> rows;
    for (int64_t value = 0; value < accumulatorType.getNumElements();
         value += inPairs ? 2 : 1) {
      auto [row, column] = offsetOf(value);
      if (op.getTranspose())
        std::swap(row, column);
      rows[row].emplace_back(column, value);
    }
    for (const auto &[row, values] : rows)
      when(fits(down, row), [&, row = row, &values = values] {
        Value y = arith::AddIOp::create(b, down.first, index(row));
        for (auto [column, value] : values)
          store(y, column, value, inPairs);
      });
  }

  void store(Value y, int64_t column, int64_t value, bool isPair) {
    SmallVector<Value> indices = outer;
    indices.append({y, arith::AddIOp::create(b, across.first, index(column))});
    Value stored = take(value, isPair);
    if (isPair)
      vector::StoreOp::create(b, stored, array, indices)
          .setAlignment(2 * elementBytes());
    else
      when(fits(across, column),
           [&] { memref::StoreOp::create(b, stored, array, indices); });
  }

  WgmmaStoreGlobalOp op;
  ImplicitLocOpBuilder b;
  TypedValue<MemRefType> array;
  VectorType accumulatorType;
  Side down, across;
  SmallVector<Value> outer;
};

} // namespace

void kopt::expandGlobalStore(WgmmaStoreGlobalOp op) {
  GlobalStore(op).write();
  op.erase();
}
