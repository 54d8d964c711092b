//===- PinAccumulators.cpp - Stop LLVM from copying accumulators ----------===//
//
// Take a loop whose accumulator starts as zeros, with the last wait after the
// loop. LLVM writes the zeros a second time, on the path that skips the loop.
// ptxas sees that write just before the wait, and serialises every wgmma
// (C7515). So a value that control flow merges with an accumulator in flight is
// first pinned: it goes through empty assembly that LLVM cannot copy.
//
//===----------------------------------------------------------------------===//

#include "Conversion/Lowerings.h"
#include "Dialect/Analysis/BufferUses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

using namespace kopt;
using namespace mlir;

/// The values that may hold a wgmma's result before the wait for it.
static llvm::SetVector<Value> findValuesInFlight(Operation *root) {
  llvm::SetVector<Value> values;
  root->walk([&](WgmmaOp op) { values.insert(op); });
  for (size_t i = 0; i < values.size(); ++i) {
    for (OpOperand &use : Value(values[i]).getUses()) {
      auto wait = dyn_cast<WgmmaWaitOp>(use.getOwner());
      if (isa<WgmmaFenceOp>(use.getOwner()) || (wait && wait.getPending()))
        values.insert(use.getOwner()->getResult(use.getOperandNumber()));
      else
        values.insert_range(followControlFlow(use));
    }
  }
  return values;
}

static void pin(OpOperand &use, Operation *before) {
  ImplicitLocOpBuilder b(use.getOwner()->getLoc(), before);
  Value value = use.get();
  // The constant may be defined after the insertion point.
  if (auto constant = value.getDefiningOp<arith::ConstantOp>())
    value = b.clone(*constant)->getResult(0);
  use.set(pinInPlace(b, value).front());
}

/// Follows the value back through wgmmas and loops, to the operand that holds
/// the initial accumulator.
static OpOperand *findStart(Value value) {
  OpOperand *start = nullptr;
  while (true) {
    if (auto wgmma = value.getDefiningOp<WgmmaOp>())
      start = &wgmma.getAccumulatorMutable();
    else if (auto loop = value.getDefiningOp<scf::ForOp>())
      start = loop.getTiedLoopInit(cast<OpResult>(value));
    else
      return start;
    value = start->get();
  }
}

/// Where one side of a branch multiplies into a value and the other passes it
/// on, both must get the same registers.
static void pinAheadOfBranch(OpOperand &passed, scf::IfOp branch) {
  scf::YieldOp other = passed.getOwner() == branch.thenYield()
                           ? branch.elseYield()
                           : branch.thenYield();
  OpOperand *start = findStart(other.getOperand(passed.getOperandNumber()));
  if (!start || start->get() != passed.get() ||
      !branch->isAncestor(start->getOwner()))
    return;
  pin(passed, branch);
  start->set(passed.get());
}

/// LLVM writes a constant where it is used, which is after the fence.
static void pinConstantAboveFence(WgmmaOp op) {
  Operation *fence = op;
  while (fence && !isa<WgmmaFenceOp>(fence))
    fence = fence->getPrevNode();
  if (fence && op.getAccumulator().getDefiningOp<arith::ConstantOp>())
    pin(op.getAccumulatorMutable(), fence);
}

void kopt::pinAccumulators(Operation *root) {
  llvm::SetVector<Value> inFlight = findValuesInFlight(root);
  llvm::MapVector<OpOperand *, Value> entries;
  for (Value value : inFlight)
    for (Value source : controlFlowSourcesOf(value))
      if (!inFlight.contains(source) && !source.getDefiningOp<ub::PoisonOp>())
        for (OpOperand &use : source.getUses())
          if (llvm::is_contained(followControlFlow(use), value))
            entries.insert({&use, source});
  for (OpOperand *use : llvm::make_first_range(entries))
    if (auto branch = dyn_cast<scf::IfOp>(use->getOwner()->getParentOp());
        branch && isa<scf::YieldOp>(use->getOwner()))
      pinAheadOfBranch(*use, branch);
  for (auto [use, source] : entries)
    if (use->get() == source)
      pin(*use, use->getOwner());
  root->walk(pinConstantAboveFence);
}
