//===- MmaOrder.cpp - The waits that one MMA needs for another ------------===//

#include "Dialect/Transforms/Rings/MmaOrder.h"

#include "Dialect/Analysis/LaterOps.h"
#include "Dialect/Analysis/TmemColumns.h"
#include "Dialect/IR/TmemTiles.h"

#include "llvm/ADT/SetVector.h"

using namespace kopt;
using namespace mlir;

namespace {

/// The columns that an MMA writes as its accumulator, or reads as its A.
struct MmaAccess {
  TmemColumns columns;
  bool writes;
  /// An instruction's `.kind` follows from the width of its elements.
  unsigned elementBits;

  bool operator==(const MmaAccess &other) const {
    return std::tie(columns, writes, elementBits) ==
           std::tie(other.columns, other.writes, other.elementBits);
  }

  bool conflictsWith(const MmaAccess &other) const {
    if (writes && other.writes && elementBits == other.elementBits)
      return !columns.isSameOrApart(other.columns);
    return (writes || other.writes) && columns.mayOverlap(other.columns);
  }
};

} // namespace

static SmallVector<MmaAccess, 2> accessesOf(Operation *op) {
  SmallVector<MmaAccess, 2> accesses;
  auto mma = dyn_cast<TmemMmaOp>(op);
  if (!mma || mma.getByThread())
    return accesses;
  unsigned bits = mma.getB().getType().getElementTypeBitWidth();
  for (const TmemColumns &columns : findTmemColumns(mma.getSums()))
    accesses.push_back({columns, /*writes=*/true, bits});
  if (isTensorMemRef(mma.getA().getType()))
    for (const TmemColumns &columns : findTmemColumns(mma.getA()))
      accesses.push_back({columns, /*writes=*/false, bits});
  return accesses;
}

void kopt::waitBetweenDependentMmas(const Kernel &kernel) {
  SmallVector<std::pair<MmaAccess, SmallVector<Operation *>>> mmasByAccess;
  DenseMap<Operation *, SmallVector<MmaAccess, 2>> accesses;
  kernel.body().walk([&](TmemMmaOp mma) {
    for (const MmaAccess &access : accesses[mma] = accessesOf(mma)) {
      auto *same = llvm::find_if(
          mmasByAccess, [&](auto &entry) { return entry.first == access; });
      if (same == mmasByAccess.end())
        same = &mmasByAccess.emplace_back(access, SmallVector<Operation *>());
      same->second.push_back(mma);
    }
  });
  llvm::SetVector<Operation *> waiting;
  for (const auto &[earlier, mmas] : mmasByAccess) {
    Operation *source = earlier.columns.source.getDefiningOp();
    bool isStage = isa_and_nonnull<RingAcquireOp, RingWaitOp>(source);
    forEachOpAfter(mmas, [&, &earlier = earlier](Operation *op) {
      if (llvm::any_of(accesses.lookup(op), [&](const MmaAccess &later) {
            return later.conflictsWith(earlier);
          }))
        waiting.insert(op);
      return !isa<TmemWaitOp>(op) && !waiting.contains(op) &&
             !(isStage && op == source);
    });
  }
  for (Operation *mma : waiting) {
    OpBuilder b(mma);
    TmemWaitOp::create(b, mma->getLoc());
  }
}
