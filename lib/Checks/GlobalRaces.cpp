//===- GlobalRaces.cpp - Accesses to global memory that nothing orders ----===//
//
// Two accesses race if one writes, `GridOrder` does not order them, and they
// are not both strong in a scope that includes both threads. That is a data
// race in the PTX ISA's memory model. Stores of the same value do not race.
//
// A copy's write lasts until it is waited for, but its read counts only at its
// start, so a race with that read can be missed. A load does not race if its
// warp stores nothing derived from it, as with Triton's spare warps.
//
//===----------------------------------------------------------------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

using Entry = GlobalHistory::Entry;
using Cell = GlobalHistory::Cell;

static Accessor describe(const GlobalAccess &access, uint64_t cluster,
                         Stamp now) {
  const Step &step = access.step;
  Accessor accessor{&step.site, cluster,         now, step.lanes, access.kind,
                    {},         step.isCertain()};
  const event::Access *ordinary = step.event().asAccess();
  if (access.kind == GlobalAccess::Atomic || (ordinary && ordinary->isStrong))
    accessor.scope = ordinary ? ordinary->scope : MemoryScope::Gpu;
  else if (step.site.isGuessForAtomic)
    accessor.scope = MemoryScope::Gpu;
  if (step.as<event::BulkCopy>() && access.kind != GlobalAccess::Read)
    accessor.stamp.time = Accessor::kUnfinished;
  return accessor;
}

static StringRef verbFor(const Accessor &accessor) {
  constexpr StringLiteral kVerbs[] = {"reads", "writes", "updates"};
  return kVerbs[accessor.kind];
}

namespace {

class GlobalRaces : public Check {
public:
  explicit GlobalRaces(CheckContext &context)
      : Check(context), history(context.launch->history),
        gridOrder(*context.gridOrder), work(context.work),
        copies(run.warps.size()) {}

  EventKinds watchedKinds() const override {
    return kindsOf<event::BulkCopy, event::GroupCommit, event::GroupWait>();
  }

  void onInstruction(const Step &step) override {
    const auto *commit = step.as<event::GroupCommit>();
    const auto *wait = step.as<event::GroupWait>();
    Copies &own = copies[step.warp.index];
    if (step.as<event::BulkCopy>())
      lastAccessors.erase({&step.site, step.warp.index});
    for (unsigned lane :
         BitsOf{commit && commit->queue == AsyncQueue::Bulk ? step.lanes : 0})
      ++own.groups[lane];
    if (!wait || wait->queue != AsyncQueue::Bulk || wait->isForReads)
      return;
    erase_if(own.unfinished, [&](const Copy &copy) {
      bool ends = step.lanes >> copy.lane & 1 &&
                  own.groups[copy.lane] - copy.group > wait->pending;
      if (ends)
        history[copy.accessor].stamp = order.now(step.warp.index);
      return ends;
    });
  }

  void onGlobalAccess(const GlobalAccess &given) override {
    if (!given.array.storage->isWritten)
      return;
    access = &given;
    Lanes lanes = given.lanes & given.step.lanesThatUse();
    std::optional<uint32_t> index = lanes ? findAccessor() : std::nullopt;
    if (!index)
      return;
    later = history[*index];
    reliesOnGuess |= later.site->isGuessForAtomic;
    uint64_t lastAddress = 0;
    for (unsigned lane : BitsOf{lanes}) {
      // The first of the lanes that read one address represents them all.
      if (std::exchange(lastAddress, given.addresses[lane]) ==
              given.addresses[lane] &&
          later.kind != GlobalAccess::Write)
        continue;
      entry = {*index, lane};
      touchCells();
    }
  }

private:
  using WarpSite = std::pair<const Site *, unsigned>;

  struct Copy {
    uint32_t accessor, lane, group;
  };
  /// A warp's bulk copies into global memory.
  struct Copies {
    std::array<uint32_t, kWarpSize> groups = {};
    std::vector<Copy> unfinished;
  };

  std::optional<uint32_t> findAccessor() {
    const Step &step = access->step;
    Accessor next =
        describe(*access, gridOrder.cluster, order.now(step.warp.index));
    uint32_t &last = lastAccessors[{&step.site, step.warp.index}];
    // Each strong access needs an index of its own, so its accessor is not
    // reused.
    if (const Accessor &known = history[last];
        last && known.stamp.time == next.stamp.time &&
        known.lanes == next.lanes && known.kind == next.kind &&
        known.isCertain == next.isCertain &&
        (!next.scope || !step.event().asAccess()))
      return last;
    std::optional<uint32_t> index = history.add(next);
    work += sizeof(Accessor) / kBytesPerWork;
    if (!index)
      markUnproven(step.site.event,
                   "the launch has too many accesses to global memory to keep");
    else if (Copies &own = copies[step.warp.index];
             next.stamp.time == Accessor::kUnfinished)
      own.unfinished.push_back(
          {*index, step.firstLane(), own.groups[step.firstLane()]});
    last = index.value_or(0);
    return index;
  }

  void touchCells() {
    uint64_t first = access->addresses[entry.lane()];
    for (address = first; address < first + access->bytes;) {
      auto [cells, width] = history.cellsAt(
          access->array.storage, access->array.offsetOf(address),
          first + access->bytes - address, work);
      for (Cell &cell : cells) {
        if (later.kind == GlobalAccess::Read)
          read(cell);
        else
          write(cell, !access->changes ||
                          access->changes[entry.lane()] >>
                                  std::min<uint64_t>(address - first, 31) &
                              maskTrailingOnes<uint32_t>(width));
        address += width;
      }
    }
  }

  void read(Cell &cell) {
    auto [others, strong] = history.entriesOf(cell.writes);
    // The stores all wrote the same value, so following any of them is enough.
    bool followsStore = false;
    std::optional<Entry> unordered;
    for (Entry earlier : reverse(others)) {
      if (history[earlier.accessor()].kind == GlobalAccess::Atomic) {
        compareWith(cell, earlier);
        continue;
      }
      followsStore = isCompatible(earlier);
      if (followsStore)
        break;
      unordered = earlier;
    }
    if (unordered && !followsStore)
      compareWith(cell, *unordered);
    compareWithStrong(cell, strong, [&](const Accessor &earlier) {
      return earlier.kind == GlobalAccess::Atomic || !followsStore;
    });
    auto [reads, strongReads] = history.entriesOf(cell.reads);
    if (reads.size() == 1 && strongReads.empty() && !later.scope &&
        !history[reads[0].accessor()].scope && isOrdered(reads[0]))
      history.clear(cell.reads);
    history.append(cell.reads, entry, work);
  }

  void write(Cell &cell, bool changes) {
    if (!cell.writes.first.bits && !cell.reads.first.bits)
      return history.append(cell.writes, entry, work);
    auto [others, strong] = history.entriesOf(cell.writes);
    auto [reads, strongReads] = history.entriesOf(cell.reads);
    if (!changes && cell.writes.first.bits) {
      compareWithStrong(cell, strong, [](const Accessor &earlier) {
        return earlier.kind == GlobalAccess::Atomic;
      });
      if (!reads.empty() &&
          history[reads[0].accessor()].kind != GlobalAccess::Read)
        compareWith(cell, reads[0]);
      return history.append(cell.writes, entry, work);
    }
    auto always = [](const Accessor &) { return true; };
    for (Entry earlier : others)
      compareWith(cell, earlier);
    compareWithStrong(cell, strong, always);
    for (Entry earlier : reads)
      if (history[earlier.accessor()].kind == GlobalAccess::Read)
        compareWith(cell, earlier);
    compareWithStrong(cell, strongReads, always);
    if (later.kind == GlobalAccess::Write) {
      Entry overwritten = others.empty() ? Entry() : others.back();
      history.clear(cell.writes);
      history.clear(cell.reads);
      // A later store of the new value has to come after the old value too.
      cell.reads.first = overwritten;
    }
    history.append(cell.writes, entry, work);
  }

  /// Whether the earlier access precedes the current one in every schedule.
  bool isOrdered(Entry earlier) {
    const Accessor &theirs = history[earlier.accessor()];
    unsigned warp = later.stamp.warp;
    if (theirs.cluster != later.cluster || theirs.stamp.warp != warp)
      return gridOrder.precedes(theirs.cluster, theirs.stamp, warp);
    if (theirs.stamp.time != order.now(warp).time)
      return theirs.stamp.time != Accessor::kUnfinished;
    if (earlier.lane() == entry.lane())
      return true;
    if (theirs.kind == GlobalAccess::Write ||
        !(theirs.lanes >> entry.lane() & 1))
      return false;
    reliesOnLockstep |= theirs.kind == GlobalAccess::Read &&
                        later.kind != GlobalAccess::Read && !theirs.scope;
    return true;
  }

  MemoryScope scopeShared(const Accessor &earlier) const {
    return earlier.cluster != later.cluster ? MemoryScope::Gpu
           : run.shape.rankOf(earlier.stamp.warp) !=
                   run.shape.rankOf(later.stamp.warp)
               ? MemoryScope::Cluster
               : MemoryScope::Block;
  }

  bool isCompatible(Entry earlier) {
    const Accessor &theirs = history[earlier.accessor()];
    ++work;
    return isOrdered(earlier) ||
           (theirs.scope && later.scope &&
            std::min(*theirs.scope, *later.scope) >= scopeShared(theirs));
  }

  /// The last strong access to the cell whose result was used, and which
  /// precedes the current access. It has observed the strong writes before it.
  uint32_t findLastObserver(const Cell &cell) {
    uint32_t last = 0;
    for (const GlobalHistory::List *list : {&cell.writes, &cell.reads}) {
      auto [others, strong] = history.entriesOf(*list);
      for (Entry next : concat<const Entry>(others, strong))
        if (const Accessor &theirs = history[next.accessor()];
            next.accessor() > last && theirs.scope &&
            !theirs.site->results.empty() && isOrdered(next))
          last = next.accessor();
    }
    return last;
  }

  void compareWith(const Cell &cell, Entry earlier) {
    if (isCompatible(earlier))
      return;
    const Accessor &theirs = history[earlier.accessor()];
    if (theirs.scope && theirs.kind != GlobalAccess::Read &&
        theirs.stamp.time != Accessor::kUnfinished &&
        (!later.scope || later.scope >= theirs.scope) &&
        theirs.scope >= scopeShared(theirs)) {
      if (std::exchange(observed, {entry.bits, address}) !=
          std::pair(entry.bits, address))
        lastObserver = findLastObserver(cell);
      if (earlier.accessor() <= lastObserver)
        return;
    }
    reportRace(earlier);
  }

  template <typename Filter>
  void compareWithStrong(const Cell &cell, ArrayRef<Entry> entries,
                         Filter conflicts) {
    if (later.isStrongForAll())
      return;
    // For strong stores of the same value too, following any of them is enough.
    bool followsStore =
        later.kind == GlobalAccess::Read && any_of(entries, [&](Entry earlier) {
          return history[earlier.accessor()].kind == GlobalAccess::Write &&
                 isOrdered(earlier);
        });
    for (Entry earlier : entries)
      if (const Accessor &theirs = history[earlier.accessor()];
          conflicts(theirs) &&
          !(followsStore && theirs.kind == GlobalAccess::Write))
        compareWith(cell, earlier);
  }

  std::pair<std::string, StringRef> explain(const Accessor &earlier) const {
    if (earlier.stamp.time == Accessor::kUnfinished)
      return {"that copy may still be writing",
              "wait for the copy with cp.async.bulk.wait_group, without .read, "
              "before its bytes are used; or give each copy bytes of its own"};
    if (earlier.scope && later.scope)
      return {"the scope of one access does not include the other thread",
              "give both accesses a scope that includes both threads, such as "
              ".gpu"};
    if (gridOrder.lacksOnlyFence(earlier.cluster, earlier.stamp))
      return {"this block has read a flag that was set after that access, but "
              "with no acquiring fence",
              "put a fence, such as __threadfence(), after the flag is read, "
              "or read it with acquire; a barrier then extends the ordering to "
              "the block"};
    if (scopeShared(earlier) != MemoryScope::Block)
      return {"nothing orders the two",
              "give each block elements of its own, or use atomics; to pass "
              "data between blocks, fence before a flag is set and again after "
              "it is read"};
    if (earlier.stamp.warp == later.stamp.warp)
      return {"nothing orders the two", "give each lane elements of its own, "
                                        "or put a __syncwarp between the two"};
    return {"no barrier comes between the two",
            "give each thread elements of its own, or put a barrier between "
            "the two"};
  }

  void reportRace(Entry earlier) {
    const Accessor &theirs = history[earlier.accessor()];
    const Event *event = later.site->event, *other = theirs.site->event;
    if (!later.isCertain || !theirs.isCertain || gridOrder.isOrderUnknown()) {
      if (!seen.unproven)
        markUnproven(
            event,
            "data that kopt does not have decides whether this access races "
            "with the one at " +
                names.locationOf(*other).str(),
            access->step.warp.unknownBranchTaint);
      return;
    }
    const Accessor &reader = later.kind == GlobalAccess::Read ? later : theirs;
    WarpSite load{reader.site, reader.stamp.warp};
    bool mayBeDropped = reader.kind == GlobalAccess::Read &&
                        reader.cluster == later.cluster &&
                        reader.site->storesOfValue;
    if (!isNew(Rule::GlobalRace, event, other) ||
        (mayBeDropped && racesOfLoads.contains(load)))
      return;
    std::string whom =
        run.nameOfThread(theirs.stamp.warp, earlier.lane(), theirs.cluster);
    auto [reason, fix] = explain(theirs);
    bool bothStore =
        later.kind == GlobalAccess::Write && theirs.kind == GlobalAccess::Write;
    Fault fault{
        Rule::GlobalRace,
        access->step.actor(),
        formatv("{0} {1} {2}, which {3} {4}{5}",
                run.nameOfThread(later.stamp.warp, entry.lane()),
                verbFor(later), Names::ofElements(access->array, address, 1),
                whom, verbFor(theirs), bothStore ? " with another value" : ""),
        fix.str(),
        {{other,
          formatv("{0} {1} it here, and {2}", whom, verbFor(theirs), reason)}},
        0,
        other};
    fault.namesBlock = true;
    if (mayBeDropped)
      racesOfLoads.insert({load, std::move(fault)});
    else
      report(std::move(fault));
  }

  bool hasStoredValueOf(WarpSite load) const {
    return any_of(make_first_range(lastAccessors), [&](WarpSite done) {
      return done.second == load.second &&
             is_contained(*load.first->storesOfValue, done.first->call);
    });
  }

  void onEnd() override {
    for (auto &[load, fault] : racesOfLoads)
      if (hasStoredValueOf(load))
        report(std::move(fault));
    if (reliesOnLockstep)
      assume("lanes that load from global memory together have done so before "
             "one of them stores");
    if (reliesOnGuess)
      assume("an ordinary load may race with atomics if it only guesses a "
             "value for one that follows");
  }

  GlobalHistory &history;
  GridOrder &gridOrder;
  uint64_t &work;
  DenseMap<WarpSite, uint32_t> lastAccessors;
  /// These are reported at the end, once it is known what each warp has stored.
  MapVector<WarpSite, Fault> racesOfLoads;
  std::vector<Copies> copies;
  bool reliesOnLockstep = false, reliesOnGuess = false;

  // The fields below describe the current access.
  const GlobalAccess *access = nullptr;
  Accessor later;
  Entry entry;
  uint64_t address = 0;
  /// The entry and the address for which `lastObserver` holds.
  std::pair<uint32_t, uint64_t> observed;
  uint32_t lastObserver = 0;
};

} // namespace

std::unique_ptr<Check> exec::createGlobalRaces(CheckContext &context) {
  return std::make_unique<GlobalRaces>(context);
}
