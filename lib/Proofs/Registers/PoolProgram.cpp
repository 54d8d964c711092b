//===- PoolProgram.cpp - The steps that affect the register pools ---------===//

#include "Proofs/Registers/PoolProgram.h"

using namespace kopt;
using namespace llvm;

const Route &RouteCache::of(WarpRange warps) {
  return routes
      .try_emplace(warps.mask(), flow, flow.warps(warps.first, warps.count),
                   expressions)
      .first->second;
}

namespace {

/// Records which warps use which named barrier.
class BarrierUsers {
public:
  struct Entry {
    BarrierUse use;
    uint32_t warps = 0;
    /// Some user does not wait, and so may arrive twice in one phase.
    bool hasArrive = false;
  };

  void add(const Route &route, WarpRange warps) {
    for (unsigned step = 0; step < route.end(); ++step) {
      EventSite site = route.eventAt(step);
      if (!site || !site->is<event::NamedBarrier>())
        continue;
      BarrierUse use = BarrierUse::at(route, step);
      Entry &entry = entries[{use.ids, use.warps}];
      entry.use = use;
      for (unsigned warp : seq(warps.first, warps.first + warps.count))
        if ((route.flow.warps(warp) & route.flow.reaching(step)).any())
          entry.warps |= 1u << warp;
      entry.hasArrive |= !site->waitsAtNamedBarrier();
    }
  }

  /// Null if arrivals cannot be counted, because some use that may meet this
  /// one is not known exactly.
  const Entry *find(const BarrierUse &use) const {
    bool isCountable =
        all_of(make_second_range(entries), [&](const Entry &other) {
          return other.use.id() || !other.use.mayMeet(use);
        });
    return use.id() && isCountable ? &entries.at({use.ids, use.warps})
                                   : nullptr;
  }

private:
  std::map<std::pair<uint16_t, std::optional<unsigned>>, Entry> entries;
};

/// Makes the program of one range of warps. Steps keep their numbers in the
/// route, and the steps that summarise a region are appended.
class Translator {
public:
  Translator(const Route &route, WarpRange warps, BarrierDetail detail,
             const BarrierUsers &barrierUsers, const SharedCells &cells,
             PoolPrograms &result)
      : route(route), detail(detail), barrierUsers(barrierUsers), cells(cells),
        result(result), program{warps, &route, {}, 0} {}

  /// Null if each warp needs a program of its own.
  std::optional<PoolProgram> run() {
    program.steps.resize(route.steps.size());
    for (auto [index, step] : enumerate(route.steps))
      if (step.next.size() == 1)
        translateEvent(index, program.steps[index]);
    for (auto [index, step] : enumerate(route.steps))
      if (step.isDecision() && !mustSplit)
        translateDecision(index);
    if (mustSplit)
      return std::nullopt;
    return std::move(program);
  }

private:
  void split() { mustSplit |= program.warps.count > 1; }

  void translateBarrier(unsigned index, PoolStep &step) {
    bool waits = step.site->waitsAtNamedBarrier();
    BarrierUse use = BarrierUse::at(route, index);
    const BarrierUsers::Entry *entry = barrierUsers.find(use);
    step.kind = waits ? PoolStep::Wait : PoolStep::Skip;
    if (use.warps == program.warps.count && use.id()) {
      step.kind = waits ? PoolStep::LocalSync : PoolStep::Skip;
      return;
    }
    bool holdsAll = use.warps == route.flow.warpCount();
    if (!holdsAll && detail != BarrierDetail::All)
      return;
    bool hasSpareUsers = entry && unsigned(popcount(entry->warps)) > *use.warps;
    if (!holdsAll && (!use.id() || hasSpareUsers || *use.warps % kPools))
      split();
    if (!entry)
      return;
    step.kind = waits ? PoolStep::Sync : PoolStep::Arrive;
    step.barrier = *use.id();
    step.barrierWarps = *use.warps;
    step.ignoresExited = use.ignoresExited;
    step.isOrderSensitive = hasSpareUsers || entry->hasArrive;
    step.isBlockWide = holdsAll && !entry->hasArrive;
  }

  void translateSynchronization(unsigned index, PoolStep &step) {
    if (step.site->is<event::NamedBarrier>()) {
      translateBarrier(index, step);
    } else if (step.site->is<event::ClusterArrive>()) {
      step.kind = PoolStep::Arrive;
      step.barrier = kClusterBarrier;
      step.barrierWarps = route.flow.warpCount();
      step.ignoresExited = true;
    } else if (step.site->is<event::ClusterWait>()) {
      step.kind = PoolStep::ClusterWait;
    } else if (step.site
                   ->is<event::Wait, event::MBarrierTest, event::Unknown>()) {
      step.kind = PoolStep::Wait;
    }
  }

  void translateEvent(unsigned index, PoolStep &step) {
    step.next = route.steps[index].next;
    step.site = route.eventAt(index);
    step.kind = PoolStep::Skip;
    if (!step.site)
      return;
    step.cells = cells.readAt(route, index);
    step.writes = cells.writtenAt(route, index);
    if (step.site->is<event::SetRegisters>())
      step.kind = PoolStep::Change;
    else if (step.site->is<event::SystemCall>())
      step.kind = PoolStep::Call;
    else if (step.site->is<event::Trap>())
      step.kind = PoolStep::Abort;
    else if (!step.cells.empty() || !step.writes.empty())
      step.kind = step.cells.empty() ? PoolStep::Write : PoolStep::Read;
    else if (detail != BarrierDetail::None)
      translateSynchronization(index, step);
  }

  /// What lies between a decision and its join.
  struct Region {
    /// The first step of each kind.
    std::map<PoolStep::Kind, EventSite> first;
    /// The cells that the region may write, each with its value if that is
    /// certain.
    SharedCells::Writes writes;
    bool storesKnownValue = false;

    bool has(PoolStep::Kind kind) const { return first.count(kind); }
  };

  Region survey(unsigned decision) const {
    auto isEvaluated = [&](unsigned step) {
      return !route.steps[step].isDecision() ||
             route.flow.isEvaluated(conditionOf(route.flow.blocks()[step]),
                                    route.threads);
    };
    Region region;
    std::vector<unsigned> inside = route.regionOf(decision);
    bool isSure =
        cells.size() && isEvaluated(decision) && all_of(inside, isEvaluated);
    for (unsigned index : inside) {
      if (route.steps[index].isDecision())
        continue;
      const PoolStep &step = program.steps[index];
      region.first.try_emplace(step.kind, step.site);
      for (auto [cell, value] : step.writes) {
        region.storesKnownValue |= value.has_value();
        auto entry = region.writes.try_emplace(cell, value).first;
        if (!isSure || entry->second != value)
          entry->second.reset();
      }
    }
    return region;
  }

  /// Puts a step in front of `next`.
  void prepend(unsigned &next, PoolStep::Kind kind, const Region &region) {
    if (!region.has(kind))
      return;
    PoolStep &summary = program.steps.emplace_back();
    summary.kind = kind;
    summary.site = region.first.at(kind);
    if (kind == PoolStep::Write)
      summary.writes = region.writes;
    summary.next = {std::exchange(next, program.steps.size() - 1)};
  }

  void translateDecision(unsigned index) {
    const Step &source = route.steps[index];
    const Decision &decision = source.decision;
    Region region = survey(index);
    bool divergesInWarp = decision.agreement == Scope::Thread;
    // A branch around a call or a trap is kept only if its key ties it to other
    // decisions.
    bool matters =
        any_of(std::array{PoolStep::Change, PoolStep::Sync, PoolStep::Arrive,
                          PoolStep::ClusterWait},
               [&](PoolStep::Kind kind) { return region.has(kind); }) ||
        (decision.key &&
         (region.has(PoolStep::Call) || region.has(PoolStep::Abort))) ||
        (!divergesInWarp && region.storesKnownValue);
    unsigned next = source.join;
    if (matters) {
      if (decision.agreement > Scope::Warpgroup)
        split();
      next = program.steps.size();
      PoolStep &fork = program.steps.emplace_back();
      fork.kind = PoolStep::Decide;
      fork.next = source.next;
      fork.decision = decision;
      fork.routeStep = index;
    }
    if (divergesInWarp && matters && program.warps.count == 1)
      noteDivergence(index, region);
    // The warp's program follows one lane, so the steps of the other lanes are
    // summarised before it.
    if (divergesInWarp || !matters)
      for (PoolStep::Kind kind : {PoolStep::Write, PoolStep::Wait,
                                  PoolStep::LocalSync, PoolStep::Call})
        prepend(next, kind, region);
    program.steps[index].kind = PoolStep::Skip;
    program.steps[index].next = {next};
  }

  void noteDivergence(unsigned decision, const Region &region) {
    // The other lanes could write a cell in a later phase, so none is known.
    if (region.has(PoolStep::Write))
      result.cellCount = 0;
    if (result.divergentOp || !region.has(PoolStep::Change))
      return;
    result.divergentOp = region.first.at(PoolStep::Change).event;
    result.divergentBranch = route.locationOfBranch(decision);
  }

  const Route &route;
  BarrierDetail detail;
  const BarrierUsers &barrierUsers;
  const SharedCells &cells;
  PoolPrograms &result;
  PoolProgram program;
  bool mustSplit = false;
};

} // namespace

PoolPrograms kopt::buildPoolPrograms(RouteCache &routes, unsigned entryCount,
                                     BarrierDetail detail,
                                     const SharedCells &cells) {
  unsigned warpCount = routes.flow.warpCount(),
           width = cells.size() ? 1 : kPools;
  std::vector<WarpRange> ranges;
  for (unsigned first = 0; first < warpCount; first += width)
    ranges.push_back({first, std::min(width, warpCount - first)});
  while (true) {
    BarrierUsers barrierUsers;
    for (WarpRange warps : ranges)
      barrierUsers.add(routes.of(warps), warps);
    PoolPrograms result;
    result.cellCount = cells.size();
    for (WarpRange warps : std::exchange(ranges, {})) {
      std::optional<PoolProgram> program =
          Translator(routes.of(warps), warps, detail, barrierUsers, cells,
                     result)
              .run();
      if (program) {
        ranges.push_back(warps);
        result.programs.push_back(std::move(*program));
        continue;
      }
      for (unsigned warp : seq(warps.first, warps.first + warps.count))
        ranges.push_back({warp, 1});
    }
    if (result.cellCount != cells.size())
      return buildPoolPrograms(routes, entryCount, detail, SharedCells());
    if (result.programs.size() == ranges.size()) {
      trackCounts(result, entryCount);
      return result;
    }
  }
}
