//===- LaterOps.cpp - The ops that a thread can run after others ----------===//

#include "Dialect/Analysis/LaterOps.h"

#include "Dialect/Analysis/Kernel.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "llvm/ADT/SetVector.h"

using namespace kopt;
using namespace mlir;

namespace {

class Walker {
public:
  /// Adds what runs once the op has ended.
  void leave(Operation *op) {
    if (Operation *next = op->getNextNode()) {
      reached.insert(next);
      return;
    }
    for (Block *successor : op->getSuccessors())
      reached.insert(&successor->front());
    Operation *parent = op->getParentOp();
    if (!op->getNumSuccessors() && !isa<FunctionOpInterface>(parent) &&
        !isKernel(parent))
      branch(parent, op->getParentRegion());
  }

  /// Adds what an op runs first, or after its region `from`.
  void branch(Operation *op, Region *from) {
    bool canEnd = true;
    SmallVector<Region *> regions;
    if (auto known = dyn_cast<RegionBranchOpInterface>(op)) {
      SmallVector<RegionSuccessor> successors;
      from ? known.getSuccessorRegions(*from, successors)
           : known.getSuccessorRegions(RegionBranchPoint::parent(), successors);
      canEnd =
          llvm::any_of(successors, std::mem_fn(&RegionSuccessor::isParent));
      for (const RegionSuccessor &successor : successors)
        if (!successor.isParent())
          regions.push_back(successor.getSuccessor());
    } else if (!from || !isa<WarpSpecializeOp>(op)) {
      llvm::append_range(regions, llvm::make_pointer_range(op->getRegions()));
    }
    for (Region *region : regions)
      if (!region->empty() && !region->front().empty())
        reached.insert(&region->front().front());
    if (canEnd)
      leave(op);
  }

  llvm::SetVector<Operation *> reached;
};

} // namespace

void kopt::forEachOpAfter(ArrayRef<Operation *> starts,
                          function_ref<bool(Operation *)> goesOn) {
  Walker walker;
  for (Operation *start : starts)
    walker.leave(start);
  for (size_t i = 0; i < walker.reached.size(); ++i)
    if (Operation *op = walker.reached[i]; goesOn(op))
      walker.branch(op, nullptr);
}
