//===- TmemShadow.cpp - Who last touched tensor memory --------------------===//

#include "Proofs/Sync/TmemShadow.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

static bool isOfTensorCores(const TmemAccess &access) {
  return access.actor.event->queue.has_value();
}

static StringRef nounFor(const TmemAccess &access) {
  switch (access.actor.event->kind) {
  case Event::Mma:
    return "an MMA";
  case Event::TmemDealloc:
    return "a dealloc";
  case Event::TmemLoad:
    return "a load";
  default:
    return isOfTensorCores(access) ? "a copy" : "a store";
  }
}

static StringRef cureFor(const TmemAccess &access) {
  return isOfTensorCores(access)
             ? "wait on the mbarrier of a tcgen05.commit that follows it"
         : access.writes
             ? "run tcgen05.wait::st after the store, and then pass a barrier"
             : "run tcgen05.wait::ld after the load, and then pass a barrier";
}

std::string TmemShadow::nameOf(TmemCells cells) const {
  std::string name = "tensor memory";
  unsigned start = 0;
  for (const SmemBuffer &buffer : journal.setting.problem.tmemBuffers)
    if (cells.first >= buffer.offset &&
        cells.end <= buffer.offset + buffer.size)
      std::tie(name, start) = std::pair("'" + buffer.name + "'", buffer.offset);
  return formatv("columns {0} to {1} of {2}{3}", cells.first - start,
                 cells.end - 1 - start, name, journal.inBlock(cells.block));
}

bool TmemShadow::isOrdered(const TmemAccess &earlier,
                           const TmemAccess &later) const {
  unsigned warp = later.actor.warp;
  bool readsSums = earlier.actor.event->kind == Event::Mma &&
                   later.actor.event->kind == Event::Mma && !later.writes;
  if (!earlier.ending ||
      (isOfTensorCores(earlier) && isOfTensorCores(later) && !readsSums))
    return order.precedes(earlier.issue, warp);
  return (earlier.actor.warp == warp &&
          earlier.actor.event->movesTmemRegisters() &&
          later.actor.event->movesTmemRegisters()) ||
         order.isDone(earlier.ending, order.clockOf(warp));
}

void TmemShadow::reportRace(const TmemAccess &earlier,
                            const TmemAccess &later) {
  const Event *event = later.actor.event, *other = earlier.actor.event;
  if (earlier.isMaybe || later.isMaybe)
    return journal.doubt(
        event, "an access that data decides on may race with the one at " +
                   framesOf(*other, journal.setting).front().str());
  if (!journal.isNew(Rule::SmemRace, event, other))
    return;
  TmemCells both = later.cells;
  both.first = std::max(both.first, earlier.cells.first);
  both.end = std::min(both.end, earlier.cells.end);
  journal.add(
      later.actor.warp,
      {Rule::SmemRace,
       event,
       formatv("{0} of {1} {2} {3} while {4} of {5} may still {6} them",
               nounFor(later), journal.nameOf(later.actor.warp),
               !later.ending  ? "frees"
               : later.writes ? "writes"
                              : "reads",
               nameOf(both), nounFor(earlier),
               journal.nameOf(earlier.actor.warp),
               earlier.writes ? "write" : "read"),
       cureFor(earlier).str(),
       {{other, formatv("that {0} is here, and no wait for it comes between "
                        "the two",
                        nounFor(earlier).split(' ').second)}},
       earlier.taint | later.taint});
}

void TmemShadow::touch(TmemAccess access) {
  access.issue = order.now(access.actor.warp);
  std::vector<TmemAccess> &list = accesses[access.cells.block];
  journal.outcome.work += 1 + list.size() / 4;
  erase_if(list, [&](const TmemAccess &earlier) {
    if (!earlier.cells.overlaps(access.cells))
      return false;
    if ((earlier.writes || access.writes) && !isOrdered(earlier, access))
      reportRace(earlier, access);
    if (!access.cells.covers(earlier.cells) ||
        (access.isMaybe && !earlier.isMaybe))
      return false;
    // Whoever waits for the later of two like ops has waited for the earlier.
    bool isAlike = earlier.actor.warp == access.actor.warp &&
                   earlier.actor.event->kind == access.actor.event->kind &&
                   isOfTensorCores(earlier) == isOfTensorCores(access);
    return (access.writes || !earlier.writes) &&
           (isAlike || !access.ending ||
            (access.writes &&
             order.isDone(earlier.ending, order.clockOf(access.actor.warp))));
  });
  list.push_back(access);
}
