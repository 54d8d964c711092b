//===- OrderingOps.cpp - The ops that end asynchronous accesses -----------===//

#include "Dialect/Analysis/OrderingOps.h"

#include "Dialect/Analysis/InlineAssembly.h"
#include "Dialect/IR/Attributes.h"
#include "Ptx/Instructions.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace kopt;
using namespace mlir;

std::optional<MemoryEffect> kopt::orderingEffectOf(Operation *op) {
  auto onQueue = [](AsyncQueue queue,
                    std::optional<unsigned> waitsForAllBut = std::nullopt) {
    MemoryEffect effect;
    effect.queue = queue;
    effect.commits = !waitsForAllBut;
    effect.waitsForAllBut = waitsForAllBut;
    return effect;
  };
  auto waitForAll = [&](AsyncQueue queue) {
    MemoryEffect effect = onQueue(queue, 0);
    effect.commits = true;
    return effect;
  };
  if (isInlineAssembly(op) && op->hasAttr(kDrainedAttr))
    return waitForAll(AsyncQueue::Wgmma);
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
        // A predicated instruction is ignored, which only keeps buffers live
        // for longer.
        std::optional<InlineAssembly> assembly = readAssembly(op);
        const PtxInstruction *only =
            assembly ? assembly->onlyInstruction() : nullptr;
        std::optional<Event> effect = only ? effectOf(*only) : std::nullopt;
        if (!effect)
          return std::nullopt;
        if (const auto *proxy = effect->as<event::ProxyFence>();
            proxy && proxy->half == event::ProxyFence::Whole)
          return fence;
        if (const auto *commit = effect->as<event::GroupCommit>())
          return onQueue(commit->queue);
        const auto *wait = effect->as<event::GroupWait>();
        if (!wait)
          return std::nullopt;
        return wait->pending ? onQueue(wait->queue, wait->pending)
                             : waitForAll(wait->queue);
      });
}
