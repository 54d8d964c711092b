//===- LiveCode.cpp - The ops of a kernel that some thread can reach ------===//

#include "Dialect/Analysis/LiveCode.h"

#include "Dialect/Analysis/BuildModel.h"
#include "Model/ThreadFlow.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"

using namespace kopt;
using namespace mlir;

bool LiveCode::mayRun(Operation *op) {
  if (reached)
    return reached->contains(op->getBlock());
  std::vector<Block *> blocks;
  SymbolTableCollection symbols;
  std::unique_ptr<KernelModel> model =
      buildModel(kernel, symbols, [&](Operation *next, ModelBuilder &b) {
        if (next->getPrevNode())
          return;
        b.addEvent({event::BufferEffect{unsigned(blocks.size())}});
        blocks.push_back(next->getBlock());
      });
  ThreadFlow flow(*model, kernel.exactBlock());
  reached.emplace();
  for (unsigned block : llvm::seq(flow.blocks().size()))
    if (EventSite site = flow.eventOf(block);
        site && site->is<event::BufferEffect>() && flow.reaching(block).any())
      reached->insert(blocks[site->as<event::BufferEffect>()->index]);
  return mayRun(op);
}

/// Constants and the thread id are evaluated, so they prove or refute a guard.
static bool isKnownAtLaunchOnly(Value value) {
  llvm::SetVector<Operation *> slice;
  BackwardSliceOptions options;
  options.inclusive = options.omitBlockArguments = true;
  std::ignore = getBackwardSlice(value, &slice, options);
  return !matchPattern(value, m_Constant()) &&
         llvm::none_of(
             slice,
             llvm::IsaPred<gpu::ThreadIdOp, gpu::LaneIdOp, NVVM::ThreadIdXOp>);
}

bool kopt::isBehindBoundsCheck(Operation *op, ValueRange indices) {
  DominanceInfo dominance;
  for (Value index : indices) {
    for (OpOperand &use : index.getUses()) {
      Operation *test = use.getOwner();
      if (isa<arith::CmpIOp, LLVM::ICmpOp>(test) &&
          test->getBlock() != op->getBlock() &&
          dominance.properlyDominates(test, op) &&
          isKnownAtLaunchOnly(test->getOperand(1 - use.getOperandNumber())))
        return true;
    }
  }
  return false;
}
