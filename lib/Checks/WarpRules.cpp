//===- WarpRules.cpp - Which lanes must run an instruction together -------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static bool needsWholeWarp(const Event &event) {
  using namespace kopt::event;
  const auto *commit = event.as<GroupCommit>();
  const auto *wait = event.as<GroupWait>();
  return event.is<WholeWarpOp, WarpMma, FragmentAccess, Wgmma, TmemTransfer,
                  TmemWait, MapPublish>() ||
         (event.asAccess() && event.asAccess()->matrixRows) ||
         (commit && commit->queue == AsyncQueue::Wgmma) ||
         (wait && wait->queue == AsyncQueue::Wgmma);
}

static bool isAligned(const Event &barrier) {
  if (const auto *named = barrier.as<event::NamedBarrier>())
    return named->isAligned;
  if (const auto *arrive = barrier.as<event::ClusterArrive>())
    return arrive->isAligned;
  return barrier.as<event::ClusterWait>()->isAligned;
}

namespace {

class WarpRules : public Check {
public:
  using Check::Check;

  EventKinds watchedKinds() const override {
    using namespace event;
    return kindsOf<WarpExchange, WarpSync, event::NamedBarrier, ClusterArrive,
                   ClusterWait, WholeWarpOp, WarpMma, FragmentAccess, Wgmma,
                   TmemTransfer, TmemWait, MapPublish, MemoryLoad, MemoryStore,
                   GroupCommit, GroupWait>();
  }

  void onInstruction(const Step &step) override {
    const Event &event = step.event();
    if (const auto *exchange = step.as<event::WarpExchange>())
      checkMask(step, exchange->mask);
    else if (const auto *sync = step.as<event::WarpSync>())
      checkMask(step, sync->mask);
    else if (event.is<event::NamedBarrier, event::ClusterArrive,
                      event::ClusterWait>())
      checkBarrier(step);
    else if (run.followsAccesses() && needsWholeWarp(event))
      checkWholeWarp(step);
  }

private:
  /// The lanes that have reached a barrier instruction, while others have not.
  struct PartialArrival {
    const Event *event = nullptr;
    Lanes lanes = 0;
  };

  /// False if unknown data decides which lanes are here.
  bool knowsLanes(const Step &step) {
    const Warp &warp = step.warp;
    if (step.isCertain() && !warp.uncertainLanes)
      return true;
    if (warp.unknownBranchMayDiverge || step.lanes != kAllLanes) {
      seen.wantedInputs |= warp.unknownBranchTaint;
      guess("a warp does not diverge on data around an instruction that needs "
            "all its lanes");
    }
    return false;
  }

  void checkWholeWarp(const Step &step) {
    if (!knowsLanes(step) || step.lanes == kAllLanes ||
        !isNew(Rule::InstructionMisuse, step.site.event))
      return;
    bool haveExited = step.lanes == step.warp.values.live;
    reportUndefined(
        {Rule::InstructionMisuse, step.actor(),
         formatv("all 32 lanes must run {0}, but in {1} only {2} {3}",
                 step.event().opcode, nameOf(step), Names::ofLanes(step.lanes),
                 has_single_bit(step.lanes) ? "does" : "do"),
         haveExited ? "keep all 32 lanes alive until here, and guard their "
                      "loads and stores instead"
                    : "move it out of the branch, or branch on something that "
                      "the whole warp agrees on"});
  }

  void checkMask(const Step &step, Input mask) {
    if (!knowsLanes(step) || !wantNumber(step, mask))
      return;
    const Slot &masks = step[mask];
    Lanes outsideMask = masks.differs ? 0 : step.lanes & ~masks.uniform;
    for (unsigned lane : BitsOf{masks.differs ? step.lanes : 0})
      outsideMask |= ~masks[lane] & 1u << lane;
    if (outsideMask && isNew(Rule::InstructionMisuse, step.site.event))
      reportUndefined(
          {Rule::InstructionMisuse,
           step.actor(),
           formatv("a lane must be in the mask of its {0}, but {1} runs it in "
                   "{2} with the mask {3:x8}",
                   step.event().opcode, nameOf(step),
                   Names::ofLanes(outsideMask),
                   uint32_t(masks[countr_zero(outsideMask)])),
           "give each lane a mask that names it, or let only the lanes of the "
           "mask run it",
           {},
           masks.taint});
  }

  void checkBarrier(const Step &step) {
    Lanes live = step.warp.values.live;
    const auto *named = step.as<event::NamedBarrier>();
    if (named && named->isAligned && step.lanesThatDiffer(named->id))
      reportUndefined({Rule::InstructionMisuse,
                       step.actor(),
                       "the lanes of " + nameOf(step) +
                           " give one aligned barrier different ids",
                       "compute the id from the warp's index",
                       {},
                       step[named->id].taint});
    if (step.lanes == live && partialArrivals.empty())
      return;
    // Lanes may wait at the cluster's barrier for others that have yet to
    // arrive.
    PartialArrival &partial =
        partialArrivals[{step.warp.index, step.event().kind.index()}];
    if (!(live & ~partial.lanes) || partial.lanes & step.lanes)
      partial = {};
    if (partial.lanes && partial.event->origin != step.event().origin &&
        (isAligned(*partial.event) || isAligned(step.event())))
      reportUndefined(
          {Rule::BarrierMisuse,
           step.actor(),
           formatv("the lanes of a warp must all come to the same aligned "
                   "barrier, but {0} is at this one with {1}",
                   nameOf(step), Names::ofLanes(step.lanes)),
           "move the barrier out of the branch, or use a form without "
           ".aligned, such as barrier.sync",
           {{partial.event,
             Names::ofLanes(partial.lanes) + " came to this one"}},
           0,
           partial.event});
    partial = {step.site.event, partial.lanes | step.lanes};
  }

  /// By warp, and by the kind of event.
  SmallDenseMap<std::pair<unsigned, size_t>, PartialArrival> partialArrivals;
};

} // namespace

std::unique_ptr<Check> exec::createWarpRules(CheckContext &context) {
  return std::make_unique<WarpRules>(context);
}
