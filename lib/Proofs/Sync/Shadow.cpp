//===- Shadow.cpp - Who last touched each byte of shared memory -----------===//

#include "Proofs/Sync/Shadow.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

static bool isOnBarrier(const Access &access) {
  return access.kind == Access::BarrierUse ||
         is_contained({Event::MBarrierInit, Event::MBarrierInvalidate},
                      (*access.site)->kind);
}

static bool isAtomic(const Access &access) {
  return (*access.site)->kind == Event::SharedAtomic;
}

static bool isStrong(const Access &access) {
  return isAtomic(access) || (*access.site)->has(Trait::Strong);
}

static bool isPlainStore(const Access &access) {
  return (*access.site)->kind == Event::SharedStore && !access.ending &&
         access.kind == Access::Write && !isStrong(access);
}

static StringRef nounFor(const Access &access) {
  if (access.kind == Access::BarrierUse)
    return "a use of the mbarrier";
  switch ((*access.site)->kind) {
  case Event::MBarrierInit:
    return "an mbarrier.init";
  case Event::MBarrierInvalidate:
    return "an mbarrier.inval";
  case Event::SharedAtomic:
    return "an atomic";
  case Event::Mma:
    return "an MMA";
  case Event::AsyncCopy:
  case Event::TmemStore:
    return "a copy";
  default:
    return access.kind == Access::Write ? "a store" : "a load";
  }
}

static StringRef verbFor(const Access &access) {
  return access.kind == Access::Write ? "writes" : "reads";
}

/// What ends an access, so that another may follow it.
static StringRef cureFor(const Access &access) {
  if (!access.ending)
    return "put a barrier between the two; in a ring, wait before the access "
           "and release after it";
  std::optional<AsyncQueue> queue = (*access.site)->queue;
  if (!queue)
    return "wait on the mbarrier of the copy before its bytes are used or "
           "filled again";
  switch (*queue) {
  case AsyncQueue::Copy:
    return "wait for the copy with cp.async.wait_group, and then pass a "
           "barrier";
  case AsyncQueue::Bulk:
    return "wait for the copy with cp.async.bulk.wait_group.read, and then "
           "pass a barrier, "
           "before its bytes are written again";
  case AsyncQueue::Wgmma:
    return "release the bytes only after a wgmma.wait_group that covers the "
           "MMA";
  case AsyncQueue::Tcgen05:
    return "release the bytes with a tcgen05.commit that follows the MMA";
  }
  llvm_unreachable("every queue has its case");
}

Shadow::Shadow(Journal &journal)
    : journal(journal), order(journal.order),
      granules(order.isKept() ? journal.setting.layout.packedBytes / kGranule *
                                    journal.setting.blocks()
                              : 0) {}

void Shadow::begin(Access access) {
  access.time = order.now(access.warp).time;
  accesses.push_back(access);
  newNodes.clear();
  writesSeen.clear();
}

size_t Shadow::indexOf(const Layout::Variable &variable, Place place) const {
  return size_t(place.block) * journal.setting.layout.packedBytes +
         variable.packedStart + (place.address - variable.start);
}

void Shadow::touch(const Layout::Variable &variable, Place place,
                   uint64_t bytes, unsigned lane) {
  here = place;
  hereLane = lane;
  hereBytes = bytes;
  for (size_t index = indexOf(variable, place), end = index + bytes;
       index < end;) {
    uint32_t &granule = granules[index / kGranule];
    size_t first = index % kGranule,
           count = std::min(kGranule - first, end - index);
    index += count;
    if (count == kGranule && !(granule & kSplit)) {
      granule = advance(granule);
      here.address += kGranule;
      hereBytes -= kGranule;
      continue;
    }
    if (!(granule & kSplit)) {
      if (freeSplits.empty()) {
        freeSplits.push_back(splits.size());
        splits.emplace_back();
      }
      splits[freeSplits.back()].fill(granule);
      granule = kSplit | freeSplits.back();
      freeSplits.pop_back();
    }
    std::array<List, kGranule> &lists = splits[granule & ~kSplit];
    for (List &list : MutableArrayRef(lists).slice(first, count)) {
      list = advance(list);
      ++here.address;
      --hereBytes;
    }
    if (first + count == kGranule && all_equal(lists)) {
      freeSplits.push_back(granule & ~kSplit);
      granule = lists.front();
    }
  }
}

void Shadow::touchChunks(const Layout::Variable &variable, unsigned block,
                         ArrayRef<uint32_t> addresses) {
  uint32_t *first =
      &granules[indexOf(variable, {block, variable.start}) / kGranule];
  for (uint32_t address : addresses) {
    uint32_t &granule = first[address / kGranule - variable.start / kGranule];
    if (!(granule & kSplit) && nodes[granule].advancedBy == accesses.size() - 1)
      granule = nodes[granule].advanced;
    else
      touch(variable, {block, address}, kGranule);
  }
}

Shadow::List Shadow::advance(List list) {
  // Each list remembers what the last access to come to it has made of it.
  auto current = uint32_t(accesses.size() - 1);
  if (nodes[list].advancedBy == current)
    return nodes[list].advanced;
  wasParticular = false;
  List next = check(list);
  if (!wasParticular) {
    nodes[list].advancedBy = current;
    nodes[list].advanced = next;
  }
  return next;
}

/// The lane of a store that wrote the byte, other than those in `ignored`.
static std::optional<unsigned> laneThatWrote(const StoredLanes &stored,
                                             Place place, Lanes ignored) {
  for (unsigned lane : BitsOf{stored.lanes & ~ignored})
    if (place.key() - stored.keys[lane] < stored.bytes)
      return lane;
  return std::nullopt;
}

bool Shadow::isOrdered(const Access &earlier) {
  const Access &current = accesses.back();
  if (earlier.ending)
    return &earlier == &current ||
           order.isDone(earlier.ending, order.clockOf(current.warp));
  if (earlier.warp != current.warp)
    return order.precedes(Stamp{earlier.warp, earlier.time}, current.warp);
  if (earlier.time != current.time || !earlier.stored || isStrong(earlier) ||
      isStrong(current) || !isAccess(*current.site->place.event) ||
      current.site->has(Operand::Lanes))
    return true;
  // With no __syncwarp between them, a lane need not see another's store.
  wasParticular = true;
  return &earlier != &current &&
         laneThatWrote(*earlier.stored, here, ~(1u << hereLane));
}

Shadow::Likeness Shadow::compareWith(const Access &earlier) {
  const Access &current = accesses.back();
  if (!isPlainStore(current) || !isPlainStore(earlier))
    return Likeness::Different;
  if (!current.stored || !earlier.stored || current.stored->values.empty() ||
      earlier.stored->values.empty())
    return Likeness::Unknown;
  wasParticular = true;
  auto byteOf = [&](const StoredLanes &stored,
                    unsigned lane) -> std::optional<uint64_t> {
    uint64_t index = here.key() - stored.keys[lane];
    if (stored.unknown >> lane & 1)
      return std::nullopt;
    return stored.taint & kFingerprint
               ? fingerprintOf(stored.values[lane], index)
               : uint8_t(stored.values[lane] >> 8 * index);
  };
  std::optional<uint64_t> own = byteOf(*current.stored, hereLane);
  std::optional<uint64_t> other =
      byteOf(*earlier.stored, *laneThatWrote(*earlier.stored, here, 0));
  if (own && own == other)
    return Likeness::Same;
  bool mayConverge =
      current.warp == earlier.warp && current.stored->taint & kExchanged;
  return own && other && !mayConverge ? Likeness::Different : Likeness::Unknown;
}

/// Whether all that could race with the earlier one would race with this one.
bool Shadow::replaces(const Access &earlier, bool isOrdered) const {
  const Access &current = accesses.back();
  if (current.kind != Access::Write) {
    Stream stream = order.streamOf(current.ending);
    isOrdered |= stream && stream == order.streamOf(earlier.ending) &&
                 earlier.ending <= current.ending;
    if (earlier.kind == Access::Write)
      return false;
  }
  return isOrdered && (!isStrong(current) || isStrong(earlier));
}

Shadow::List Shadow::check(List list) {
  const Access &current = accesses.back();
  bool writes = current.kind == Access::Write;
  SmallVector<Node, 16> entries;
  SmallVector<List, 16> places;
  for (List next = list; next; next = nodes[next].next) {
    entries.push_back(nodes[next]);
    places.push_back(next);
  }
  journal.outcome.work += 4 + entries.size();
  auto isWrite = [&](const Node &entry) {
    return accesses[entry.access].kind == Access::Write;
  };
  auto earlierWrites = make_filter_range(entries, isWrite);
  bool isTwin = current.site->isCompared && !earlierWrites.empty() &&
                all_of(earlierWrites, [&](const Node &entry) {
                  return compareWith(accesses[entry.access]) == Likeness::Same;
                });
  // A read needs only one of several stores of the same value before it.
  bool isSettled =
      isTwin || (!writes && any_of(entries, std::mem_fn(&Node::isTwin)) &&
                 any_of(earlierWrites, [&](const Node &entry) {
                   return isOrdered(accesses[entry.access]);
                 }));
  List result = 0;
  for (auto [entry, place] : zip(reverse(entries), reverse(places))) {
    const Access &earlier = accesses[entry.access];
    bool conflicts = (writes || isWrite(entry)) && !isSettled;
    bool ordered = isOrdered(earlier);
    if (!writes && current.ending && isWrite(entry))
      writesSeen.insert(entry.access);
    if (conflicts)
      ordered ? checkOrdered(earlier) : checkUnordered(earlier);
    // After a race, only the later write is followed up.
    bool isDropped =
        isTwin ? ordered && entry.isTwin
               : replaces(earlier, ordered || (writes && !isStrong(current)));
    if (isDropped || &earlier == &current)
      continue;
    result = entry.next == result ? place
                                  : share({entry.access, result, entry.isTwin});
  }
  return share({uint32_t(accesses.size() - 1), result, isTwin});
}

Shadow::List Shadow::share(Node node) {
  auto [entry, isNew] = newNodes.try_emplace(
      {2 * node.access + node.isTwin, node.next}, nodes.size());
  if (isNew)
    nodes.push_back(node);
  return entry->second;
}

bool Shadow::comeBefore(ArrayRef<uint32_t> writes, unsigned warp) const {
  return all_of(writes, [&](uint32_t index) {
    const Access &write = accesses[index];
    return write.ending ? order.isDone(write.ending, order.clockOf(warp))
                        : order.isFenced({write.warp, write.time}, warp);
  });
}

void Shadow::report(Rule rule, const Access &earlier, std::string message,
                    std::string remark, StringRef fix) {
  const Access &current = accesses.back();
  const Event *event = current.site->place.event;
  if (current.isMaybe || earlier.isMaybe)
    return journal.doubt(
        event, "an access that data decides on may race with the one at " +
                   framesOf(*earlier.site->place.event, journal.setting)
                       .front()
                       .str());
  journal.add(current.warp, {rule,
                             event,
                             std::move(message),
                             fix.str(),
                             {{earlier.site->place.event, std::move(remark)}},
                             current.taint | earlier.taint,
                             current.isInferred || earlier.isInferred});
}

void Shadow::checkOrdered(const Access &earlier) {
  const Access &current = accesses.back();
  const Event *event = current.site->place.event,
              *other = earlier.site->place.event;
  if (current.kind == Access::BarrierUse && !isOnBarrier(earlier) &&
      journal.isNew(Rule::BarrierMisuse, other))
    report(Rule::BarrierMisuse, earlier,
           formatv("{0} uses {1} after {2} has overwritten it",
                   journal.nameOf(current.warp), journal.nameOfBarrier(here),
                   nounFor(earlier)),
           journal.nameOf(earlier.warp) + " overwrites it here",
           "give the barrier bytes of its own");
  if (current.kind == Access::Read && event->has(Trait::AsyncProxy) &&
      !earlier.ending && isAccess(*other) &&
      !order.isFenced({earlier.warp, earlier.time}, current.warp) &&
      journal.isNew(Rule::ProxyFenceMissing, event))
    report(Rule::ProxyFenceMissing, earlier,
           formatv("{0} of {1} reads {2}{3} through the async proxy, with no "
                   "fence.proxy.async after "
                   "the store that wrote them",
                   nounFor(current), journal.nameOf(current.warp),
                   journal.setting.layout.nameOfBytes(
                       here.address, std::min<uint64_t>(hereBytes, kGranule)),
                   journal.inBlock(here.block)),
           journal.nameOf(earlier.warp) + " stores them here",
           "run fence.proxy.async in each thread that stores, after its stores "
           "and before the barrier");
}

void Shadow::checkUnordered(const Access &earlier) {
  const Access &current = accesses.back();
  const Event *event = current.site->place.event,
              *other = earlier.site->place.event;
  if (isStrong(current) && isStrong(earlier)) {
    if (current.site->result || earlier.site->result) {
      journal.doubt(event, "the order in which warps reach an atomic or "
                           "volatile access decides what they do next");
      journal.outcome.missesOrder = true;
    }
    return;
  }
  if ((isStrong(current) && !isAtomic(current)) ||
      (isStrong(earlier) && !isAtomic(earlier)))
    return journal.doubt(
        event,
        "a volatile access and an ordinary one have no barrier between them");
  Likeness likeness = compareWith(earlier);
  if (likeness == Likeness::Unknown &&
      !(current.site->isCompared && earlier.site->isCompared))
    journal.outcome.storesToCompare.insert_range(ArrayRef{event, other});
  if (likeness == Likeness::Unknown && event->origin == other->origin)
    return journal.doubt(event,
                         "two threads store to the same bytes, and kopt cannot "
                         "tell whether they store the same value");
  if (likeness != Likeness::Same)
    reportRace(earlier);
}

void Shadow::reportRace(const Access &earlier) {
  const Access &current = accesses.back();
  const Event *event = current.site->place.event,
              *other = earlier.site->place.event;
  bool isMisuse = isOnBarrier(current) || isOnBarrier(earlier);
  Rule rule = isMisuse ? Rule::BarrierMisuse : Rule::SmemRace;
  if (!current.isMaybe && !earlier.isMaybe &&
      !journal.isNew(rule, event, other))
    return;
  if ((current.isMaybe || earlier.isMaybe) && !journal.outcome.doubt.empty())
    return;
  bool isOwnWarp = earlier.warp == current.warp && !earlier.ending;
  std::string who = journal.nameOf(current.warp);
  std::string whom =
      isOwnWarp ? "another of its lanes" : journal.nameOf(earlier.warp);
  if (isMisuse)
    return report(rule, earlier,
                  formatv("nothing orders {0} by {1} after {2} by {3}, on {4}",
                          nounFor(current), who, nounFor(earlier), whom,
                          journal.nameOfBarrier(here)),
                  (nounFor(earlier) + " by " + whom + " is here").str(),
                  "put a barrier of all that use it between the two; if other "
                  "blocks do, that is the cluster's");
  report(
      rule, earlier,
      formatv("{0} of {1} {2} {3}{4} while {5} of {6} may still {7} {8}",
              nounFor(current), who, verbFor(current),
              journal.setting.layout.nameOfBytes(
                  here.address, std::min<uint64_t>(hereBytes, kGranule)),
              journal.inBlock(here.block), nounFor(earlier), whom,
              verbFor(earlier).drop_back(), hereBytes > 1 ? "them" : "it"),
      formatv("that {0} is here, and no wait or barrier comes between the two",
              nounFor(earlier).split(' ').second),
      &earlier == &current
          ? "give each lane bytes of its own, or let only one store"
      : isOwnWarp ? "put a __syncwarp between the two"
                  : cureFor(earlier));
}

const Access *Shadow::lastWriteOf(size_t index) const {
  uint32_t granule = granules[index / kGranule];
  List list =
      granule & kSplit ? splits[granule & ~kSplit][index % kGranule] : granule;
  for (; list; list = nodes[list].next)
    if (const Access &access = accesses[nodes[list].access];
        access.kind == Access::Write)
      return &access;
  return nullptr;
}

uint64_t Shadow::versionOf(const Layout::Variable &variable,
                           Place place) const {
  const Access *write = lastWriteOf(indexOf(variable, place));
  return write ? write - accesses.data() : 0;
}

uint64_t Shadow::bytesWrittenAlike(const Layout::Variable &variable,
                                   Place place, uint64_t most) const {
  auto mannerAt = [&](uint64_t offset) {
    const Access *write = lastWriteOf(indexOf(variable, place) + offset);
    if (!write)
      return std::tuple(Event::Unknown, false, 0u);
    return std::tuple((*write->site)->kind, write->site->has(Operand::Lanes),
                      write->stored ? write->stored->bytes : 0);
  };
  auto first = mannerAt(0);
  uint64_t bytes = kGranule;
  const uint32_t *granule = &granules[indexOf(variable, place) / kGranule];
  for (; bytes < most && std::get<0>(first) != Event::Unknown;
       bytes += kGranule, ++granule)
    if (granule[1] != granule[0] && mannerAt(bytes) != first)
      break;
  return std::min(bytes, most);
}
