//===- BufferNeeds.cpp - The swizzle and the alignment that uses need -----===//

#include "Dialect/Analysis/BufferNeeds.h"

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/Analysis/InlineAssembly.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace kopt;
using namespace mlir;

Swizzle kopt::swizzleOf(const Origin &origin, const BufferOrigins &origins) {
  SmemAllocOp alloc = origins.allocOf(origin);
  return origin.memberSwizzle || !alloc ? origin.memberSwizzle
                                        : alloc.getPattern();
}

std::optional<Swizzle> kopt::tensorMapSwizzleOf(Operation *op) {
  if (!isa<nvgpu::TmaAsyncLoadOp, nvgpu::TmaAsyncStoreOp,
           nvgpu::WarpgroupGenerateDescriptorOp>(op))
    return std::nullopt;
  auto map = cast<nvgpu::TensorMapDescriptorType>(*llvm::find_if(
      op->getOperandTypes(), llvm::IsaPred<nvgpu::TensorMapDescriptorType>));
  return Swizzle{int32_t(map.getSwizzle()), 4, 3};
}

static void visitUse(OpOperand &use, const BufferOrigins &origins,
                     function_ref<void(const AlignmentNeed &)> visit) {
  if (origins.of(use.get()).empty())
    return;
  Operation *op = use.getOwner();
  BufferUse how = classifyUse(use);
  std::optional<int64_t> within;
  if (!isSharedMemRef(use.get().getType()))
    within = isInlineAssembly(op) || !intrinsicOf(op).empty() ? within : 0;
  else if (how.viaAsyncProxy)
    within = constantByteOffset(cast<MemRefType>(use.get().getType()), {});
  for (const Origin &origin : origins.of(use.get())) {
    visit({op, origin, how.alignment, within});
    // Whatever swizzle TMA or wgmma is told of, it must start on its period.
    if (how.viaAsyncProxy && !origins.allocOf(origin))
      visit({op, origin, kMaxSmemAlignment, std::nullopt});
  }
}

void kopt::forEachAlignmentNeed(
    const Kernel &kernel, const BufferOrigins &origins,
    function_ref<void(const AlignmentNeed &)> visit) {
  kernel.body().walk([&](Operation *op) {
    auto need = [&](Value view, uint64_t alignment,
                    std::optional<int64_t> within) {
      for (const Origin &origin : origins.of(view))
        visit({op, origin, alignment, within});
    };
    for (OpOperand &use : op->getOpOperands())
      visitUse(use, origins, visit);
    if (Swizzle swizzle = tensorMapSwizzleOf(op).value_or(Swizzle()))
      need(op->getOperand(0), swizzle.periodInBytes(), std::nullopt);
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](memref::ViewOp view) {
          need(view, naturalAlignmentOf(view.getType().getElementType()), 0);
        })
        .Case<SmemLoadOp, SmemStoreOp>([&](auto transfer) {
          if (Type moved = transfer.getValue().getType();
              isa<VectorType>(moved))
            need(transfer.getView(), naturalAlignmentOf(moved),
                 constantByteOffset(transfer.getView().getType(),
                                    transfer.getIndices()));
        });
  });
}
