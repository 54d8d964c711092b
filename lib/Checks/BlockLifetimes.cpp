//===- BlockLifetimes.cpp - Shared memory lasts only as long as its block -===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class BlockLifetimes : public Check {
public:
  using Check::Check;

  void onSharedAccess(const SharedAccess &access) override {
    const Step &step = access.step;
    bool signals = access.ending && step.as<event::BulkCopy>() &&
                   step.as<event::BulkCopy>()->barrier;
    uint32_t blocks = 0;
    for (unsigned index : BitsOf{access.present})
      blocks |= 1u << access.targets[index].place.block;
    for (unsigned block :
         BitsOf{signals ? blocks : blocks & ~(1u << step.warp.rank)}) {
      lastVisits[{step.site.event, step.warp.index, block}] = {
          order.now(step.warp.index), access.ending};
      if (step.isCertain() && block != step.warp.rank)
        requireStarted(step, block);
    }
  }

  void onMBarrierSignal(const Step &step, const MBarrier &barrier,
                        const MBarrierSignal &) override {
    if (step.as<event::BulkCopy>())
      unawaited[barrier.index] = {step.actor(), barrier.phase};
  }

  void onMBarrierWait(const Step &, const MBarrier &barrier,
                      unsigned) override {
    if (auto found = unawaited.find(barrier.index);
        found != unawaited.end() && found->second.phase < barrier.phase)
      found->second.copier = {};
  }

  void onEnd() override {
    if (run.hasStopped())
      return;
    for (const Copy &copy : make_second_range(unawaited))
      if (copy.copier.event)
        reportCopyInFlight(copy.copier);
    for (auto [key, visit] : lastVisits) {
      auto [event, warp, block] = key;
      const Clock &exits = run.device.blocks[block].exits;
      if (visit.ending ? order.isDone(visit.ending, exits)
                       : Order::precedes(visit.stamp, exits))
        continue;
      if (block == run.warps[warp].rank)
        reportCopyInFlight({warp, event});
      else
        report(
            {Rule::ClusterEarlyExit,
             {warp, event},
             formatv(
                 "block {0} can exit before {1} has {2} its shared memory here",
                 block, nameOf(warp),
                 event->is<event::MBarrierArrive>()
                     ? "arrived on an mbarrier in"
                     : "finished with"),
             "end the kernel with a barrier of the cluster, or let each block "
             "wait for its last arrivals and copies"});
    }
  }

private:
  struct Visit {
    Stamp stamp;
    Completion ending;
  };
  struct Copy {
    Actor copier;
    unsigned phase;
  };

  void requireStarted(const Step &step, unsigned block) {
    ArrayRef<uint32_t> times =
        order.partOf(step.warp.index)
            .slice(size_t(block) * run.shape.warpsPerBlock(),
                   run.shape.warpsPerBlock());
    // For an mbarrier, the report that nothing orders its init is more useful.
    if (*max_element(times) || memoryEffectsOf(step.event()).barrier ||
        !isNew(Rule::InstructionMisuse, step.site.event))
      return;
    report({Rule::InstructionMisuse, step.actor(),
            formatv("{0} touches the shared memory of block {1}, but nothing "
                    "ensures that block {1} has started",
                    nameOf(step), block),
            "pass a barrier of the cluster first"});
  }

  void reportCopyInFlight(Actor copier) {
    report({Rule::BarrierMisuse, copier,
            formatv("the block can exit while a copy of {0} is in flight: "
                    "nothing waits for the phase that it signals",
                    nameOf(copier.warp)),
            "check the parity of the waits, and that the consumers take as "
            "many steps as the producer"});
  }

  /// For each instruction, warp and block, the last access that the block must
  /// outlive: any access from another block, or a bulk copy into its memory.
  MapVector<std::tuple<const Event *, unsigned, unsigned>, Visit> lastVisits;
  /// The last copy of each barrier, by index, until a warp waits for it.
  MapVector<unsigned, Copy> unawaited;
};

} // namespace

std::unique_ptr<Check> exec::createBlockLifetimes(CheckContext &context) {
  return std::make_unique<BlockLifetimes>(context);
}
