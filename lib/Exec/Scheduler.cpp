//===- Scheduler.cpp - Which lanes run next -------------------------------===//
//
// Each warp runs until it blocks, and then the next one runs. The lanes of a
// warp that diverge at a branch form groups. The group that is furthest back in
// the code runs first, so that the groups reconverge where their paths join.
//
// Four things are deferred until a stall, when no warp can run: completing a
// tensor copy of unknown size, starting a tensor store whose size is inferred
// from earlier writes, letting lanes run ahead of a blocked group, and the next
// iteration of a polling loop.
//
//===----------------------------------------------------------------------===//

#include "Exec/Execute.h"
#include "Numerics/Vectorise.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// An op whose lanes differ costs about as much as this many uniform ops.
static constexpr uint64_t kLaneOpWork = 4;

namespace {

/// The lanes of a group, split by the outcome of a branch.
struct Sides {
  /// The lanes whose condition is true, and the lanes whose condition is false.
  std::array<Lanes, 2> taking;
  Lanes unknown;
};

class Scheduler {
public:
  Scheduler(Run &run, uint64_t mostWork)
      : run(run), program(run.program), outcome(run.outcome),
        coverage(outcome.coverage), mostWork(mostWork),
        visits(2 * program.forks.size() * run.warps.size()),
        mostVisits(2 * program.forks.size()),
        passes(program.sites.size() * run.warps.size()),
        forkTaints(program.forks.size()) {
    for (Observer *observer : run.observers)
      for (unsigned kind : BitsOf{observer->watchedKinds().to_ullong()})
        watchers[kind].push_back(observer);
  }

  Pause runAll() {
    bool isAnyLost = false;
    while (!run.hasStopped()) {
      bool hasMoved = false;
      for (Warp &warp : run.warps) {
        bool moves = !warp.isLost && runWarp(warp);
        hasMoved |= moves;
        warp.hasMoved |= moves;
        // Keep the other warps running until they need this one. What they do
        // is real, and can show why this warp read unwritten memory.
        if (outcome.end == Outcome::Lost &&
            program.purpose.depth == Depth::Accesses && !run.guide) {
          isAnyLost = warp.isLost = true;
          outcome.end = Outcome::Finished;
          run.notify(&Observer::onLost, warp);
        }
      }
      outcome.work += run.warps.size() / 4;
      if (!hasMoved && run.guide && !run.hasStopped() && isAnyLive())
        return Pause::Held;
      if (!hasMoved && run.real && std::exchange(run.waitsForStall, false)) {
        if (std::optional<Pause> pause = wakePollers())
          return *pause;
      } else if (!hasMoved && (isAnyLost || !resolveStall())) {
        break;
      }
    }
    if (isAnyLost)
      outcome.end = Outcome::Lost;
    if (!run.hasStopped() && isAnyLive())
      noteDeadlock();
    if (!run.real && !run.guide)
      sumUpCoverage();
    run.notify(&Observer::onEnd);
    return Pause::Ended;
  }

private:
  bool isAnyLive() const {
    return any_of(run.device.blocks, std::mem_fn(&Block::liveWarps));
  }

  /// Performs one of the actions that are deferred until a stall.
  bool resolveStall() {
    erase_if(run.awaitingSizes, [](const MBarrier *barrier) {
      return barrier->unsizedCopies.empty();
    });
    if (any_of(run.awaitingSizes, [&](MBarrier *barrier) {
          return endUnsizedCopies(run, *barrier);
        }))
      return true;
    if (std::exchange(run.waitsForStall, false)) {
      ++run.stalls;
      return true;
    }
    return letLanesRunAhead();
  }

  /// Lets the polling loops run another iteration, perhaps after a pause.
  std::optional<Pause> wakePollers() {
    constexpr unsigned kRoundsInTurn = 64;
    bool isQuiet =
        std::exchange(changesAtStall, run.memoryChanges) == run.memoryChanges;
    bool isBusy = std::exchange(run.isBusy, false) || !isQuiet;
    for (Warp &warp : run.warps)
      isBusy |= std::exchange(warp.hasMoved, false) >
                std::exchange(warp.hasPolled, false);
    // The pollers may be waiting for other lanes of their own warp.
    bool givesWay = isQuiet || (run.stalls + 1) % kRoundsInTurn == 0;
    bool hasReleased = givesWay && letLanesRunAhead();
    ++run.stalls;
    if (!givesWay || hasReleased || (isBusy && !run.real->dependsOnOthers()))
      return std::nullopt;
    return isBusy ? Pause::Polling : Pause::Idle;
  }

  bool letLanesRunAhead() {
    bool hasReleased = false;
    for (Warp &warp : run.warps)
      if (any_of(warp.groups, std::mem_fn(&LaneGroup::isReady)))
        hasReleased = warp.mayRunAhead = true;
    return hasReleased;
  }

  bool runWarp(Warp &warp) {
    auto &groups = warp.groups;
    bool hasMoved = false;
    while (!run.hasStopped() && !warp.isHeld) {
      size_t index = 0;
      while (index < groups.size() && !groups[index].isReady() &&
             (groups[index].gathers || warp.mayRunAhead))
        ++index;
      if (index == groups.size() || !groups[index].isReady())
        break;
      hasMoved |= runGroup(warp, index);
      erase_if(groups, [](const LaneGroup &group) { return !group.lanes; });
      if (groups.size() > 1)
        mergeGroups(groups);
      if (groups.size() == 1) {
        warp.mayRunAhead = false;
        warp.uncertainLanes = 0;
      }
    }
    return hasMoved;
  }

  static void mergeGroups(SmallVectorImpl<LaneGroup> &groups) {
    std::sort(
        groups.begin(), groups.end(),
        [](const LaneGroup &a, const LaneGroup &b) { return a.at < b.at; });
    for (size_t i = groups.size(); --i;)
      if (groups[i].at == groups[i - 1].at) {
        groups[i - 1] = {groups[i].at, groups[i].lanes | groups[i - 1].lanes};
        groups.erase(groups.begin() + i);
      }
  }

  /// Runs a group until it blocks, diverges, exits or catches up with the next.
  bool runGroup(Warp &warp, size_t index) {
    LaneGroup &group = warp.groups[index];
    group = {group.at, group.lanes, group.hasTried};
    unsigned limit =
        index + 1 < warp.groups.size() ? warp.groups[index + 1].at : UINT_MAX;
    bool runsAhead =
        any_of(ArrayRef(warp.groups).take_front(index),
               [](const LaneGroup &other) { return !other.gathers; });
    bool hasMoved = false;
    for (; group.at < limit; hasMoved = true) {
      const Op &op = program.code[group.at];
      ++outcome.work;
      if (op.code < Op::Jump) {
        warp.values.execute(op, group.lanes);
        if (run.guide)
          run.guide->afterOp(warp, op, group.lanes);
        ++group.at;
        continue;
      }
      outcome.work += kLaneOpWork * std::exchange(run.files.laneOps, 0);
      if (outcome.work > nextLimitCheck)
        checkLimits();
      if (run.hasStopped())
        break;
      if (op.code == Op::Jump) {
        group.at = op.detail;
        if (index)
          return true;
      } else if (op.code == Op::Branch) {
        if (!branch(warp, index, op))
          return true;
      } else if (op.code == Op::Exit) {
        exitLanes(run, warp, std::exchange(group.lanes, 0));
        return true;
      } else if (op.code == Op::Check) {
        checkForTrap(warp, op, group.lanes);
        ++group.at;
      } else if (op.code == Op::Hold) {
        warp.isHeld = !std::exchange(warp.mayPassHold, false);
        if (warp.isHeld)
          return hasMoved;
        ++group.at;
      } else if (runEvent(warp, group, op, runsAhead) == StepResult::Done) {
        ++group.at;
      } else {
        return hasMoved;
      }
    }
    return hasMoved;
  }

  /// Stops a run that has used up its work, or that the launch no longer needs.
  void checkLimits() {
    constexpr uint64_t kWorkBetweenChecks = 1 << 18;
    if (outcome.work > mostWork)
      run.stop(Outcome::OutOfWork);
    else if (run.real && run.real->shouldStop())
      run.stop(Outcome::Abandoned);
    nextLimitCheck = std::min(mostWork, outcome.work + kWorkBetweenChecks);
  }

  void announce(const Step &step) {
    for (Observer *observer : watchers[step.event().kind.index()])
      observer->onInstruction(step);
  }

  StepResult dispatch(const Step &step, const Op &op) {
    if (run.guide)
      run.guide->beforeEvent(step);
    StepResult result =
        op.code == Op::Await
            ? awaitNamedBarrier(step)
            : std::visit(
                  [&](const auto &kind) { return execute(run, step, kind); },
                  step.event().kind);
    if (run.guide)
      run.guide->afterEvent(step, result == StepResult::Done);
    return result;
  }

  uint8_t &passesOf(const Warp &warp, size_t site) {
    return passes[warp.index * program.sites.size() + site];
  }

  StepResult runEvent(Warp &warp, LaneGroup &group, const Op &op,
                      bool runsAhead) {
    Step step{warp, program.sites[op.detail], group.lanes, &group};
    const Event &event = step.event();
    // One clock per warp cannot represent lanes that run independently.
    if (runsAhead && event.endsBlock() && step.site.reachesShared &&
        !event.is<event::NamedBarrier, event::WarpSync, event::ClusterArrive,
                  event::ClusterWait>())
      run.markUnproven(&event,
                       "some lanes of a warp must run ahead while others wait");
    outcome.work += kLaneOpWork;
    if (op.code == Op::Execute && !group.hasTried)
      announce(step);
    StepResult result = dispatch(step, op);
    group.hasTried = result == StepResult::Blocked;
    if (!group.hasTried && !run.hasStopped() &&
        (op.code == Op::Await || !event.waitsAtNamedBarrier()))
      if (uint8_t &count = passesOf(warp, op.detail);
          count < kPhasesToReuseStage)
        ++count;
    return result;
  }

  Sides sidesOf(Warp &warp, const Op &op, Lanes lanes) {
    const Slot &condition = warp.values[op.inputs[0]];
    Lanes known =
        condition.taint & kFingerprint ? 0 : lanes & ~condition.unknown;
    Lanes holding = condition.uniform ? known : 0;
    if (condition.differs)
      holding = known & vectorised([values = condition.lanes->data()] {
                  uint64_t bits = 0;
                  for (uint64_t lane = 0; lane < kWarpSize; ++lane)
                    bits |= (values[lane] & 1) << lane;
                  return bits;
                });
    forkTaints[op.detail] |= condition.taint;
    return {{holding, known & ~holding}, lanes & ~known};
  }

  Sides askGuide(Warp &warp, const Op &op, Sides sides) {
    if (run.guide && sides.unknown)
      if (std::optional<bool> holds =
              run.guide->decide(warp, op, sides.unknown))
        sides.taking[!*holds] |= std::exchange(sides.unknown, 0);
    return sides;
  }

  void giveUpAt(const Op &op, StringRef what) {
    if (!outcome.unproven || (run.real && !run.hasStopped()))
      outcome.unproven = {
          nullptr, run.setup.model.locationOf(program.forks[op.detail].branch),
          what.str(), forkTaints[op.detail] & kInputBits};
    run.stop(Outcome::Lost);
  }

  void checkForTrap(Warp &warp, const Op &op, Lanes lanes) {
    Sides sides = askGuide(warp, op, sidesOf(warp, op, lanes));
    if (!sides.taking[!*program.forks[op.detail].trapsIf]) {
      outcome.checksPassed += !std::exchange(mostVisits[2 * op.detail], 1);
      return;
    }
    run.stop(Outcome::Trapped);
    outcome.trapTaint = warp.values[op.inputs[0]].taint & kInputBits;
    giveUpAt(op, "the kernel traps");
  }

  void countVisit(const Warp &warp, unsigned fork, unsigned side) {
    ++coverage.branches;
    uint8_t &own =
        visits[(warp.index * program.forks.size() + fork) * 2 + side];
    own += own < kPhasesToReuseStage;
    if (own > mostVisits[2 * fork + side]) {
      ++mostVisits[2 * fork + side];
      ++coverage.score;
      coverage.reach += own == 1;
    }
  }

  /// Executes a branch. Returns false if the group has diverged or cannot
  /// continue.
  bool branch(Warp &warp, size_t index, const Op &op) {
    const Fork &fork = program.forks[op.detail];
    Lanes lanes = warp.groups[index].lanes;
    Sides sides = askGuide(warp, op, sidesOf(warp, op, lanes));
    const Slot &condition = warp.values[op.inputs[0]];
    if (Lanes affected = condition.unwritten() & lanes)
      run.notify(
          &Observer::onUnwrittenUse,
          UnwrittenUse{
              UnwrittenUse::Branch,
              condition.shadow->unwrittenBits[countr_zero(affected)].read,
              nullptr, fork.branch});
    // Assume that unknown data does not make the kernel trap.
    if (fork.trapsIf)
      sides.taking[*fork.trapsIf] |= std::exchange(sides.unknown, 0);
    if (condition.taint & kPeeked) {
      warp.peekedRegion = &program.regionOf(op.detail);
      if (!warp.peekedRegion->onlyWaits)
        giveUpAt(op, "a branch depends on whether a test of an mbarrier comes "
                     "early or late");
    }
    for (auto [side, taking] : enumerate(sides.taking)) {
      if (taking)
        countVisit(warp, op.detail, side);
      if (taking == lanes) {
        warp.groups[index].at = fork.targets[side];
        return true;
      }
    }
    if (sides.unknown && program.regionOf(op.detail).synchronises) {
      giveUpAt(op, "a branch that leads to a barrier or a copy depends on data "
                   "that kopt cannot follow");
      return false;
    }
    if (sides.unknown)
      runBothSides(warp, op, sides.unknown);
    if (sides.unknown && run.guide)
      run.guide->afterBothSides(warp, op, sides.unknown);
    warp.uncertainLanes |= sides.unknown;
    warp.groups[index].lanes = 0;
    sendTo(warp, sides.taking[0], fork.targets[0]);
    sendTo(warp, sides.taking[1], fork.targets[1]);
    sendTo(warp, sides.unknown, fork.join.value_or(0));
    return false;
  }

  void sendTo(Warp &warp, Lanes lanes, unsigned target) {
    if (lanes && program.code[target].code == Op::Exit)
      exitLanes(run, warp, lanes);
    else if (lanes)
      warp.groups.push_back({target, lanes});
  }

  /// Runs both sides of a branch on an unknown condition. Every value in the
  /// region starts as unknown and its phis stay unknown, so one pass covers any
  /// path and any number of iterations.
  void runBothSides(Warp &warp, const Op &first, Lanes lanes) {
    const Region &region = program.regionOf(first.detail);
    const Fork &outer = program.forks[first.detail];
    Scalar unknown{std::nullopt,
                   warp.values[first.inputs[0]].taint & kInputBits};
    warp.unknownBranchTaint = unknown.taint;
    warp.unknownBranchMayDiverge =
        run.real ||
        run.setup.facts.of(conditionOf(outer.branch->getParent())).variesByLane;
    for (unsigned at : region.ops) {
      const Op &op = program.code[at];
      if (op.code < Op::Jump)
        warp.values.set(op.result, unknown, lanes);
      else if (op.code == Op::Execute)
        for (std::optional<Ref> result : program.sites[op.detail].results)
          if (result)
            warp.values.set(*result, unknown, lanes);
    }

    if (run.guide && !region.hasEvents)
      return;
    std::map<unsigned, Lanes> pending{{outer.targets[0], lanes},
                                      {outer.targets[1], lanes}};
    DenseMap<unsigned, Lanes> done{{*outer.join, lanes}};
    outcome.work += kLaneOpWork * region.ops.size();
    while (!pending.empty() && !run.hasStopped()) {
      auto [at, some] = *pending.begin();
      pending.erase(pending.begin());
      some &= ~done[at];
      if (!some)
        continue;
      done[at] |= some;
      const Op &op = program.code[at];
      if (op.code == Op::Branch) {
        Sides sides = sidesOf(warp, op, some);
        for (auto [target, taking] :
             zip(program.forks[op.detail].targets, sides.taking))
          pending[target] |= taking | sides.unknown;
        continue;
      }
      if (op.code == Op::Execute) {
        Step step{warp, program.sites[op.detail], some, nullptr};
        announce(step);
        dispatch(step, op);
        passesOf(warp, op.detail) = kPhasesToReuseStage;
      } else if (op.code < Op::Jump && op.code != Op::Copy) {
        warp.values.execute(op, some);
      }
      pending[op.code == Op::Jump ? op.detail : at + 1] |= some;
    }
  }

  void noteDeadlock() {
    run.stop(Outcome::Deadlocked);
    for (Warp &warp : run.warps) {
      if (warp.groups.empty())
        continue;
      const LaneGroup &group = warp.blockedGroup();
      size_t index = program.code[group.at].detail;
      Step step{warp, program.sites[index], group.lanes, nullptr};
      BlockedWait &wait = outcome.waits.emplace_back(
          BlockedWait{step.site.event, passesOf(warp, index)});
      // A parity that comes from an argument may be meant for another phase.
      if (const MBarrier *barrier = group.barrier)
        wait.phase = {barrier->place.address,
                      step[step.as<event::MBarrierTest>()->phase].taint
                          ? 0
                          : barrier->phase};
    }
  }

  void sumUpCoverage() {
    for (auto [fork, taint] : enumerate(forkTaints)) {
      outcome.used |= taint & kInputBits;
      if (std::min(mostVisits[2 * fork], mostVisits[2 * fork + 1]) <
          kPhasesToReuseStage)
        for (unsigned bit : BitsOf{taint & kInputBits})
          ++coverage.underexploredBranches[bit];
    }
    // A completed phase is worth more than a branch that is taken.
    for (unsigned phases : make_second_range(coverage.phases)) {
      coverage.score += 2 * uint64_t(phases);
      coverage.reach += std::min(phases, 2u);
    }
    const std::vector<Event> &events = run.setup.model.events;
    coverage.passes.resize(events.size());
    for (auto [index, site] : enumerate(program.sites)) {
      uint8_t &most = coverage.passes[site.event - events.data()];
      for (const Warp &warp : run.warps)
        most = std::max(most, passesOf(warp, index));
      outcome.checksPassed += most && site.event->is<event::Require>();
    }
  }

  Run &run;
  const Program &program;
  Outcome &outcome;
  Coverage &coverage;
  uint64_t mostWork, nextLimitCheck = 0;
  uint64_t changesAtStall = UINT64_MAX;
  /// For each side of each fork: how often each warp took it, and the maximum
  /// over the warps.
  std::vector<uint8_t> visits, mostVisits;
  /// How often each warp completed each site.
  std::vector<uint8_t> passes;
  std::vector<Taint> forkTaints;
  std::array<SmallVector<Observer *, 4>, EventKinds().size()> watchers;
};

} // namespace

void exec::runCluster(Run &run, uint64_t mostWork) {
  Scheduler(run, mostWork).runAll();
}

unique_function<Pause()> exec::startCluster(Run &run, uint64_t mostWork) {
  return [scheduler = std::make_unique<Scheduler>(run, mostWork)] {
    return scheduler->runAll();
  };
}
