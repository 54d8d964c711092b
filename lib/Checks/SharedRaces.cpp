//===- SharedRaces.cpp - Accesses to shared memory that nothing orders ----===//
//
// This is the vector-clock method of FastTrack (Flanagan and Freund, 2009),
// with one clock for each warp. It can miss a race between the lanes of a warp,
// which are assumed to be in step after any barrier or wait. It reports no
// false races.
//
//===----------------------------------------------------------------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// The fix for a race with this earlier access: how to wait for its end.
static StringRef fixFor(const PastAccess &access) {
  if (!access.ending)
    return "put a barrier between the two; in a ring, wait before the access "
           "and release after it";
  std::optional<AsyncQueue> queue = memoryEffectsOf(access.event()).queue;
  if (!queue)
    return "wait on the mbarrier of the copy before its bytes are used or "
           "filled again";
  switch (*queue) {
  case AsyncQueue::Copy:
    return "wait for the copy with cp.async.wait_group, and then pass a "
           "barrier";
  case AsyncQueue::Bulk:
    return "wait for the copy with cp.async.bulk.wait_group.read, and then "
           "pass a barrier, before its bytes are written again";
  case AsyncQueue::Wgmma:
    return "release the bytes only after a wgmma.wait_group that covers the "
           "MMA";
  case AsyncQueue::Tcgen05:
    return "release the bytes with a tcgen05.commit that follows the MMA";
  }
  llvm_unreachable("every queue has its case");
}

namespace {

class SharedRaces : public Check {
public:
  explicit SharedRaces(CheckContext &context) : Check(context) {
    context.history->listen([this](const Conflict &conflict) {
      if (!conflict.isOrdered)
        judgeUnordered(conflict);
      else if (conflict.later.kind == SharedAccess::BarrierUse &&
               !conflict.earlier.isOnBarrier())
        reportOverwrite(conflict);
    });
  }

private:
  void judgeUnordered(const Conflict &conflict) {
    const PastAccess &earlier = conflict.earlier, &later = conflict.later;
    const Event *event = &later.event();
    if (later.isSameInit(earlier))
      return;
    if (later.isStrong && earlier.isStrong) {
      // Nothing sees the order of writes whose results are not used.
      if (later.writes() && earlier.writes() && later.site->results.empty() &&
          earlier.site->results.empty())
        return;
      seen.missesOrder = true;
      return markUnproven(event, "the order in which warps reach an atomic or "
                                 "volatile access decides what they see");
    }
    if ((later.isStrong && !later.isAtomic) ||
        (earlier.isStrong && !earlier.isAtomic))
      return markUnproven(
          event,
          "a volatile access and an ordinary one have no barrier between them");
    if (conflict.values == Conflict::MayDiffer) {
      if (!later.site->isCompared || !earlier.site->isCompared)
        seen.storesToCompare.insert_range(ArrayRef{event, &earlier.event()});
      if (event->origin == earlier.event().origin)
        return markUnproven(event,
                            "two threads store to the same bytes, and kopt "
                            "cannot tell whether they store the same value");
    }
    if (later.isCertain && earlier.isCertain)
      reportRace(conflict);
    else if (!seen.unproven)
      markUnproven(event,
                   "a data-dependent access may race with the one at " +
                       names.locationOf(earlier.event()).str(),
                   later.taint | earlier.taint |
                       run.warps[later.stamp.warp].unknownBranchTaint |
                       run.warps[earlier.stamp.warp].unknownBranchTaint);
  }

  void reportRace(const Conflict &conflict) {
    const PastAccess &earlier = conflict.earlier, &later = conflict.later;
    Rule rule = later.isOnBarrier() || earlier.isOnBarrier()
                    ? Rule::BarrierMisuse
                    : Rule::SmemRace;
    Fault::Basis basis = conflict.basis();
    if (!isNew(rule, &later.event(), &earlier.event()))
      return;
    bool isOwnWarp =
        earlier.stamp.warp == later.stamp.warp &&
        (!earlier.ending ||
         order.isDone(earlier.ending, order.clockOf(later.stamp.warp)));
    std::string who = nameOf(later.stamp.warp),
                whom = isOwnWarp ? "another of its lanes"
                                 : nameOf(earlier.stamp.warp);
    Fault fault{rule,
                later.actor(),
                "",
                "",
                {{&earlier.event(), ""}},
                later.taint | earlier.taint,
                &earlier.event(),
                basis};
    if (rule == Rule::BarrierMisuse) {
      fault.message = formatv(
          "nothing orders {0} by {1} after {2} by {3}, on {4}", later.noun(),
          who, earlier.noun(), whom, names.ofMBarrier(conflict.place));
      fault.notes[0].message =
          formatv("{0} by {1} is here", earlier.noun(), whom);
      fault.fix = "synchronise all threads that use the mbarrier between the "
                  "two; use the cluster's barrier if other blocks use it";
      return report(std::move(fault));
    }
    bool isRelaxed = !earlier.ending && !isOwnWarp &&
                     order.precedes(earlier.stamp, later.stamp.warp);
    fault.message =
        formatv("{0} of {1} {2} {3} while {4} of {5} may still {6} {7}",
                later.noun(), who, later.writes() ? "writes" : "reads",
                names.ofBytes(conflict.place, conflict.bytes), earlier.noun(),
                whom, earlier.writes() ? "write" : "read",
                conflict.bytes > 1 ? "them" : "it");
    fault.notes[0].message =
        formatv("that {0} is here, and {1} comes between the two",
                earlier.noun().split(' ').second,
                isRelaxed ? "only a relaxed signal or the end of a copy"
                          : "no wait or barrier");
    fault.fix =
        &earlier == &later
            ? "give each lane bytes of its own, or let only one store"
        : isOwnWarp ? "put a __syncwarp between the two"
        : isRelaxed
            ? "signal after the access with a releasing arrive and an "
              "acquiring wait, or add a release fence and an acquire fence"
            : fixFor(earlier);
    report(std::move(fault));
  }

  void reportOverwrite(const Conflict &conflict) {
    const PastAccess &earlier = conflict.earlier, &later = conflict.later;
    if (!earlier.isCertain)
      return markUnproven(&earlier.event(),
                          "a data-dependent store may overwrite an mbarrier",
                          earlier.taint);
    if (isNew(Rule::BarrierMisuse, &later.event(), &earlier.event()))
      report({Rule::BarrierMisuse,
              later.actor(),
              formatv("{0} uses {1} after {2} has overwritten it",
                      nameOf(later.stamp.warp),
                      names.ofMBarrier(conflict.place), earlier.noun()),
              "give the barrier bytes of its own",
              {{&earlier.event(),
                nameOf(earlier.stamp.warp) + " overwrites it here"}},
              earlier.taint,
              &earlier.event(),
              conflict.basis()});
  }
};

} // namespace

std::unique_ptr<Check> exec::createSharedRaces(CheckContext &context) {
  return std::make_unique<SharedRaces>(context);
}
