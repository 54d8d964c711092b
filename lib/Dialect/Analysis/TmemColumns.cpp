//===- TmemColumns.cpp - Where a tile of tensor memory can lie ------------===//

#include "Dialect/Analysis/TmemColumns.h"

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/ConstantOffsets.h"
#include "Dialect/IR/TmemTiles.h"
#include "Hardware/TensorMemory.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace kopt;
using namespace mlir;

bool TmemColumns::mayOverlap(const TmemColumns &other) const {
  if (source != other.source)
    return false;
  int64_t period = std::gcd(step, other.step), distance = other.first - first;
  if (!period)
    return distance < count && -distance < other.count;
  distance = llvm::mod(distance, period);
  return distance < count || period - distance < other.count;
}

bool TmemColumns::isSameOrApart(const TmemColumns &other) const {
  int64_t period =
      std::gcd(std::gcd(step, other.step), std::abs(other.first - first));
  return !mayOverlap(other) ||
         (count == other.count && (!period || period >= count));
}

static TmemColumns throughView(TmemViewOp view, TmemColumns columns) {
  int64_t unit = elementsPerCell(view.getView().getType());
  columns.source = view.getView();
  if (std::optional<int64_t> index = getConstantIntValue(view.getIndex()))
    columns.first += *index / unit % (kTmemColumns + 1);
  // A divisor of 0 means that the index is 0, as in a ring of one stage.
  else if (uint64_t divisor = knownDivisorOf(view.getIndex()))
    columns.step = std::gcd<int64_t>(
        columns.step, std::clamp<uint64_t>(divisor / unit, 1, kTmemColumns));
  return columns;
}

SmallVector<TmemColumns, 1> kopt::findTmemColumns(Value tile) {
  SmallVector<TmemColumns, 1> found;
  SmallVector<TmemColumns> reached{
      {tile, 0, 0, columnsOf(cast<MemRefType>(tile.getType()))}};
  auto reach = [&](const TmemColumns &columns) {
    // A view that is out of bounds has an error of its own.
    if (uint64_t(columns.first) < kTmemColumns &&
        !llvm::is_contained(reached, columns))
      reached.push_back(columns);
  };
  for (size_t i = 0; i < reached.size(); ++i) {
    TmemColumns columns = reached[i];
    if (auto view = columns.source.getDefiningOp<TmemViewOp>())
      reach(throughView(view, columns));
    else if (SmallVector<Value> sources = controlFlowSourcesOf(columns.source);
             !sources.empty())
      for (Value source : sources)
        reach({source, columns.first, columns.step, columns.count});
    else
      found.push_back(columns);
  }
  return found;
}
