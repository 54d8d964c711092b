//===- BufferUses.cpp - What each op does with a shared address -----------===//

#include "Dialect/Analysis/BufferUses.h"

#include "Dialect/Analysis/BufferOrigins.h"
#include "Dialect/Analysis/InlineAssembly.h"
#include "Ptx/Effects.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace kopt;
using namespace mlir;

// From the PTX ISA.
static constexpr unsigned kTensorAlignment = 128, kBulkAlignment = 16,
                          kMBarrierAlignment = 8;

unsigned kopt::naturalAlignmentOf(Type type) {
  return llvm::expectedToOptional(extentOf(type)).value_or(Extent()).alignment;
}

/// Whether a branch hands the operand on as it is. A loop's bound is not.
static bool followsControlFlow(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto branch = dyn_cast<BranchOpInterface>(op))
    return branch.getSuccessorBlockArgument(use.getOperandNumber()).has_value();
  auto regions = dyn_cast<RegionBranchOpInterface>(
      isa<RegionBranchTerminatorOpInterface>(op) ? op->getParentOp() : op);
  if (!regions)
    return false;
  RegionBranchSuccessorMapping forwarded;
  regions.getSuccessorOperandInputMapping(forwarded);
  return forwarded.contains(&use);
}

/// Assembly can do anything with an address, so it escapes. Its instructions
/// say what must happen besides a dealloc before the bytes are free.
static BufferUse classifyAssembly(const InlineAssembly &assembly) {
  BufferUse use;
  for (const PtxInstruction &instruction : assembly.instructions()) {
    use.remote |= instruction.is("mapa");
    std::optional<PtxEffect> effect = effectOf(instruction);
    if (!effect)
      continue;
    const Event &event = effect->event;
    bool isAsync = event.kind == Event::AsyncCopy || event.kind == Event::Mma;
    use.viaAsyncProxy |= event.has(Trait::AsyncProxy);
    use.remote |= event.has(Trait::Multicast);
    if (isAsync || instruction.mnemonic.ends_with("matrix"))
      use.alignment =
          std::max(use.alignment, event.has(Trait::Tensor) ? kTensorAlignment
                                                           : kBulkAlignment);
    // No wait drains tcgen05's queue, so a buffer in two queues stays busy.
    if (isAsync && event.queue)
      use.queue = use.queue && use.queue != event.queue ? AsyncQueue::Tcgen05
                                                        : event.queue;
    bool invalidates =
        event.kind == Event::MBarrierInvalidate && assembly.onlyInstruction();
    if (event.kind != Event::MBarrierInit && !invalidates)
      continue;
    use.alignment = std::max(use.alignment, kMBarrierAlignment);
    use.kind =
        invalidates ? BufferUse::MBarrierInvalidate : BufferUse::MBarrierInit;
    use.alsoEscapes = assembly.instructions().size() > 1;
  }
  return use;
}

static std::optional<BufferUse> classifyAsync(OpOperand &use) {
  const BufferUse barrier{BufferUse::MBarrier, kMBarrierAlignment};
  auto fill = [&](auto op, Value destination, unsigned alignment) {
    BufferUse result =
        use.get() == destination
            ? BufferUse{BufferUse::AsyncFill, alignment, {}, true}
            : barrier;
    result.remote = bool(op.getMulticastMask());
    return result;
  };
  return llvm::TypeSwitch<Operation *, std::optional<BufferUse>>(use.getOwner())
      .Case([&](nvgpu::TmaAsyncLoadOp op) {
        return fill(op, op.getDst(), kTensorAlignment);
      })
      .Case([&](NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp op) {
        return fill(op, op.getDstMem(), kTensorAlignment);
      })
      .Case([&](NVVM::CpAsyncBulkGlobalToSharedClusterOp op) {
        return fill(op, op.getDstMem(), kBulkAlignment);
      })
      .Case([&](NVVM::CpAsyncBulkSharedCTAToSharedClusterOp) {
        return BufferUse{BufferUse::Escape, kBulkAlignment, {}, true, true};
      })
      .Case<nvgpu::TmaAsyncStoreOp, NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp,
            NVVM::CpAsyncBulkTensorReduceOp>([](auto) {
        return BufferUse{BufferUse::Read, kTensorAlignment, AsyncQueue::Bulk,
                         true};
      })
      .Case([](NVVM::CpAsyncBulkSharedCTAToGlobalOp) {
        return BufferUse{BufferUse::Read, kBulkAlignment, AsyncQueue::Bulk,
                         true};
      })
      .Case<WgmmaOp, NVVM::WgmmaMmaAsyncOp, nvgpu::WarpgroupMmaOp>([](auto) {
        return BufferUse{BufferUse::Read, kBulkAlignment, AsyncQueue::Wgmma,
                         true};
      })
      .Case([](NVVM::CpAsyncOp op) {
        return BufferUse{BufferUse::Write, op.getSize(), AsyncQueue::Copy};
      })
      .Case([](nvgpu::DeviceAsyncCopyOp op) {
        uint64_t bytes = op.getDstElements().getZExtValue() *
                         op.getDst().getType().getElementTypeBitWidth() / 8;
        return BufferUse{
            BufferUse::Write,
            unsigned(llvm::bit_floor(std::clamp<uint64_t>(bytes, 1, 16))),
            AsyncQueue::Copy};
      })
      .Case<NVVM::MBarrierInitOp, nvgpu::MBarrierInitOp>([](auto) {
        return BufferUse{BufferUse::MBarrierInit, kMBarrierAlignment};
      })
      .Case([](NVVM::MBarrierInvalOp) {
        return BufferUse{BufferUse::MBarrierInvalidate, kMBarrierAlignment};
      })
      .Case<NVVM::MBarrierTryWaitParityOp, nvgpu::MBarrierTryWaitParityOp>(
          [](auto) {
            return BufferUse{BufferUse::MBarrierWait, kMBarrierAlignment};
          })
      .Default([&](Operation *op) {
        return op->getName().getStringRef().contains(".mbarrier.")
                   ? std::optional(barrier)
                   : std::nullopt;
      });
}

BufferUse kopt::classifyUse(OpOperand &use) {
  Operation *op = use.getOwner();
  if (followsControlFlow(use) || forwardsAddresses(op))
    return {BufferUse::Forward, 1, {}, false, isa<NVVM::MapaOp>(op)};
  if (std::optional<InlineAssembly> assembly = readAssembly(op))
    return classifyAssembly(*assembly);
  if (isa<SmemDeallocOp>(op))
    return {BufferUse::Free};
  Type type = use.get().getType();
  bool isDescriptor =
      isa<WgmmaOp, NVVM::WgmmaMmaAsyncOp, nvgpu::WarpgroupMmaOp>(op);
  // An address that is stored, or that serves as a number.
  if ((!isDescriptor &&
       !isa<BaseMemRefType, LLVM::LLVMPointerType, nvgpu::MBarrierGroupType>(
           type)) ||
      (isa<LLVM::StoreOp, memref::StoreOp>(op) &&
       use.getOperandNumber() == 0) ||
      (isa<LLVM::AtomicRMWOp, LLVM::AtomicCmpXchgOp>(op) &&
       use.getOperandNumber() != 0))
    return {};
  if (std::optional<BufferUse> async = classifyAsync(use))
    return *async;
  return llvm::TypeSwitch<Operation *, BufferUse>(op)
      .Case([](SmemLoadOp load) {
        return BufferUse{BufferUse::Read, naturalAlignmentOf(load.getType())};
      })
      .Case([](SmemStoreOp store) {
        // A packed element is stored with atomics on its 32-bit word.
        Type stored = store.getValue().getType();
        return BufferUse{BufferUse::Write,
                         packedBitsOf(stored) ? 4 : naturalAlignmentOf(stored)};
      })
      .Case([](LLVM::LoadOp load) {
        return BufferUse{
            BufferUse::Read,
            load.getAlignment() ? 1 : naturalAlignmentOf(load.getType())};
      })
      .Case([](LLVM::StoreOp store) {
        return BufferUse{BufferUse::Write,
                         store.getAlignment()
                             ? 1
                             : naturalAlignmentOf(store.getValue().getType())};
      })
      .Case<NVVM::LdMatrixOp, nvgpu::LdMatrixOp, NVVM::WMMALoadOp>(
          [](auto) { return BufferUse{BufferUse::Read, kBulkAlignment}; })
      .Case<NVVM::StMatrixOp, NVVM::WMMAStoreOp>(
          [](auto) { return BufferUse{BufferUse::Write, kBulkAlignment}; })
      .Case([](nvgpu::WarpgroupMmaStoreOp) {
        return BufferUse{BufferUse::Write};
      })
      .Default([&](Operation *) {
        if (isa<CallOpInterface>(op) || !getEffectsRecursively(op) ||
            !op->getName().getDialect())
          return BufferUse{};
        auto effects = dyn_cast<MemoryEffectOpInterface>(op);
        if (effects &&
            effects.getEffectOnValue<MemoryEffects::Read>(use.get()) &&
            !effects.getEffectOnValue<MemoryEffects::Write>(use.get()))
          return BufferUse{BufferUse::Read};
        return BufferUse{BufferUse::Write};
      });
}

std::optional<MemoryEffect> kopt::orderingEffectOf(Operation *op) {
  auto onQueue = [](AsyncQueue queue,
                    std::optional<unsigned> waitsForAllBut = std::nullopt) {
    MemoryEffect effect;
    effect.queue = queue;
    effect.commits = !waitsForAllBut;
    effect.waitsForAllBut = waitsForAllBut;
    return effect;
  };
  MemoryEffect fence;
  fence.fencesAsyncProxy = true;
  using Result = std::optional<MemoryEffect>;
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case<NVVM::CpAsyncCommitGroupOp, nvgpu::DeviceAsyncCreateGroupOp>(
          [&](auto) { return onQueue(AsyncQueue::Copy); })
      .Case([&](NVVM::CpAsyncWaitGroupOp wait) {
        return onQueue(AsyncQueue::Copy, wait.getN());
      })
      .Case([&](nvgpu::DeviceAsyncWaitOp wait) {
        return onQueue(AsyncQueue::Copy, wait.getNumGroups().value_or(0));
      })
      .Case([&](NVVM::CpAsyncBulkCommitGroupOp) {
        return onQueue(AsyncQueue::Bulk);
      })
      .Case([&](NVVM::CpAsyncBulkWaitGroupOp wait) {
        return onQueue(AsyncQueue::Bulk, wait.getGroup());
      })
      .Case([&](NVVM::WgmmaGroupSyncAlignedOp) {
        return onQueue(AsyncQueue::Wgmma);
      })
      .Case([&](NVVM::WgmmaWaitGroupSyncOp wait) {
        return onQueue(AsyncQueue::Wgmma, wait.getGroup());
      })
      .Case([&](WgmmaWaitOp wait) {
        return onQueue(AsyncQueue::Wgmma, wait.getPending());
      })
      .Case([&](NVVM::FenceProxyOp op) {
        return llvm::is_contained(
                   {NVVM::ProxyKind::async, NVVM::ProxyKind::async_shared},
                   op.getKind())
                   ? Result(fence)
                   : std::nullopt;
      })
      .Default([&](Operation *) -> Result {
        // One that may be skipped counts as absent, which keeps buffers longer.
        std::optional<InlineAssembly> assembly = readAssembly(op);
        const PtxInstruction *only =
            assembly ? assembly->onlyInstruction() : nullptr;
        std::optional<PtxEffect> effect = only ? effectOf(*only) : std::nullopt;
        Event::Kind kind = effect ? effect->event.kind : Event::Unknown;
        if (kind == Event::ProxyFence)
          return fence;
        if (kind == Event::GroupCommit)
          return onQueue(*effect->event.queue);
        if (kind != Event::GroupWait)
          return std::nullopt;
        if (only->operands.empty()) {
          MemoryEffect waitForAll = onQueue(*effect->event.queue, 0);
          waitForAll.commits = true;
          return waitForAll;
        }
        return only->operands.front().kind == PtxOperand::Integer
                   ? Result(onQueue(*effect->event.queue,
                                    only->operands.front().value))
                   : std::nullopt;
      });
}
