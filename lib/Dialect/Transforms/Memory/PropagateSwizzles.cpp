//===- PropagateSwizzles.cpp - From tensor maps to buffers to accessors ---===//

#include "Dialect/Analysis/BufferSwizzles.h"
#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/ConstantOffsets.h"
#include "Dialect/Transforms/Memory/BufferPass.h"

#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_PROPAGATESWIZZLES
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

namespace {

class Propagator {
public:
  Propagator(const Kernel &kernel, const BufferOrigins &origins,
             Reporter &reporter)
      : kernel(kernel), origins(origins), swizzles(kernel, origins),
        faults(kernel, origins, reporter) {}

  void run() {
    // A map with no swizzle conflicts with a swizzled map, whichever comes
    // first.
    for (bool isSwizzled : {true, false})
      kernel.body().walk([&](Operation *op) {
        if (std::optional<Swizzle> wanted = tensorMapSwizzleOf(op);
            wanted && bool(*wanted) == isSwizzled)
          takeFromTensorMap(op, *wanted);
      });
    kernel.body().walk([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        if (!origins.of(use.get()).empty())
          survey(use);
    });
    kernel.body().walk([&](Operation *op) {
      for (OpOperand &use : op->getOpOperands())
        if (isSharedMemRef(use.get().getType()) && !statedSwizzleOf(op) &&
            classifyUse(use).swizzling == BufferUse::Honours)
          applyToAccessor(op, use.get());
    });
  }

private:
  void takeFromTensorMap(Operation *op, Swizzle wanted) {
    for (const Origin &origin : origins.of(op->getOperand(0))) {
      SmemAllocOp alloc = origins.allocOf(origin);
      if (Swizzle own = swizzles.declared(origin); own && own != wanted)
        faults.report(
            Rule::SwizzleConflict, op,
            formatv("the tensor map's swizzle is {0}, but that of '{1}' is {2}",
                    wanted.str(), origins.nameOf(origin.buffer), own.str()),
            "give both the same swizzle", &origin);
      else if (!own && wanted && alloc && !alloc.getSwizzleBits() &&
               alloc.getType().getElementType() == origin.tile.element)
        alloc.setSwizzleAttr(Builder(op).getI64IntegerAttr(wanted.mode()));
    }
  }

  void survey(OpOperand &use) {
    constexpr int64_t kBytesKeptTogether = 16;
    BufferUse how = classifyUse(use);
    if (how.kind == BufferUse::Forward ||
        origins.storesToVariable(use.getOwner()))
      return;
    bool wantsLinear = how.swizzling == BufferUse::Engine ||
                       (how.swizzling == BufferUse::Linear &&
                        how.bytes.value_or(INT64_MAX) > kBytesKeptTogether);
    for (const Origin &origin : origins.of(use.get())) {
      if (origin.accessor)
        (wantsLinear ? linearUser : swizzledUser)[origin.accessor] =
            use.getOwner();
      else if (how.escapes() && swizzles.of(origin).front())
        escape = {use.getOwner(), &origin};
    }
  }

  /// Whether the address is the same with and without the swizzle.
  static bool startsAPeriod(SmemAddressOp op, Swizzle swizzle) {
    MemRefType type = op.getView().getType();
    uint64_t bits =
        cantFail(extentOf(MemRefType::get({8}, type.getElementType())))
            .sizeInBytes;
    return divisorOfOffset(type, op.getIndices()) * bits %
               (8 * swizzle.periodInBytes()) ==
           0;
  }

  void refuseIfUnsure(Operation *op, Value view, Swizzle swizzle) {
    for (const Origin &origin : origins.of(view))
      for (Swizzle other : swizzles.of(origin))
        if (other != swizzle)
          return faults.report(
              Rule::SwizzleConflict, op,
              formatv("this view can have swizzle {0} or {1}, depending on the "
                      "buffer",
                      swizzle.str(), other.str()),
              "give the buffers the same swizzle", &origin);
    auto [escapesAt, escaped] = escape;
    bool isKnownFromType = swizzle && origins.of(view).empty();
    if (escaped && origins.isLost(view) && !isKnownFromType &&
        faults.liveCode.mayRun(op))
      faults.report(
          Rule::SwizzleUnknown, op,
          formatv("this view comes from memory or from a call, so it is not "
                  "known whether it has the swizzle of '{0}'",
                  origins.nameOf(escaped->buffer)),
          "pass the view as a value, or state swizzle_bits on this op", escaped,
          {noteAt(escapesAt->getLoc(),
                  "kopt cannot follow that buffer's address past this op")});
  }

  void applyToAccessor(Operation *op, Value view) {
    Swizzle swizzle = swizzles.of(view);
    refuseIfUnsure(op, view, swizzle);
    // Views in dead code have no origin, and a descriptor needs some swizzle.
    if (isa<SmemDescriptorOp>(op) && !swizzle && !faults.liveCode.mayRun(op))
      swizzle = cantFail(Swizzle::ofMode(128));
    if (!swizzle)
      return;
    if (auto address = dyn_cast<SmemAddressOp>(op);
        address && linearUser.contains(op)) {
      if (swizzledUser.contains(op) && !startsAPeriod(address, swizzle))
        faults.report(
            Rule::SwizzleConflict, op,
            "one user needs this address with the swizzle, and one without",
            "give each of them a kopt.smem.address of its own", nullptr,
            {noteAt(swizzledUser[op]->getLoc(), "this op needs it swizzled"),
             noteAt(linearUser[op]->getLoc(), "this one does not")});
      swizzle = {};
    }
    op->setAttr(
        "swizzle_bits",
        DenseI32ArrayAttr::get(op->getContext(),
                               {swizzle.bits, swizzle.base, swizzle.shift}));
  }

  const Kernel &kernel;
  const BufferOrigins &origins;
  BufferSwizzles swizzles;
  UseReporter faults;
  /// For each address, an op that needs it without the swizzle, and one with.
  DenseMap<Operation *, Operation *> linearUser, swizzledUser;
  /// An op at which a swizzled view escapes.
  std::pair<Operation *, const Origin *> escape;
};

struct PropagateSwizzlesPass
    : kopt::impl::PropagateSwizzlesBase<PropagateSwizzlesPass> {
  void runOnOperation() override {
    auto &buffers = getAnalysis<KernelBuffers>();
    markAnalysesPreserved<KernelBuffers>();
    if (failed(forEachBufferOwner(
            getOperation(), getAnalysisManager(),
            [&](const Kernel &kernel, Reporter &reporter) {
              Propagator(kernel, buffers.originsOf(kernel), reporter).run();
            })))
      signalPassFailure();
  }
};

} // namespace
