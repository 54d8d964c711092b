//===- PinRegisters.cpp - Add the bounds that make ptxas keep setmaxnreg --===//

#include "Dialect/Transforms/Steps.h"

namespace kopt {
#define GEN_PASS_DEF_PINREGISTERS
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

static void pin(const Kernel &kernel, const LaunchBounds &bounds) {
  Builder builder(kernel.op);
  auto addIfAbsent = [&](StringRef name, Attribute value) {
    if (!kernel.op->hasAttr(name))
      kernel.op->setAttr(name, value);
  };
  // A smaller launch would leave an alloc waiting for a dealloc that never
  // runs.
  if (bounds.block && !bounds.blockAssumed)
    addIfAbsent(kRequiredBlockAttr,
                extentAttr(builder.getContext(), *bounds.block));
  // ptxas ignores --maxrregcount beside .reqntid (C7508), but not the
  // directive.
  if (bounds.maxRegisters)
    addIfAbsent(kMaxRegistersAttr,
                builder.getI32IntegerAttr(int32_t(*bounds.maxRegisters)));
  else if (bounds.block)
    addIfAbsent(kMinBlocksAttr, builder.getI32IntegerAttr(
                                    int32_t(bounds.minBlocks.value_or(1))));
}

namespace {

struct PinRegistersPass : kopt::impl::PinRegistersBase<PinRegistersPass> {
  using PinRegistersBase::PinRegistersBase;

  void runOnOperation() override {
    Reporter reporter(getOperation());
    lowerRoles(getOperation(), ptxasArguments, reporter);
    SymbolTableCollection symbols;
    forEachKernel(getOperation(), reporter, [&](const Kernel &kernel) {
      if (kernel.changesRegisters(symbols))
        pin(kernel, kernel.bounds(ptxasArguments));
    });
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
