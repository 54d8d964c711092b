//===- ProxyFences.cpp - Ordinary accesses before those of the async proxy ===//
//
// A barrier orders accesses of one proxy. A copy or an MMA that follows an
// ordinary store needs a proxy fence as well, and so does a copy that
// overwrites what ordinary loads have read.
//
// benchmarks/refill.cu shows what else delays such a copy on Hopper: a use of
// each loaded value that ptxas cannot move below the release, or a releasing
// cluster barrier. An mbarrier, a bar.sync or a memory fence does not.
//
//===----------------------------------------------------------------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class ProxyFences : public Check {
public:
  explicit ProxyFences(CheckContext &context)
      : Check(context), history(*context.history) {
    context.history->listen([this](const Conflict &conflict) {
      const PastAccess &earlier = conflict.earlier;
      if (conflict.isOrdered && conflict.later.viaAsyncProxy &&
          !earlier.ending &&
          (earlier.event().asAccess() ||
           earlier.event().is<event::SharedFill, event::FragmentAccess>()))
        judge(conflict);
    });
  }

  EventKinds watchedKinds() const override {
    using namespace event;
    return kindsOf<LoadsUsed, ClusterArrive>();
  }

  void onInstruction(const Step &step) override {
    unsigned warp = step.warp.index;
    if (const auto *used = step.as<event::LoadsUsed>())
      for (size_t origin : used->loads)
        uses[{warp, origin}].push_back(
            {history.accessCount(), order.now(warp).time});
    if (const auto *arrive = step.as<event::ClusterArrive>();
        arrive && !arrive->isRelaxed)
      uses[{warp, kAnyLoad}].push_back(
          {history.accessCount(), order.now(warp).time});
  }

private:
  /// At `time`, all loads up to number `access` had received their values.
  struct Use {
    uint32_t access, time;
  };

  static constexpr size_t kAnyLoad = 0;

  bool hasEnded(const PastAccess &load, size_t origin, unsigned copier) const {
    auto found = uses.find({load.stamp.warp, origin});
    if (found == uses.end())
      return false;
    auto use = partition_point(
        found->second, [&](Use next) { return next.access < load.number; });
    return use != found->second.end() &&
           order.precedes(Stamp{load.stamp.warp, use->time}, copier);
  }

  void judge(const Conflict &conflict) {
    const PastAccess &earlier = conflict.earlier, &later = conflict.later;
    unsigned warp = later.stamp.warp;
    if (run.device.asyncFences.separates(
            {earlier.stamp, earlier.writes(), conflict.place.block},
            order.clockOf(warp)))
      return;
    if (!earlier.writes() && (hasEnded(earlier, earlier.event().origin, warp) ||
                              hasEnded(earlier, kAnyLoad, warp)))
      return assume("a copy needs no proxy fence after loads whose values have "
                    "been stored, branched on or given to a wgmma, or after a "
                    "barrier of the cluster");
    if (!earlier.isCertain && earlier.writes())
      return markUnproven(
          &later.event(), "a data-dependent store may lack its proxy fence",
          earlier.taint | run.warps[earlier.stamp.warp].unknownBranchTaint);
    Fault::Basis basis = !earlier.writes() ? Fault::Refill : conflict.basis();
    if (!reported.insert({&later.event(), basis}).second)
      return;
    std::string access =
        formatv("{0} of {1} {2} {3} through the async proxy", later.noun(),
                nameOf(warp), later.writes() ? "writes" : "reads",
                names.ofBytes(conflict.place, conflict.bytes));
    Fault fault{
        Rule::ProxyFenceMissing,
        later.actor(),
        access + ", with no fence.proxy.async after the store that wrote them",
        "run fence.proxy.async in each thread that stores, after its stores "
        "and before the barrier",
        {{&earlier.event(), nameOf(earlier.stamp.warp) +
                                (earlier.writes() ? " stores" : " loads") +
                                " them here"}},
        later.taint | earlier.taint,
        &earlier.event(),
        basis};
    if (basis == Fault::Refill) {
      fault.message =
          access + ", and can overtake the loads that read them before";
      fault.fix = "run fence.proxy.async ahead of the copy, after the wait for "
                  "the readers";
    }
    report(std::move(fault));
  }

  const AccessHistory &history;
  /// By warp, and by the origin of the load. The oldest first.
  DenseMap<std::pair<unsigned, size_t>, std::vector<Use>> uses;
  DenseSet<std::pair<const Event *, unsigned>> reported;
};

} // namespace

std::unique_ptr<Check> exec::createProxyFences(CheckContext &context) {
  return std::make_unique<ProxyFences>(context);
}
