//===- Deadlock.cpp - Who waits for what, when no warp can go on ----------===//

#include "Proofs/Sync/Machine.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

/// Where some warps are stuck.
struct Machine::Stand {
  const Event *event = nullptr;
  /// What follows `waits for`.
  std::string awaited = {}, cure = {};
  /// The higher, the likelier it is the cause and not an effect.
  int blame = 0;
  const MBarrier *barrier = nullptr;
  std::vector<unsigned> warps = {};
};

Machine::Stand Machine::standOf(Warp &warp, const LaneGroup &group) {
  const Site &site = program.sites[program.code[group.at].detail];
  const Event *event = site.place.event;
  if (const MBarrier *barrier = group.barrier) {
    // A parity that comes from an argument may be meant for another phase.
    bool isFromLaunch = warp.values[site[Operand::Phase]].taint;
    outcome.awaited.emplace_back(barrier->place.address,
                                 isFromLaunch ? 0 : barrier->phase);
    return {event,
            formatv("phase {0} of {1}, which has {2}", barrier->phase,
                    barrier->name(), barrier->describeProgress()),
            barrier->suggestCure(), barrier->hasBegun() ? 4 : 1, barrier};
  }
  if (event->kind == Event::RegisterChange) {
    outcome.waitsForRegisters = true;
    return {
        event,
        formatv("{0} more registers, and its pool has {1}",
                event->change.count - warp.registers,
                blocks[warp.rank].freeRegisters[warp.inBlock % Block::kPools]),
        "give up registers before the barriers that wait for this warp", 5};
  }
  if (event->kind == Event::GroupWait)
    return {event, "a wgmma that not all of the warpgroup has issued",
            "let all four warps issue each wgmma"};
  if (event->kind == Event::WarpSync || warp.gathering.lanes)
    return {event, "lanes that are elsewhere",
            "let every lane of the mask come here"};
  if (event->kind == Event::ClusterWait) {
    unsigned arrived = 0, live = 0;
    for (const Warp &other : warps) {
      arrived += popcount(other.inClusterPhase & other.values.live);
      live += popcount(other.values.live);
    }
    outcome.awaited.emplace_back(kClusterBarrierKey, clusterPhase);
    return {
        event,
        formatv(
            "phase {0} of the cluster's barrier, which has {1} of {2} threads",
            clusterPhase, arrived, live),
        "let every thread of the cluster arrive, each before it waits"};
  }
  unsigned id = warp.gathering.id;
  const Block &block = blocks[warp.rank];
  const NamedBarrier &barrier = block.barriers[id];
  outcome.awaited.emplace_back(keyOfNamedBarrier(id), barrier.phase);
  return {
      event,
      formatv("phase {0} of barrier {1}{2}, which has {3} of {4} threads",
              barrier.phase, id, journal.inBlock(warp.rank),
              barrier.arrivals * kWarpSize,
              barrier.threads.value_or(
                  popcount(block.liveWarps | barrier.arrived) * kWarpSize)),
      barrier.threads
          ? "count only the threads that come, or let the others arrive first"
          : "a barrier with no count waits for the whole block: in a role, use "
            "a named barrier with "
            "that role's threads",
      barrier.threads ? 2 : 0};
}

void Machine::reportDeadlock() {
  constexpr size_t kMostOthers = 8;
  std::vector<Stand> stands;
  std::vector<unsigned> exited;
  std::map<std::pair<size_t, std::string>, size_t> indices;
  for (Warp &warp : warps) {
    if (warp.groups.empty()) {
      exited.push_back(warp.index);
      continue;
    }
    // The other lanes of a warp mostly wait for the first group.
    const LaneGroup *first = find_if(
        warp.groups, [](const LaneGroup &group) { return !group.gathers; });
    Stand stand = standOf(warp, first == warp.groups.end() ? warp.groups.front()
                                                           : *first);
    journal.mark({warp.index, stand.event}, TimelineMark::Fault,
                 [&] { return "never ends: " + stand.awaited; });
    auto [entry, isNew] = indices.try_emplace(
        {stand.event->origin, stand.awaited}, stands.size());
    if (isNew)
      stands.push_back(std::move(stand));
    stands[entry->second].warps.push_back(warp.index);
  }
  stable_sort(stands,
              [](const Stand &a, const Stand &b) { return a.blame > b.blame; });
  auto subjectOf = [&](ArrayRef<unsigned> some, StringRef one,
                       StringRef several) {
    return journal.nameOf(some) + " " +
           (some.size() == 1 ? one : several).str();
  };
  const Stand &cause = stands.front();
  Fault fault{Rule::SyncDeadlock, cause.event,
              subjectOf(cause.warps, "waits", "wait") + " forever for " +
                  cause.awaited,
              cause.cure};
  if (const MBarrier *barrier = cause.barrier) {
    fault.remarks.push_back(
        {barrier->initialiser.event, "its count is set here"});
    MapVector<const Event *, std::vector<unsigned>> arrivals;
    for (Actor actor : barrier->arrivals)
      arrivals[actor.event].push_back(actor.warp);
    for (auto &[event, some] : arrivals)
      fault.remarks.push_back(
          {event, subjectOf(some, "has", "have") + " arrived here"});
  }
  for (const Stand &other :
       ArrayRef(stands).drop_front().take_front(kMostOthers))
    fault.remarks.push_back(
        {other.event, subjectOf(other.warps, "waits", "wait") + " here for " +
                          other.awaited});
  if (!exited.empty())
    fault.remarks.push_back(
        {nullptr, subjectOf(exited, "has", "have") + " exited"});
  outcome.faults.push_back(std::move(fault));
  journal.stop(Outcome::Stuck);
}
