//===- PinRegisters.cpp - Add the bounds that make ptxas keep setmaxnreg --===//

#include "Dialect/Analysis/Findings.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Dialect/Transforms/Roles/LowerRoles.h"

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
  if (bounds.block && !bounds.blockAssumed)
    addIfAbsent(kRequiredBlockAttr,
                extentAttr(builder.getContext(), *bounds.block));
  for (auto [name, bound] : {std::pair(kMaxRegistersAttr, bounds.maxRegisters),
                             {kMinBlocksAttr, bounds.minBlocks}})
    if (bound)
      addIfAbsent(name, builder.getI32IntegerAttr(int32_t(*bound)));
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
        pin(kernel, kernel.bounds(ptxasArguments).pinned());
    });
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
