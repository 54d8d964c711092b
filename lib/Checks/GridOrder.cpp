//===- GridOrder.cpp - What flags, locks and tickets put in order ---------===//

#include "Checks/GridOrder.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// The approximate cost of one clock node, including its memory.
static constexpr uint64_t kWorkOfClock = 200;

static bool isStrong(const Event &event) {
  return event.is<event::MemoryAtomic>() ||
         (event.asAccess() && event.asAccess()->isStrong);
}

SharedOrder::SharedOrder(const Program &program) {
  for (const Site &site : program.sites) {
    if (const auto *fence = site.event->as<event::MemoryFence>())
      narrowestScope = std::min(narrowestScope, fence->scope);
    if (!isStrong(*site.event))
      continue;
    narrowestScope = std::min(narrowestScope, site.event->asAccess()->scope);
    canAcquire |= !site.results.empty();
  }
}

GridOrder::GridOrder(Run &run, SharedOrder &shared)
    : cluster(run.clusterNumber()), order(run.device.order),
      work(run.outcome.work), warpsPerBlock(run.shape.warpsPerBlock()),
      shared(shared), warps(run.warps.size()) {}

GridClock GridOrder::ClockHistory::at(uint32_t time) const {
  auto later = partition_point(
      steps, [time](const auto &step) { return step.first <= time; });
  return later == steps.begin() ? GridClock() : std::prev(later)->second;
}

bool GridOrder::ClockHistory::add(uint32_t now, const GridClock &clock) {
  GridClock before = latest(), after = before;
  after.join(clock);
  if (after == before)
    return false;
  if (!steps.empty() && steps.back().first == now)
    steps.pop_back();
  steps.emplace_back(now, after);
  return true;
}

const GridClock &GridOrder::knownTo(unsigned warp) {
  WarpState &own = warps[warp];
  if (!hasAcquired ||
      std::exchange(own.knownAt, order.now(warp).time) == order.now(warp).time)
    return own.known;
  for (auto [other, time] :
       zip_equal(warps, order.partOf(warp, Ordered::PeerAccesses)))
    own.known.join(other.acquired.at(time));
  return own.known;
}

GridClock GridOrder::gather(Histories WarpState::*histories, unsigned warp,
                            size_t scope) {
  GridClock all = (warps[warp].*histories)[scope].latest();
  unsigned first = alignDown(warp, warpsPerBlock);
  auto times = order.partOf(warp, Ordered::PeerAccesses);
  for (unsigned other : seq(first, first + warpsPerBlock))
    all.join((warps[other].*histories)[scope].at(times[other]));
  work += warpsPerBlock;
  return all;
}

GridClock GridOrder::presentOf(unsigned warp) {
  work += kWorkOfClock;
  GridClock present(cluster, order.partOf(warp, Ordered::PeerAccesses));
  present.join(knownTo(warp));
  return present;
}

void GridOrder::acquire(unsigned warp, const GridClock &clock) {
  WarpState &own = warps[warp];
  if (!own.acquired.add(order.now(warp).time, clock))
    return;
  own.knownAt = 0;
  hasAcquired = true;
}

bool GridOrder::precedes(uint64_t otherCluster, Stamp stamp, unsigned warp) {
  return (otherCluster == cluster &&
          order.precedes(stamp, warp, Ordered::PeerAccesses)) ||
         knownTo(warp).covers(otherCluster, stamp);
}

bool GridOrder::lacksOnlyFence(uint64_t otherCluster, Stamp stamp) const {
  return any_of(warps, [&](const WarpState &warp) {
    return any_of(warp.unfenced, [&](const ClockHistory &history) {
      return history.latest().covers(otherCluster, stamp);
    });
  });
}

Lanes GridOrder::lanesAfterPreviousGrid(unsigned warp) {
  if (!knownTo(warp).coversPreviousGrid())
    return 0;
  return warps[warp].waitedAt == order.now(warp).time ? warps[warp].waiters
                                                      : kAllLanes;
}

void GridOrder::fence(unsigned warp, const event::MemoryFence &fence) {
  WarpState &own = warps[warp];
  own.knownAt = 0;
  for (size_t scope : scopesUpTo(fence.scope))
    if (fence.acquires)
      acquire(warp, gather(&WarpState::unfenced, warp, scope));
  if (!fence.releases)
    return;
  GridClock present = presentOf(warp);
  for (size_t scope : scopesUpTo(fence.scope))
    own.fenced[scope].add(order.now(warp).time, present);
  hasFenced = true;
}

void GridOrder::onInstruction(const Step &step) {
  unsigned warp = step.warp.index;
  if (const auto *event = step.as<event::MemoryFence>()) {
    if (!shared.canAcquire || !event->coversPeers)
      return;
    if (!step.isCertain())
      shared.isOrderUnknown = true;
    return fence(warp, *event);
  }
  warps[warp].waiters = lanesAfterPreviousGrid(warp) | step.lanes;
  warps[warp].waitedAt = order.now(warp).time;
  if (!knownTo(warp).coversPreviousGrid())
    acquire(warp, GridClock::afterPreviousGrid());
}

GridClock &GridOrder::clockOf(Releases::Word &word, Releases::Key key,
                              size_t scope, unsigned block) {
  if (MemoryScope(scope) == MemoryScope::Gpu)
    return word.clock;
  auto &[sequence, clock] = narrowClocks[{
      key, MemoryScope(scope) == MemoryScope::Block ? int(block) : -1}];
  if (std::exchange(sequence, word.sequence) != word.sequence)
    clock = {};
  return clock;
}

void GridOrder::synchronise(const Step &step, Releases &releases,
                            const void *memory, ArrayRef<uint64_t> offsets) {
  const event::Access &access = *step.event().asAccess();
  unsigned warp = step.warp.index, block = warp / warpsPerBlock;
  WarpState &own = warps[warp];
  bool reads = !step.site.results.empty();
  if (!step.isCertain() && (reads || access.releases))
    shared.isOrderUnknown = true;
  for (uint64_t offset : offsets.take_front(reads ? offsets.size() : 0)) {
    auto word = releases.words.find({memory, offset});
    if (word == releases.words.end())
      continue;
    for (size_t scope : scopesUpTo(access.scope)) {
      const GridClock &found = clockOf(word->second, word->first, scope, block);
      if (access.acquires)
        acquire(warp, found);
      else
        own.unfenced[scope].add(order.now(warp).time, found);
    }
  }
  if (step.as<event::MemoryLoad>())
    return;

  ByScope released;
  if (access.releases)
    released.fill(presentOf(warp));
  else if (hasFenced)
    for (size_t scope : scopesUpTo(access.scope))
      released[scope] = gather(&WarpState::fenced, warp, scope);
  // Usually the lanes' words have had the same releases, so cache the join.
  ByScope lastBefore, lastAfter = released;
  bool hasReleased =
      any_of(released, [](const GridClock &clock) { return bool(clock); });
  for (uint64_t offset : offsets) {
    Releases::Key key{memory, offset};
    if (!hasReleased && !releases.words.contains(key))
      continue;
    Releases::Word &word = releases.words[key];
    work += sizeof(word);
    if (step.as<event::MemoryStore>() &&
        word.releaser != std::pair(cluster, warp))
      word = {{}, word.sequence + 1, {}};
    word.releaser = {cluster, warp};
    for (size_t scope : scopesUpTo(access.scope)) {
      GridClock &clock = clockOf(word, key, scope, block);
      if (!(clock == lastBefore[scope])) {
        lastAfter[scope] = lastBefore[scope] = clock;
        lastAfter[scope].join(released[scope]);
      }
      clock = lastAfter[scope];
    }
  }
}

/// A flag may be part of a wider access.
static void addWords(SmallVectorImpl<uint64_t> &offsets, uint64_t first,
                     uint64_t bytes) {
  for (uint64_t offset = first; offset < first + bytes;
       offset += sizeof(uint32_t))
    if (offsets.empty() || offsets.back() != offset)
      offsets.push_back(offset);
}

void GridOrder::onGlobalAccess(const GlobalAccess &access) {
  if (!shared.canAcquire || !isStrong(access.step.event()))
    return;
  SmallVector<uint64_t, kWarpSize> offsets;
  for (unsigned lane : BitsOf{access.lanes})
    addWords(offsets, access.array.offsetOf(access.addresses[lane]),
             access.bytes);
  synchronise(access.step, shared.releases, access.array.storage, offsets);
}

void GridOrder::onSharedAccess(const SharedAccess &access) {
  if (!shared.canAcquire || !access.isByLane || !isStrong(access.step.event()))
    return;
  SmallVector<uint64_t, kWarpSize> offsets;
  for (unsigned lane : BitsOf{access.present})
    addWords(offsets, access.targets[lane].place.key(), access.bytes);
  synchronise(access.step, sharedMemory, nullptr, offsets);
}
