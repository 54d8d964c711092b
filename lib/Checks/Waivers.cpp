//===- Waivers.cpp - The rules that libraries break, and kopt lets pass ---===//
//
// Each of these breaks the letter of the PTX ISA, and production kernels rely
// on it. The check lists those that a run has relied on, so that its verdict
// says what it assumed.
//
//===----------------------------------------------------------------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class Waivers : public Check {
public:
  explicit Waivers(CheckContext &context)
      : Check(context), hasUnreleased(run.warps.size()) {
    context.history->listen([this](const Conflict &conflict) {
      if (conflict.isOrdered && conflict.later.viaAsyncProxy &&
          conflict.earlier.event().is<event::ThreadCopy>() &&
          !run.device.asyncFences.separates(
              {conflict.earlier.stamp, true, conflict.place.block},
              order.clockOf(conflict.later.stamp.warp)))
        waive(
            "the async proxy sees the bytes of a cp.async with no proxy fence");
      if (!conflict.isOrdered && conflict.later.isSameInit(conflict.earlier))
        waive("several warps may run one mbarrier.init, before any uses the "
              "barrier");
    });
  }

  EventKinds watchedKinds() const override {
    using namespace event;
    return kindsOf<MBarrierArrive, ClusterArrive, event::NamedBarrier,
                   MemoryFence, GlobalWrite, TmemTransfer, LoadsUsed,
                   TmemMma>();
  }

  void onInstruction(const Step &step) override {
    const Warp &warp = step.warp;
    const auto *arrive = step.as<event::MBarrierArrive>();
    const auto *clusterArrive = step.as<event::ClusterArrive>();
    if (clusterArrive && clusterArrive->isRelaxed && hasUnreleased[warp.index])
      waive("a relaxed barrier of the cluster orders the accesses within each "
            "block");
    if (arrive && arrive->after == AsyncQueue::Copy &&
        hasUnreleased[warp.index])
      waive("cp.async.mbarrier.arrive also orders the thread's ordinary "
            "accesses");
    if (step.event().is<event::NamedBarrier, event::MemoryFence>() ||
        (clusterArrive && !clusterArrive->isRelaxed) ||
        (arrive && !arrive->isRelaxed && !arrive->after))
      hasUnreleased.reset(warp.index);

    if (const auto *write = step.as<event::GlobalWrite>();
        write && write->atomic == AtomicOp::CompareAndSwap)
      waive("each compare-and-swap in global memory succeeds at once");
    if (const auto *transfer = step.as<event::TmemTransfer>()) {
      waive("barriers order the tcgen05 operations of different threads, with "
            "or without a tcgen05.fence");
      if (std::optional<uint64_t> address = step.numberOf(transfer->address);
          address &&
          uint32_t(*address) >> kTmemLaneShift >> Log2_32(kWarpSize) !=
              warp.inWarpgroup())
        waive("a tcgen05.ld or tcgen05.st accesses the warp's own lanes of "
              "tensor memory, even if its address names other lanes");
    }
    if (const auto *used = step.as<event::LoadsUsed>();
        used && any_of(warp.transfers, [&](const OpenTransfer &open) {
          return is_contained(used->loads, open.event->origin);
        }))
      waive("a tcgen05.ld has ended once the warp computes with one of its "
            "registers");
    if (const auto *mma = step.as<event::TmemMma>();
        mma && (mma->metadata || mma->aScales))
      waiveAsGuess("the first column of an MMA's scales or metadata represents "
                   "all their columns in the check for races");
  }

  void onSharedAccess(const SharedAccess &access) override {
    if (access.step.event().asAccess() && !access.ending &&
        access.kind <= SharedAccess::Write)
      hasUnreleased.set(access.step.warp.index);
    if ((access.step.site.isCompared || access.changes) &&
        access.step.site.butterflyBits)
      waive("lanes that store the result of a butterfly shuffle in one place "
            "differ only in rounding");
    if (access.isSizeInferred)
      waiveAsGuess(
          access.kind == SharedAccess::Read
              ? "a tensor store reads as much as the same map loads, or else "
                "the tile that was stored at its address; --copy-bytes gives "
                "the real size"
              : "the tensor copies on an mbarrier bring the bytes that it "
                "expects; --copy-bytes gives their real size");
  }

  void onNamedArrival(const NamedArrival &arrival) override {
    const Warp &warp = run.warps[arrival.actor.warp];
    const NamedBarrier &barrier = run.blockOf(warp).barriers[arrival.id];
    if (barrier.arrived >> warp.inBlock & 1)
      waive("a warp that arrives on a named barrier twice in one phase counts "
            "twice");
    else if (barrier.arrivals && arrival.instruction().isAligned &&
             !arrival.threads &&
             barrier.first.actor.event->origin != arrival.actor.event->origin)
      waive("warps may come to one bar.sync of the whole block from different "
            "instructions");
  }

  void onMBarrierSignal(const Step &step, const MBarrier &barrier,
                        const MBarrierSignal &) override {
    if (const auto *arrive = step.as<event::MBarrierArrive>();
        arrive && !arrive->hasClusterScope &&
        barrier.place.block != step.warp.rank)
      waive("an arrival on another block's mbarrier orders accesses, even with "
            "only the block's scope");
  }

  void onEnd() override {
    if (!run.hasStopped() &&
        any_of(run.device.mbarriers, [](const MBarrier &barrier) {
          return barrier.bytesExpected > barrier.bytesDelivered;
        }))
      waive("an expect_tx that is left over at the exit does no harm");
    for (const char *rule : waived)
      assume(rule);
  }

private:
  void waive(const char *rule) { waived.insert(rule); }
  void waiveAsGuess(const char *rule) {
    waive(rule);
    seen.restsOnGuess = true;
  }

  SmallSetVector<const char *, 8> waived;
  /// The warps with ordinary accesses since their last release.
  BitVector hasUnreleased;
};

} // namespace

std::unique_ptr<Check> exec::createWaivers(CheckContext &context) {
  return std::make_unique<Waivers>(context);
}
