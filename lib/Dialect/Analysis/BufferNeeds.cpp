//===- BufferNeeds.cpp - The alignment that the uses of a buffer need -----===//

#include "Dialect/Analysis/BufferNeeds.h"

#include "Dialect/Analysis/BufferSwizzles.h"
#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/IR/AddressSpace.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace kopt;
using namespace mlir;

/// The largest alignment needed of any address of unknown origin. Such an
/// address may point into any buffer that has escaped.
static uint64_t alignmentOfLostUses(const Kernel &kernel,
                                    const BufferOrigins &origins,
                                    SymbolTableCollection &symbols) {
  constexpr unsigned kForUnseenCode = 128;
  unsigned most = 1;
  kernel.walkCallTree(symbols, [&](Operation *op) {
    if (FunctionOpInterface callee = calleeOf(op, symbols))
      for (unsigned index : llvm::seq(callee.getNumArguments()))
        if (auto stated =
                callee.getArgAttrOfType<IntegerAttr>(index, "llvm.align"))
          most = std::max<unsigned>(
              most, llvm::bit_floor(
                        stated.getValue().getLimitedValue(kMaxSmemAlignment)));
    for (OpOperand &use : op->getOpOperands()) {
      Type type = use.get().getType();
      auto pointer = dyn_cast<LLVM::LLVMPointerType>(type);
      bool mayBeShared =
          isSharedMemRef(type) ||
          (pointer && llvm::is_contained({0u, kSharedSpace, kClusterSpace},
                                         pointer.getAddressSpace()));
      if (mayBeShared && isa<CallOpInterface>(op) && intrinsicOf(op).empty() &&
          !calleeOf(op, symbols))
        most = std::max(most, kForUnseenCode);
      else if ((mayBeShared || isInlineAssembly(op)) &&
               origins.isLost(use.get()))
        most = std::max(most, classifyUse(use).alignment);
    }
  });
  return most;
}

void kopt::forEachAlignmentNeed(
    const Kernel &kernel, const BufferOrigins &origins,
    SymbolTableCollection &symbols,
    function_ref<void(const AlignmentNeed &)> visit) {
  std::optional<uint64_t> ofLostUses;
  kernel.body().walk([&](Operation *op) {
    auto need = [&](Value view, uint64_t alignment,
                    std::optional<int64_t> within = std::nullopt) {
      for (const Origin &origin : origins.of(view))
        visit({op, origin, alignment, within});
    };
    for (OpOperand &use : op->getOpOperands()) {
      if (origins.of(use.get()).empty())
        continue;
      BufferUse how = classifyUse(use);
      need(use.get(), how.alignment,
           how.isMasked || how.kind == BufferUse::Escape ? std::nullopt
                                                         : how.within);
      // TMA or wgmma may use any swizzle, and a tile must start at a multiple
      // of the swizzle's period.
      for (const Origin &origin : origins.of(use.get()))
        if (how.viaAsyncProxy && !origins.sizeOf(origin.buffer))
          visit({op, origin, kMaxSmemAlignment, std::nullopt});
      if (how.escapes() && (!isInlineAssembly(op) || op->getNumResults())) {
        if (!ofLostUses)
          ofLostUses = alignmentOfLostUses(kernel, origins, symbols);
        need(use.get(), *ofLostUses);
      }
    }
    if (Swizzle swizzle = tensorMapSwizzleOf(op).value_or(Swizzle()))
      need(op->getOperand(0), swizzle.periodInBytes());
    if (isa<memref::ViewOp, vector::TypeCastOp>(op)) {
      Value view = op->getResult(0);
      need(
          view,
          naturalAlignmentOf(cast<MemRefType>(view.getType()).getElementType()),
          0);
    }
    // A packed element is stored with atomics on its 32-bit word.
    if (auto store = dyn_cast<SmemStoreOp>(op);
        store && packedBitsOf(store.getValue().getType()))
      need(store.getView(), 4);
  });
}
