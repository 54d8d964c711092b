//===- AccessHistory.cpp - Who last touched each byte of shared memory ----===//

#include "Checks/AccessHistory.h"

#include "Device/FragmentLayout.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

StringRef PastAccess::noun() const {
  if (kind == SharedAccess::BarrierUse)
    return "a use of the mbarrier";
  if (kind == SharedAccess::BarrierInit)
    return event().is<event::MBarrierInit>() ? "an mbarrier.init"
                                             : "an mbarrier.inval";
  if (event().is<event::Wgmma, event::TmemMma>())
    return "an MMA";
  if (event()
          .is<event::ThreadCopy, event::BulkCopy, event::TmemCopy,
              event::TryCancel>())
    return "a copy";
  return isAtomic ? "an atomic" : writes() ? "a store" : "a load";
}

bool PastAccess::isSameInit(const PastAccess &other) const {
  const auto *init = event().as<event::MBarrierInit>();
  return init && site == other.site &&
         isa<ConstantInt>(inputsOf(*site->call)[init->count.position]);
}

AccessHistory::AccessHistory(Run &run)
    : run(run), order(run.device.order), work(run.outcome.work),
      hasAsyncWrites(any_of(run.program.sites,
                            [](const Site &site) {
                              return site.event->is<event::BulkCopy>() &&
                                     site.event->as<event::BulkCopy>()->to;
                            })),
      granules(size_t(run.setup.layout.packedBytes / kGranule) *
               run.shape.blocks()) {}

/// A value that is unknown gets a fingerprint that no other store has.
static Scalar valueOrFingerprint(const Step &step, Input input, unsigned lane,
                                 uint64_t serial) {
  if (Scalar value = step[input].scalarIn(lane); value.value)
    return value;
  return {fingerprintOf(serial, input.position * kWarpSize + lane),
          kFingerprint | kExchanged};
}

/// The lanes of a butterfly add in different orders. So if several store an
/// unknown value to one address, the first lane represents them all. Known
/// integers are compared exactly.
static Scalar valueStored(const Step &step, Input input,
                          const LaneRecord &record, unsigned lane,
                          uint64_t serial) {
  unsigned first = lane & ~step.site.butterflyBits;
  bool usesFirstLane = step[input].unusable() >> lane & 1 &&
                       record.lanes >> first & 1 &&
                       record.keys[first] == record.keys[lane];
  return valueOrFingerprint(step, input, usesFirstLane ? first : lane, serial);
}

/// For stmatrix, each row's elements are attributed to the lane that supplies
/// the row's address.
static void recordMatrices(const Step &step, const event::MemoryStore &store,
                           uint64_t serial, LaneRecord &record) {
  record.values.resize(size_t(kLaneRows) * kWarpSize);
  for (auto [matrix, input] :
       enumerate(ArrayRef(store.values).take_front(kWarpSize / kLaneRows))) {
    for (unsigned index = 0; index < 2 * kWarpSize; ++index) {
      unsigned lane = index / 2, half = index % 2;
      auto [sourceLane, offset] = placeInMatrix(store, matrix, lane, half);
      if (step[input].unusable() >> lane & 1)
        lane &= ~step.site.butterflyBits;
      Scalar value = valueOrFingerprint(step, input, lane, serial);
      value.value = value.taint & kFingerprint
                        ? fingerprintOf(*value.value, half)
                        : uint16_t(*value.value >> 16 * half);
      record.values[offset / sizeof(uint16_t) * kWarpSize + sourceLane] = value;
    }
  }
}

const LaneRecord *AccessHistory::recordLanes(const SharedAccess &access) {
  const Step &step = access.step;
  if (access.kind != SharedAccess::Write ||
      !(access.isByLane || step.site.isCompared) || access.isStrong)
    return nullptr;
  LaneRecord &record = laneRecords.emplace_back(
      LaneRecord{access.present, unsigned(access.bytes)});
  for (unsigned lane : BitsOf{access.present})
    record.keys[lane] = access.targets[lane].place.key();
  const auto *store =
      step.site.isCompared ? step.as<event::MemoryStore>() : nullptr;
  if (store && store->matrixRows)
    recordMatrices(step, *store, laneRecords.size(), record);
  else if (store && store->elementBytes <= sizeof(uint64_t))
    for (Input value : store->values)
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        record.values.push_back(
            valueStored(step, value, record, lane, laneRecords.size()));
  return &record;
}

/// All warps of a wgmma read the same B. If this warp is also ordered after the
/// writes that the first warp found there, its read can reveal nothing new.
bool AccessHistory::isCoveredByFirstIssue(const SharedAccess &access) const {
  auto found = writesUnderB.find(access.ending);
  const Clock &clock = order.clockOf(access.step.warp.index);
  return access.isRepeated && found != writesUnderB.end() &&
         all_of(found->second, [&](uint32_t index) {
           const PastAccess &write = accesses[index];
           return write.ending
                      ? order.isDone(write.ending, clock)
                      : run.device.asyncFences.separates(
                            {write.stamp, true, access.step.warp.rank}, clock);
         });
}

/// A real launch can be long, and few of its accesses are still in any list.
void AccessHistory::collectGarbage() {
  std::vector<Node> keptNodes(1);
  std::vector<PastAccess> keptAccesses(1);
  std::deque<LaneRecord> keptRecords;
  std::vector<List> newLists(nodes.size());
  std::vector<uint32_t> newIndices(accesses.size());
  auto keepAccess = [&](uint32_t index) {
    PastAccess &own = keptAccesses.emplace_back(accesses[index]);
    if (own.lanes)
      own.lanes = &keptRecords.emplace_back(*own.lanes);
    return keptAccesses.size() - 1;
  };
  auto keep = [&](List &list) {
    SmallVector<List, 16> pending;
    for (List next = list; next && !newLists[next]; next = nodes[next].next)
      pending.push_back(next);
    for (List next : reverse(pending)) {
      const Node &node = nodes[next];
      uint32_t &index = newIndices[node.access];
      index = index ? index : keepAccess(node.access);
      newLists[next] = keptNodes.size();
      keptNodes.push_back({index, newLists[node.next], node.storesSameValue});
    }
    list = newLists[list];
  };
  for (uint32_t &granule : granules)
    if (granule & kSplit)
      for_each(splits[granule & ~kSplit], keep);
    else
      keep(granule);
  // Keep the last access, which holds the access count.
  keepAccess(accesses.size() - 1);
  nodes = std::move(keptNodes);
  accesses = std::move(keptAccesses);
  laneRecords = std::move(keptRecords);
  writesUnderB.clear();
  nodesAtNextCollection = std::max(nodesAtNextCollection, 2 * nodes.size());
}

void AccessHistory::onSharedAccess(const SharedAccess &access) {
  if (run.real && nodes.size() > nodesAtNextCollection)
    collectGarbage();
  if (isCoveredByFirstIssue(access))
    return;
  const Step &step = access.step;
  accesses.push_back(
      {&step.site, recordLanes(access), access.taint, accessCount() + 1,
       order.now(step.warp.index), access.ending,
       access.targets[countr_zero(access.present)].place.address, access.kind,
       step.isCertain(), access.isByLane, access.isAtomic, access.isStrong,
       access.viaAsyncProxy, access.isSizeInferred});
  newNodes.clear();
  changes = access.changes;
  keepsValue = false;
  writesSeen.clear();
  if (!access.chunks.empty()) {
    touchChunks(access.targets[0], access.chunks);
    // B is reported after A, so its writes are the ones that remain.
    if (step.as<event::Wgmma>() && !access.isRepeated &&
        run.blockOf(step.warp).warpgroups[step.warp.warpgroup()].isFirstToIssue(
            step.warp.inWarpgroup()))
      writesUnderB[access.ending].assign(writesSeen.begin(), writesSeen.end());
    return;
  }
  // Among adjacent lanes that read one address, two represent the others. Among
  // lanes that store one value there, one does.
  uint32_t lastKey = UINT32_MAX;
  unsigned repeats = 0;
  for (unsigned index : BitsOf{access.present}) {
    uint32_t key = access.targets[index].place.key();
    repeats = std::exchange(lastKey, key) == key ? repeats + 1 : 0;
    if (changes ? repeats && !changes[index]
                : run.real && repeats > 1 && access.kind == SharedAccess::Read)
      continue;
    hereLane = index;
    touch(access.targets[index], access.bytes);
  }
}

size_t AccessHistory::indexOf(Target target) const {
  return size_t(target.place.block) * run.setup.layout.packedBytes +
         target.packedOffset();
}

void AccessHistory::touch(Target target, uint64_t bytes) {
  here = target.place;
  hereBytes = bytes;
  auto lookAt = [&](unsigned count) {
    uint64_t offset = std::min<uint64_t>(bytes - hereBytes, 31);
    keepsValue = changes && !(changes[hereLane] >> offset &
                              maskTrailingOnes<uint32_t>(count));
  };
  for (size_t index = indexOf(target), end = index + bytes; index < end;) {
    uint32_t &granule = granules[index / kGranule];
    size_t first = index % kGranule,
           count = std::min(kGranule - first, end - index);
    index += count;
    if (count == kGranule && !(granule & kSplit)) {
      lookAt(kGranule);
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
      lookAt(1);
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

void AccessHistory::touchChunks(Target first, ArrayRef<uint32_t> addresses) {
  const Layout::Variable &variable = *first.variable;
  uint32_t *start =
      &granules[indexOf({{first.place.block, variable.start}, &variable}) /
                kGranule];
  uint32_t current = updateKey();
  for (uint32_t address : addresses) {
    uint32_t &granule = start[address / kGranule - variable.start / kGranule];
    if (!(granule & kSplit) && nodes[granule].advancedBy == current)
      granule = nodes[granule].advanced;
    else
      touch({{first.place.block, address}, &variable}, kGranule);
  }
}

AccessHistory::List AccessHistory::advance(List list) {
  if (nodes[list].advancedBy == updateKey())
    return nodes[list].advanced;
  dependsOnLaneOrByte = false;
  List next = update(list);
  if (!dependsOnLaneOrByte) {
    nodes[list].advancedBy = updateKey();
    nodes[list].advanced = next;
  }
  return next;
}

/// The lane that wrote the byte, other than those in `ignored`.
static std::optional<unsigned> laneThatWrote(const LaneRecord &record,
                                             Place place, Lanes ignored) {
  for (unsigned lane : BitsOf{record.lanes & ~ignored})
    if (place.key() - record.keys[lane] < record.bytes)
      return lane;
  return std::nullopt;
}

bool AccessHistory::isOrdered(const PastAccess &earlier) {
  const PastAccess &later = accesses.back();
  unsigned warp = later.stamp.warp;
  auto isOwnLane = [&] {
    dependsOnLaneOrByte = true;
    return &earlier != &later &&
           laneThatWrote(*earlier.lanes, here, ~(1u << hereLane));
  };
  bool goesByLane = earlier.lanes && earlier.isByLane && later.isByLane &&
                    !later.isStrong && earlier.stamp.warp == warp;
  // A wait for cp.async makes the bytes visible only to the lane that copied
  // them.
  if (earlier.ending)
    return &earlier == &later ||
           (order.isDone(earlier.ending, order.clockOf(warp)) &&
            (!goesByLane || order.isDoneForAllLanes(earlier.ending, warp) ||
             isOwnLane()));
  // With no __syncwarp between them, a lane need not see another's store.
  if (earlier.stamp.warp == warp)
    return !goesByLane || later.ending ||
           earlier.stamp.time != later.stamp.time || isOwnLane();
  if (earlier.isOnBarrier() || earlier.event().is<event::TmemAlloc>())
    return order.precedes(earlier.stamp, warp);
  return order.precedes(earlier.stamp, warp,
                        run.warps[earlier.stamp.warp].rank == here.block
                            ? Ordered::OwnAccesses
                            : Ordered::PeerAccesses);
}

static bool isPlainStore(const PastAccess &access) {
  return access.kind == SharedAccess::Write && !access.ending &&
         !access.isStrong &&
         access.event()
             .is<event::MemoryStore, event::SharedFill, event::FragmentAccess,
                 event::MapEdit>();
}

/// The byte that the lane stored at the place, or a fingerprint of it.
static Scalar byteStoredBy(const LaneRecord &record, unsigned lane,
                           Place place) {
  unsigned elementBytes = record.bytes / (record.values.size() / kWarpSize);
  unsigned offset = place.key() - record.keys[lane],
           byte = offset % elementBytes;
  Scalar element = record.values[offset / elementBytes * kWarpSize + lane];
  if (element.value)
    element.value = element.taint & kFingerprint
                        ? fingerprintOf(*element.value, byte)
                        : uint8_t(*element.value >> 8 * byte);
  return element;
}

AccessHistory::Likeness AccessHistory::compareWith(const PastAccess &earlier) {
  const PastAccess &later = accesses.back();
  if (!isPlainStore(later) || !isPlainStore(earlier))
    return Likeness::Different;
  // With values, memory holds what the earlier one has stored.
  if (run.real)
    return keepsValue ? Likeness::Same : Likeness::Different;
  if (!later.lanes || !earlier.lanes || later.lanes->values.empty() ||
      earlier.lanes->values.empty())
    return Likeness::Unknown;
  dependsOnLaneOrByte = true;
  Scalar own = byteStoredBy(*later.lanes, hereLane, here);
  Scalar other = byteStoredBy(*earlier.lanes,
                              *laneThatWrote(*earlier.lanes, here, 0), here);
  if (own.value == other.value)
    return Likeness::Same;
  // Two ways to compute something need not give two values.
  Taint both = own.taint | other.taint;
  bool mayConverge =
      both & kExchanged &&
      (later.stamp.warp == earlier.stamp.warp || later.site == earlier.site);
  return mayConverge ? Likeness::Unknown : Likeness::Different;
}

/// Whether every access that conflicts with `earlier` also conflicts with the
/// current one, so that `earlier` can be dropped.
bool AccessHistory::replaces(const PastAccess &earlier, bool isOrdered) const {
  const PastAccess &later = accesses.back();
  if (!later.writes()) {
    if (earlier.writes() ||
        (hasAsyncWrites && !earlier.ending && !earlier.isOnBarrier() &&
         (earlier.site != later.site ||
          earlier.stamp.warp != later.stamp.warp)))
      return false;
    Stream stream = order.streamOf(later.ending);
    isOrdered |= stream && stream == order.streamOf(earlier.ending) &&
                 earlier.ending <= later.ending;
  }
  return isOrdered && (!later.isStrong || earlier.isStrong);
}

AccessHistory::List AccessHistory::update(List list) {
  const PastAccess &later = accesses.back();
  SmallVector<List, 16> entries;
  for (List next = list; next; next = nodes[next].next)
    entries.push_back(next);
  work += 4 + entries.size();
  auto accessOf = [&](List entry) -> const PastAccess & {
    return accesses[nodes[entry].access];
  };
  auto writes = make_filter_range(
      entries, [&](List entry) { return accessOf(entry).writes(); });

  bool storesSameValue =
      (later.site->isCompared || keepsValue) && !writes.empty() &&
      all_of(writes, [&](List entry) {
        return compareWith(accessOf(entry)) == Likeness::Same;
      });
  // A read needs only one of several stores of the same value before it.
  bool isKnownSafe =
      storesSameValue || (!later.writes() && any_of(entries, [&](List entry) {
        return nodes[entry].storesSameValue;
      }) && any_of(writes, [&](List entry) {
        return isOrdered(accessOf(entry));
      }));

  List result = 0;
  for (List entry : reverse(entries)) {
    Node node = nodes[entry];
    const PastAccess &earlier = accesses[node.access];
    bool ordered = isOrdered(earlier);
    if (!later.writes() && later.ending && earlier.writes())
      writesSeen.insert(node.access);
    if ((later.writes() || earlier.writes()) && !isKnownSafe)
      if (Likeness likeness =
              ordered ? Likeness::Different : compareWith(earlier);
          likeness != Likeness::Same)
        for (auto &listener : listeners)
          listener({earlier, later, here,
                    std::min<uint64_t>(hereBytes, kGranule), ordered,
                    likeness == Likeness::Unknown ? Conflict::MayDiffer
                                                  : Conflict::Differ});
    // After a race, only the later write is tracked. Repeated inits are all
    // kept, since a use of the barrier must follow every warp's init.
    bool hasRaced =
        later.writes() && !later.isStrong && !later.isSameInit(earlier);
    bool isDropped = storesSameValue ? ordered && node.storesSameValue
                                     : replaces(earlier, ordered || hasRaced);
    if (!isDropped && &earlier != &later)
      result = node.next == result
                   ? entry
                   : share({node.access, result, node.storesSameValue});
  }
  return share({uint32_t(accesses.size() - 1), result, storesSameValue});
}

AccessHistory::List AccessHistory::share(Node node) {
  auto [entry, isNew] = newNodes.try_emplace(
      {2 * node.access + node.storesSameValue, node.next}, nodes.size());
  if (isNew)
    nodes.push_back(node);
  return entry->second;
}
