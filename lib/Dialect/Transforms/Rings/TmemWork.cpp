//===- TmemWork.cpp - Who does what with tensor memory --------------------===//

#include "Dialect/Analysis/BufferUses.h"
#include "Dialect/IR/TmemTiles.h"
#include "Dialect/Transforms/Rings/RingProtocol.h"
#include "Report/Names.h"

#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace mlir;
using llvm::formatv;

static bool allocatesTmem(Operation *op) {
  auto ring = dyn_cast<RingAllocOp>(op);
  return isa<TmemAllocOp>(op) ||
         (ring &&
          llvm::any_of(ring.getType().getMembers(), [](const Member &member) {
            return isTensorMemRef(member.type);
          }));
}

bool kopt::needsTmemLowering(Operation *op) {
  if (auto mma = dyn_cast<TmemMmaOp>(op))
    return !mma.getByThread();
  return isa<TmemWaitOp>(op) || (allocatesTmem(op) && !op->getNumOperands());
}

/// Whether the MMA has to wait for what its own thread group, or for a pair the
/// other block, does with the operand.
static bool needsBarrier(const RingPlan &plan, TmemMmaOp mma, Value operand) {
  bool isWritten = operand == mma.getSums();
  while (
      isa_and_nonnull<ViewLikeOpInterface, TmemViewOp>(operand.getDefiningOp()))
    operand = operand.getDefiningOp()->getOperand(0);
  Operation *source = operand.getDefiningOp();
  bool isOfRing = isa_and_nonnull<RingAcquireOp, RingWaitOp>(source);
  if (!isOfRing && (!isa_and_nonnull<SmemAllocOp, TmemAllocOp>(source) ||
                    (mma.isOfPair() && !isWritten)))
    return true;
  bool conflicts = false;
  forEachUse(operand, [&](OpOperand &use) {
    BufferUse::Kind kind = classifyUse(use).kind;
    conflicts |= !isa<TmemMmaOp>(use.getOwner()) && kind != BufferUse::Free &&
                 (isWritten || kind != BufferUse::Read) &&
                 plan.threadGroupOf(use.getOwner()).region ==
                     plan.threadGroupOf(mma).region;
  });
  return conflicts;
}

/// The PTX ISA wants one `cta_group` in all of a kernel's instructions. Returns
/// whether the kernel uses `cta_group::2`.
static bool checkPairing(const RingPlan &plan, Reporter &reporter) {
  Operation *first = nullptr;
  auto isOfPair = [](Operation *op) {
    auto mma = dyn_cast<TmemMmaOp>(op);
    return mma ? mma.isOfPair() : op->hasAttr("pair");
  };
  auto describe = [&](Operation *op) {
    return isOfPair(op) ? "for a pair of blocks" : "for one block";
  };
  plan.kernel->body().walk([&](Operation *op) {
    if (!allocatesTmem(op) && !isa<TmemMmaOp>(op))
      return WalkResult::advance();
    first = first ? first : op;
    if (isOfPair(op) == isOfPair(first))
      return WalkResult::advance();
    std::ignore = reporter.emit(
        Rule::InvalidOp, op->getLoc(),
        formatv("this op is {0}, but the kernel's tensor memory is {1}",
                describe(op), describe(first)),
        "for a pair, put `pair` on every allocation, and give 'b' half of N",
        {noteAt(first->getLoc(), "it is allocated here")});
    return WalkResult::interrupt();
  });
  if (first && isOfPair(first) && plan.cluster[0] % 2)
    std::ignore =
        reporter.emit(Rule::BadLaunchShape, first->getLoc(),
                      "a pair needs a cluster with an even size along x, got " +
                          joinNumbers(plan.cluster, " x "),
                      "give the kernel nvvm.cluster_dim = array<i32: 2, 1, 1>");
  return first && isOfPair(first);
}

static void checkRing(const Ring &ring, bool isOfPair, Reporter &reporter) {
  bool isFilledByPair = isOfPair && isFilledByMmas(ring);
  for (const RingRole &role : llvm::make_second_range(ring.roles)) {
    if (role.readsByMma && ring.takesTurns)
      std::ignore = reporter.emit(
          Rule::RingMisuse, role.waits.front()->getLoc(),
          formatv("one thread issues a role's MMAs, so its warpgroups cannot "
                  "take turns at ring '{0}'",
                  ring.name),
          "issue the MMAs from a role of one warp");
    if (isFilledByPair && !role.acquires.empty() &&
        producerOf(role) != Producer::TensorCores)
      std::ignore = reporter.emit(
          Rule::RingMisuse, role.acquires.front()->getLoc(),
          formatv("a pair's MMAs fill ring '{0}', so nothing else may",
                  ring.name),
          "give the other tiles a ring of their own");
  }
}

TmemWork kopt::findTmemWork(const RingPlan &plan, Reporter &reporter) {
  TmemWork work;
  plan.kernel->body().walk([&](Operation *op) {
    if (!needsTmemLowering(op))
      return;
    work.first = work.first ? work.first : op;
    work.allocates |= allocatesTmem(op);
    if (auto wait = dyn_cast<TmemWaitOp>(op))
      work.waits.push_back(wait);
    auto mma = dyn_cast<TmemMmaOp>(op);
    if (!mma)
      return;
    TmemWork::Mma &planned = work.mmas.emplace_back(TmemWork::Mma{mma});
    for (Value operand : op->getOperands().take_front(3)) {
      bool waits = needsBarrier(plan, mma, operand);
      planned.needsBarrier |= waits;
      planned.needsProxyFence |= waits && isSharedMemRef(operand.getType());
    }
  });
  if (!work.first)
    return work;
  work.isOfPair = checkPairing(plan, reporter);
  for (const Ring &ring : llvm::make_second_range(plan.rings))
    checkRing(ring, work.isOfPair, reporter);
  return work;
}
