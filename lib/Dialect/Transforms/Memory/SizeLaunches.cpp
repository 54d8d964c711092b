//===- SizeLaunches.cpp - Give each launch its kernel's shared bytes ------===//

#include "Dialect/Analysis/KernelFacts.h"
#include "Dialect/Analysis/StaticMemory.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/Transforms/Memory/BufferPass.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/Support/FormatVariadic.h"

namespace kopt {
#define GEN_PASS_DEF_SIZELAUNCHES
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::formatv;

static MutableOperandRange sizeOperandOf(Operation *launch) {
  auto outlined = dyn_cast<gpu::LaunchFuncOp>(launch);
  return outlined
             ? outlined.getDynamicSharedMemorySizeMutable()
             : cast<gpu::LaunchOp>(launch).getDynamicSharedMemorySizeMutable();
}

/// A size that is known only at run time is raised if it falls short.
static void raiseSize(Operation *launch, uint64_t bytes) {
  MutableOperandRange size = sizeOperandOf(launch);
  auto least = int64_t(std::min<uint64_t>(bytes, INT32_MAX));
  if (auto raised = size.empty()
                        ? nullptr
                        : size[0].get().getDefiningOp<arith::MaxSIOp>();
      raised && getConstantIntValue(raised.getRhs()) >= least)
    return;
  ImplicitLocOpBuilder b(launch->getLoc(), launch);
  Value needed = arith::ConstantIntOp::create(b, least, 32);
  size.assign(size.empty() ? needed
                           : arith::MaxSIOp::create(b, size[0].get(), needed));
}

/// An upper bound on the bytes that the buffers adopted from upstream's ops
/// have added. Removes their marks, so that no launch counts them twice.
static uint64_t takeAdoptedBytes(const Kernel &kernel, const SmemPlan &plan) {
  uint64_t bytes = 0;
  kernel.body().walk([&](SmemAllocOp alloc) {
    if (Extent extent = alloc.getExtent(); alloc->removeAttr(kAdoptedAttr))
      bytes += llvm::alignTo(extent.sizeInBytes + extent.alignment - 1,
                             plan.alignment);
  });
  return std::min(bytes, plan.sizeInBytes);
}

/// A size that a launch states does not count the adopted buffers.
static void payForAdopted(Operation *launch, const SmemPlan &plan,
                          uint64_t adopted) {
  MutableOperandRange size = sizeOperandOf(launch);
  if (size.empty() || !adopted)
    return;
  ImplicitLocOpBuilder b(launch->getLoc(), launch);
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, std::min<int64_t>(value, INT32_MAX),
                                        32);
  };
  auto total = int64_t(plan.sizeInBytes), more = int64_t(adopted);
  std::optional<int64_t> given = getConstantIntValue(size[0].get());
  if (plan.hasRuntimeBuffer)
    size.assign(given
                    ? constant(*given + more)
                    : arith::AddIOp::create(b, size[0].get(), constant(more)));
  else if (given && *given < total && *given + more >= total)
    size.assign(constant(total));
}

namespace {

struct SizeLaunchesPass : kopt::impl::SizeLaunchesBase<SizeLaunchesPass> {
  using SizeLaunchesBase::SizeLaunchesBase;

  void sizeLaunchesOf(const Kernel &kernel, SymbolTableCollection &symbols,
                      Reporter &reporter) {
    std::optional<SmemPlan> plan = planOf(kernel.op);
    if (!plan || kernel.launches.empty())
      return;
    auto target = kernel.arch(arch);
    if (!target)
      return reporter.emit(target.takeError(), kernel.location());
    uint64_t limit =
        *target ? (*target)->limits()->smemBytesPerBlock : UINT64_MAX;
    uint64_t staticBytes =
        StaticMemory::of(kernel, symbols).chargedBytes(plan->alignment);
    uint64_t adopted = takeAdoptedBytes(kernel, *plan);
    for (Operation *launch : kernel.launches) {
      payForAdopted(launch, *plan, adopted);
      MutableOperandRange size = sizeOperandOf(launch);
      std::optional<int64_t> given =
          size.empty() ? std::nullopt : getConstantIntValue(size[0].get());
      if (!given && plan->sizeInBytes)
        raiseSize(launch, plan->sizeInBytes);
      else if (given && *given < int64_t(plan->sizeInBytes))
        std::ignore = reporter.emit(
            Rule::SmemLaunchTooSmall, launch->getLoc(),
            formatv("the launch passes {0} bytes of dynamic shared memory, but "
                    "'{1}' allocates {2}",
                    *given, kernel.name(), plan->sizeInBytes),
            "remove dynamic_shared_memory_size, and kopt fills it in");
      else if (given && staticBytes + *given > limit &&
               staticBytes + plan->sizeInBytes <= limit)
        std::ignore = reporter.emit(
            Rule::SmemCapacity, launch->getLoc(),
            formatv(
                "the launch passes {0} dynamic bytes beside {1} static, but "
                "{2} allows a block {3}",
                *given, staticBytes, (*target)->name(), limit),
            "pass fewer bytes");
      else if (given && plan->hasRuntimeBuffer)
        plan->launchBytes = std::max<uint64_t>(plan->launchBytes, *given);
    }
    recordPlan(kernel.op, *plan);
  }

  void runOnOperation() override {
    SymbolTableCollection symbols;
    if (failed(
            forEachBufferOwner(getOperation(), getAnalysisManager(),
                               [&](const Kernel &kernel, Reporter &reporter) {
                                 sizeLaunchesOf(kernel, symbols, reporter);
                               })))
      signalPassFailure();
  }
};

} // namespace
