//===- PropagateSwizzles.cpp - From tensor maps to buffers to accessors ---===//

#include "Dialect/Analysis/BufferNeeds.h"
#include "Dialect/Transforms/Memory/BufferPass.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_PROPAGATESWIZZLES
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

static void takeFromTensorMap(Operation *op, Swizzle wanted,
                              const BufferOrigins &origins,
                              Reporter &reporter) {
  for (const Origin &origin : origins.of(op->getOperand(0))) {
    SmemAllocOp alloc = origins.allocOf(origin);
    if (Swizzle own = swizzleOf(origin, origins); own && own != wanted)
      refuseUse(
          reporter, op,
          formatv("the tensor map's swizzle is {0}, but that of '{1}' is {2}",
                  wanted.str(), origins.nameOf(origin.buffer), own.str()),
          "give both the same swizzle", origins, &origin);
    else if (!own && wanted && alloc && !alloc.getSwizzleBits() &&
             alloc.getType().getElementType() ==
                 cast<MemRefType>(op->getOperand(0).getType()).getElementType())
      alloc.setSwizzleAttr(Builder(op).getI64IntegerAttr(wanted.mode()));
  }
}

template <typename Accessor>
static void giveToAccessor(Accessor op, const BufferOrigins &origins,
                           Reporter &reporter) {
  if (op.getSwizzleBits())
    return;
  Swizzle swizzle = swizzleAt(op, origins);
  for (const Origin &origin : origins.of(op.getView()))
    if (Swizzle other = swizzleOf(origin, origins); other != swizzle)
      refuseUse(
          reporter, op,
          formatv(
              "this view can have swizzle {0} or {1}, depending on the buffer",
              swizzle.str(), other.str()),
          "give the buffers the same swizzle", origins, &origin);
  if (swizzle)
    op.setSwizzleBits(ArrayRef{swizzle.bits, swizzle.base, swizzle.shift});
}

static void propagate(const Kernel &kernel, const BufferOrigins &origins,
                      Reporter &reporter) {
  kernel.body().walk([&](Operation *op) {
    if (std::optional<Swizzle> wanted = tensorMapSwizzleOf(op))
      takeFromTensorMap(op, *wanted, origins, reporter);
  });
  kernel.body().walk([&](Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<SmemAddressOp, SmemLoadOp, SmemStoreOp, SmemDescriptorOp>(
            [&](auto accessor) {
              giveToAccessor(accessor, origins, reporter);
            });
  });
}

namespace {

struct PropagateSwizzlesPass
    : kopt::impl::PropagateSwizzlesBase<PropagateSwizzlesPass> {
  void runOnOperation() override {
    auto &buffers = getAnalysis<KernelBuffers>();
    markAnalysesPreserved<KernelBuffers>();
    if (failed(forEachBufferOwner(
            getOperation(), getAnalysisManager(),
            [&](const Kernel &kernel, Reporter &reporter) {
              propagate(kernel, buffers.originsOf(kernel), reporter);
            })))
      signalPassFailure();
  }
};

} // namespace
