//===- CheckTmemUses.cpp - Is each use of tensor memory right? ------------===//

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/ConstantOffsets.h"
#include "Dialect/Analysis/TmemColumns.h"
#include "Dialect/IR/TmemTiles.h"
#include "Dialect/Transforms/Memory/BufferPass.h"
#include "Hardware/TensorMemory.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_CHECKTMEMUSES
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

namespace {

class TmemChecker {
public:
  TmemChecker(const Kernel &kernel, const BufferOrigins &origins,
              Reporter &reporter)
      : kernel(kernel), origins(origins), faults(kernel, origins, reporter) {}

  void run() {
    if (origins.buffers.empty())
      return;
    faults.refuseCarriedBuffers(kernel);
    kernel.body().walk([&](Operation *op) {
      llvm::TypeSwitch<Operation *>(op)
          .Case<TmemLoadOp, TmemStoreOp>([&](auto transfer) {
            checkIndex(transfer, columnsOf(transfer.getValue().getType()));
          })
          .Case([&](TmemViewOp view) {
            checkIndex(view, columnsOf(view.getType()));
          })
          .Case([&](TmemAddressOp address) {
            checkIndex(address, 1);
            checkRow(address);
          })
          .Case([&](TmemMmaOp mma) {
            checkStart(mma, mma.getSums(), "the accumulator");
            checkStart(mma, mma.getA(), "operand A");
          })
          .Case([](arith::SelectOp) {})
          .Default([&](Operation *) { refuseBuffers(op); });
    });
  }

private:
  /// Upstream would lower the op to an ordinary load or store, which cannot
  /// access tensor memory.
  void refuseBuffers(Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (isTensorMemRef(use.get().getType()) && followControlFlow(use).empty())
        return faults.report(
            Rule::UnsupportedUse, op,
            formatv("'{0}' cannot take a buffer in tensor memory",
                    op->getName()),
            "use kopt.tmem.load, kopt.tmem.store, kopt.tmem.view or "
            "kopt.tmem.address");
  }

  void checkStart(TmemMmaOp mma, Value tile, StringRef noun) {
    if (!isTensorMemRef(tile.getType()))
      return;
    for (const TmemColumns &columns : findTmemColumns(tile))
      if (!columns.startsAtMultipleOf(kMmaColumnAlignment))
        return faults.reportIfLive(
            Rule::MisalignedAddress, mma,
            formatv(
                "{0} of an MMA must start at a multiple of {1} columns, {2}",
                noun, kMmaColumnAlignment,
                columns.step
                    ? "and kopt cannot prove that from this view's index"
                    : "got column " + llvm::itostr(columns.first)),
            columns.step ? "multiply the index by a constant"
                         : "move the view");
  }

  void checkRow(TmemAddressOp op) {
    int64_t row = getConstantIntValue(op.getRow()).value_or(0);
    if (uint64_t(row) >= kTmemLanes)
      faults.reportIfLive(Rule::OutOfBounds, op,
                          formatv("row {0} is out of bounds for {1}", row,
                                  op.getView().getType()),
                          "");
  }

  /// An index that is not constant counts as 0, which is the best case.
  template <typename Op>
  void checkIndex(Op op, int64_t columns) {
    MemRefType type = op.getView().getType();
    int64_t unit = elementsPerCell(type),
            first = getConstantIntValue(op.getIndex()).value_or(0);
    if (knownDivisorOf(op.getIndex()) % unit)
      faults.reportIfLive(
          Rule::MisalignedAddress, op,
          formatv("a cell of tensor memory holds {0} elements of {1}, and kopt "
                  "cannot prove that the index is a multiple of {0}",
                  unit, type.getElementType()),
          formatv("compute the index as a product with {0}", unit));
    else if (first < 0 || first / unit > columnsOf(type) - columns)
      faults.reportIfLive(
          Rule::OutOfBounds, op,
          formatv("{0} elements from index {1} on are out of bounds for {2}",
                  columns * unit, first, type),
          "");
  }

  const Kernel &kernel;
  const BufferOrigins &origins;
  UseReporter faults;
};

struct CheckTmemUsesPass : kopt::impl::CheckTmemUsesBase<CheckTmemUsesPass> {
  void runOnOperation() override {
    if (failed(check<TmemChecker>(getOperation(), getAnalysisManager(),
                                  Memory::Tensor)))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
