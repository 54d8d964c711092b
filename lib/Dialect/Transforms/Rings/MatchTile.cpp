//===- MatchTile.cpp - How a copy's boxes lie in its tile -----------------===//

#include "Dialect/Transforms/Rings/RingPlan.h"

#include "Model/Events.h"
#include "Report/Names.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;

using llvm::formatv;

/// For a box that covers `rows` of a tile's `tileRows`.
static void matchRows(Operation *op, const TileCopy &copy, int64_t rows,
                      int64_t tileRows, Reporter &reporter) {
  int64_t rowBytes = int64_t(boxBytesOf(copy.map)) * copy.sharers / rows,
          first = getConstantIntValue(copy.row).value_or(0);
  if (first < 0 || first + rows > tileRows) {
    std::ignore = reporter.emit(
        Rule::TileMismatch, op->getLoc(),
        formatv("the tile has {0} rows, but the box covers {1} from row {2} on",
                tileRows, rows, first),
        "start at a lower row, or use a smaller box");
    return;
  }
  // The next box starts a whole tile further on.
  int64_t suspect =
      first * rowBytes % kTensorAlignment || copy.boxes <= 1 ? first : tileRows;
  if (suspect * rowBytes % kTensorAlignment)
    std::ignore = reporter.emit(
        Rule::TileMismatch, op->getLoc(),
        formatv("each box must start at a multiple of {0} bytes of its "
                "tile, but row {1} is at byte {2}",
                kTensorAlignment, suspect, suspect * rowBytes),
        "start at another row");
}

void kopt::matchTileToBox(Operation *op, TileCopy &copy, MemRefType tile,
                          Reporter &reporter) {
  auto withoutOnes = [](ArrayRef<int64_t> shape, size_t least) {
    while (shape.size() > least && shape.front() == 1)
      shape.consume_front();
    return shape;
  };
  // A box that is part of a tile has rows, even if only one.
  ArrayRef<int64_t> box = copy.map.getBox();
  copy.rank = withoutOnes(box, copy.sharers > 1 || copy.row ? 2 : 1).size();
  SmallVector<int64_t> wanted(box.take_back(copy.rank));
  int64_t rows = wanted.front() *= copy.sharers;
  ArrayRef<int64_t> shape = withoutOnes(tile.getShape(), copy.rank);
  if (shape.size() == wanted.size() + 1)
    copy.boxes = shape.consume_front();
  bool isTaller = shape.size() == wanted.size() && shape.front() > rows;
  if (copy.row && isTaller)
    wanted.front() = shape.front();
  if (shape != ArrayRef(wanted) ||
      tile.getElementType() != copy.map.getElement())
    std::ignore = reporter.emit(
        Rule::TileMismatch, op->getLoc(),
        formatv("the tile must be {0}x{1} for {2}{3}, got {4}",
                joinNumbers(wanted, "x"), copy.map.getElement(), Type(copy.map),
                copy.sharers > 1
                    ? " in " + llvm::utostr(copy.sharers) + " blocks"
                    : "",
                Type(tile)),
        isTaller && !copy.row
            ? "name the box's first row, as in %tile[%row], or change "
              "the tile or the box"
            : "change the tile, or the box of the map");
  else if ((copy.row ? 1 : copy.boxes) * copy.sharers > 1 &&
           boxBytesOf(copy.map) % kTensorAlignment)
    std::ignore = reporter.emit(
        Rule::TileMismatch, op->getLoc(),
        formatv("a box that is part of a tile must be a multiple of {0} "
                "bytes, got {1}",
                kTensorAlignment, boxBytesOf(copy.map)),
        "use a larger box");
  else if (copy.row)
    matchRows(op, copy, rows, shape.front(), reporter);
}
