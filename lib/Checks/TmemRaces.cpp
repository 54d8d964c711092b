//===- TmemRaces.cpp - Accesses to tensor memory that nothing orders ------===//
//
// An access is a rectangle of lanes and columns, and a kernel has few distinct
// ones. So each block keeps a list, and a new access removes the entries that
// it supersedes.
//
// Two accesses are ordered if a wait for the first lies before the second. Two
// ops of the tensor cores need only be issued in order, unless one MMA reads
// another's accumulator.
//
//===----------------------------------------------------------------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class TmemRaces : public Check {
public:
  explicit TmemRaces(CheckContext &context)
      : Check(context), lists(run.shape.blocks()) {}

  void onTmemAccess(const Step &step, const TmemAccess &access) override {
    Record later{access, step.actor(), order.now(step.warp.index),
                 step.isCertain()};
    std::vector<Record> &list = lists[access.cells.block];
    erase_if(list, [&](const Record &earlier) {
      if (!earlier.cells.overlaps(later.cells))
        return false;
      if (conflicts(earlier, later) && !isOrdered(earlier, later))
        reportRace(earlier, later);
      return replaces(earlier, later);
    });
    list.push_back(later);
  }

private:
  struct Record : TmemAccess {
    Actor actor;
    Stamp issue;
    bool isCertain;

    bool writes() const { return kind != Read; }
    bool isOfTensorCores() const {
      return !actor.event->is<event::TmemTransfer>() && ending;
    }
    StringRef noun() const {
      return !ending ? (kind == Free ? "a dealloc" : "an alloc")
             : actor.event->is<event::TmemMma>()  ? "an MMA"
             : actor.event->is<event::TmemCopy>() ? "a copy"
             : writes()                           ? "a store"
                                                  : "a load";
    }
  };

  /// Only a dealloc must be ordered after an alloc here, since any other access
  /// gets its address through shared memory. The two deallocs of a pair count
  /// as one.
  static bool conflicts(const Record &earlier, const Record &later) {
    if (!earlier.ending && !later.ending)
      return earlier.kind == TmemAccess::Allocate &&
             later.kind == TmemAccess::Free;
    return earlier.kind != TmemAccess::Allocate &&
           later.kind != TmemAccess::Allocate &&
           (earlier.writes() || later.writes());
  }

  bool isOrdered(const Record &earlier, const Record &later) {
    unsigned warp = later.actor.warp;
    bool readsAccumulator = earlier.actor.event->is<event::TmemMma>() &&
                            later.actor.event->is<event::TmemMma>() &&
                            !later.writes();
    if (!earlier.ending)
      return order.precedes(earlier.issue, warp);
    if (order.isDone(earlier.ending, order.clockOf(warp)))
      return true;
    if (!earlier.isOfTensorCores() || !later.isOfTensorCores() ||
        readsAccumulator)
      return false;
    if (!earlier.writes() && later.actor.event->is<event::TmemCopy>())
      assume("a tcgen05.cp does not overtake the MMA before it that reads the "
             "same columns");
    return order.precedes(earlier.issue, warp);
  }

  bool replaces(const Record &earlier, const Record &later) const {
    if (!later.cells.covers(earlier.cells) ||
        (!later.isCertain && earlier.isCertain) ||
        (!later.writes() && earlier.writes()))
      return false;
    if (!later.ending || !earlier.ending)
      return later.kind == TmemAccess::Allocate ||
             (!earlier.ending && earlier.kind != TmemAccess::Allocate);
    // A wait for the later of two ops of the same kind also covers the earlier.
    bool isAlike =
        earlier.actor.warp == later.actor.warp &&
        earlier.actor.event->kind.index() == later.actor.event->kind.index() &&
        later.isOfTensorCores();
    return isAlike ||
           ((later.writes() || earlier.actor.warp == later.actor.warp) &&
            order.isDone(earlier.ending, order.clockOf(later.actor.warp)));
  }

  void reportRace(const Record &earlier, const Record &later) {
    const Event *event = later.actor.event, *other = earlier.actor.event;
    if (!earlier.isCertain || !later.isCertain)
      return markUnproven(event,
                          "a data-dependent access may race with the one at " +
                              names.locationOf(*other).str(),
                          earlier.taint | later.taint |
                              run.warps[later.actor.warp].unknownBranchTaint);
    bool isOfPeer = run.shape.rankOf(earlier.actor.warp) !=
                    run.shape.rankOf(later.actor.warp);
    Rule rule = isOfPeer && (!earlier.ending || !later.ending)
                    ? Rule::TmemMisuse
                    : Rule::SmemRace;
    if (!isNew(rule, event, other))
      return;
    TmemCells both = later.cells;
    both.first = std::max(both.first, earlier.cells.first);
    both.end = std::min(both.end, earlier.cells.end);
    auto verbOf = [](const Record &access) {
      constexpr StringLiteral kVerbs[] = {"read", "write", "allocate", "free"};
      return kVerbs[access.kind];
    };
    StringRef fix =
        rule == Rule::TmemMisuse
            ? "pass a barrier of the cluster before the dealloc"
        : !earlier.ending ? "put a barrier between the two"
        : earlier.isOfTensorCores()
            ? "wait on the mbarrier of a tcgen05.commit that the same thread "
              "runs after it"
        : earlier.writes()
            ? "run tcgen05.wait::st after the store, and then pass a barrier"
            : "run tcgen05.wait::ld after the load, and then pass a barrier";
    report(
        {rule,
         later.actor,
         formatv("{0} of {1} {2}s {3} while {4} of {5} may still {6} them",
                 later.noun(), nameOf(later.actor.warp), verbOf(later),
                 names.ofCells(both), earlier.noun(),
                 nameOf(earlier.actor.warp), verbOf(earlier)),
         fix.str(),
         {{other,
           formatv("that {0} is here, and no wait for it comes between the two",
                   earlier.noun().split(' ').second)}},
         earlier.taint | later.taint,
         other});
  }

  /// For each block, the accesses that a later one could race with.
  std::vector<std::vector<Record>> lists;
};

} // namespace

std::unique_ptr<Check> exec::createTmemRaces(CheckContext &context) {
  return std::make_unique<TmemRaces>(context);
}
