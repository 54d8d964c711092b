//===- Branches.cpp - How the lanes of a warp part and meet ---------------===//

#include "Proofs/Sync/Machine.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

/// An op whose lanes differ costs about this many that are uniform.
static constexpr uint64_t kLaneOpWork = 4;

bool Machine::runWarp(Warp &warp) {
  auto &groups = warp.groups;
  bool hasMoved = false;
  while (!journal.hasStopped()) {
    size_t index = 0;
    while (index < groups.size() && !groups[index].isReady() &&
           (groups[index].gathers || warp.mayRunAhead))
      ++index;
    if (index == groups.size() || !groups[index].isReady())
      break;
    hasMoved |= runGroup(warp, index);
    erase_if(groups, [](const LaneGroup &group) { return !group.lanes; });
    if (groups.size() > 1) {
      sort(groups,
           [](const LaneGroup &a, const LaneGroup &b) { return a.at < b.at; });
      for (size_t i = groups.size(); --i;)
        if (groups[i].at == groups[i - 1].at) {
          groups[i - 1] = {groups[i].at, groups[i].lanes | groups[i - 1].lanes};
          groups.erase(groups.begin() + i);
        }
    }
    warp.mayRunAhead &= groups.size() > 1;
  }
  return hasMoved;
}

bool Machine::runGroup(Warp &warp, size_t index) {
  LaneGroup *group = &warp.groups[index];
  *group = {group->at, group->lanes};
  unsigned limit =
      index + 1 < warp.groups.size() ? warp.groups[index + 1].at : UINT_MAX;
  bool runsAhead =
      any_of(ArrayRef(warp.groups).take_front(index),
             [](const LaneGroup &other) { return !other.gathers; });
  bool hasMoved = false;
  for (; group->at < limit; hasMoved = true) {
    const Op &op = program.code[group->at];
    ++outcome.work;
    if (op.code < Op::Jump) {
      warp.values.execute(op, group->lanes);
      ++group->at;
      continue;
    }
    outcome.work += kLaneOpWork * std::exchange(files.laneOps, 0);
    if (outcome.work > mostWork)
      journal.stop(Outcome::OutOfWork);
    if (journal.hasStopped())
      break;
    switch (op.code) {
    case Op::Jump:
      group->at = op.detail;
      if (index)
        return true;
      continue;
    case Op::Branch:
      if (!branch(warp, index, op))
        return true;
      continue;
    case Op::Check:
      if (const Fork &fork = program.forks[op.detail];
          sidesOf(warp, op, group->lanes)[!fork.trapsIf]) {
        journal.stop(Outcome::Trapped);
        journal.giveUp(fork, "the kernel traps");
      }
      break;
    case Op::Exit:
      exit(warp, std::exchange(group->lanes, 0));
      return true;
    case Op::Converge:
      order.tick(warp.index);
      break;
    case Op::Await:
      if (!warp.isAtBarrier)
        break;
      group->watch(warp.changes);
      group->gathers = warp.gathering.lanes;
      return hasMoved;
    default:
      const Site &site = program.sites[op.detail];
      // One clock cannot stand for lanes that go their own ways.
      if (runsAhead && !site->isNamedBarrier() &&
          !is_contained(
              {Event::WarpSync, Event::ClusterArrive, Event::ClusterWait},
              site->kind))
        journal.doubt(site.place.event,
                      "some lanes of a warp have to go on while others wait");
      outcome.work += kLaneOpWork;
      if (!happen({warp, site, group->lanes, group}))
        return hasMoved;
    }
    ++group->at;
  }
  return hasMoved;
}

std::array<Lanes, 3> Machine::sidesOf(Warp &warp, const Op &op, Lanes lanes) {
  const Slot &condition = warp.values[op.inputs[0]];
  Lanes known = condition.taint & kFingerprint ? 0 : lanes & ~condition.unknown;
  Lanes holding = condition.uniform ? known : 0;
  if (condition.differs) {
    holding = 0;
    for (unsigned lane : BitsOf{known})
      holding |= Lanes(condition[lane]) << lane;
  }
  forkTaints[op.detail] |= condition.taint;
  return {holding, known & ~holding, lanes & ~known};
}

void Machine::countVisit(const Warp &warp, unsigned fork, unsigned side) {
  ++outcome.steps;
  uint8_t &own = visits[(warp.index * program.forks.size() + fork) * 2 + side];
  if (own >= kPhasesThatWrap)
    return;
  if (++own > mostVisits[2 * fork + side]) {
    ++mostVisits[2 * fork + side];
    ++outcome.score;
    outcome.reach += own == 1;
  }
}

bool Machine::branch(Warp &warp, size_t index, const Op &op) {
  const Fork &fork = program.forks[op.detail];
  Lanes lanes = warp.groups[index].lanes;
  std::array<Lanes, 3> sides = sidesOf(warp, op, lanes);
  if (warp.values[op.inputs[0]].taint & kPeeked) {
    warp.peekedRegion = &program.regionOf(op.detail);
    if (!warp.peekedRegion->onlyWaits)
      journal.giveUp(fork, "a branch depends on whether a test of an mbarrier "
                           "comes early or late");
  }
  for (unsigned side : {0, 1}) {
    if (sides[side])
      countVisit(warp, op.detail, side);
    if (sides[side] == lanes) {
      warp.groups[index].at = fork.targets[side];
      return true;
    }
  }
  if (sides[2] && program.regionOf(op.detail).synchronises) {
    journal.giveUp(fork, "a branch that leads to a barrier or a copy depends "
                         "on data that kopt cannot follow");
    return false;
  }
  if (sides[2])
    runBothSides(warp, op, sides[2]);
  warp.groups[index].lanes = 0;
  for (auto [some, target] :
       zip(sides, std::array{fork.targets[0], fork.targets[1],
                             fork.join.value_or(0)})) {
    if (some && program.code[target].code == Op::Exit)
      exit(warp, some);
    else if (some)
      warp.groups.push_back({target, some});
  }
  return false;
}

/// Whatever the region computes is unknown at first, and its phis stay so. One
/// pass over it then stands for any path and for any number of rounds.
void Machine::runBothSides(Warp &warp, const Op &first, Lanes lanes) {
  const Region &region = program.regionOf(first.detail);
  const Fork &outer = program.forks[first.detail];
  Scalar unknown{std::nullopt, warp.values[first.inputs[0]].taint & kWords};
  for (unsigned at : region.ops) {
    const Op &op = program.code[at];
    if (op.code < Op::Jump)
      warp.values.set(op.result, unknown, lanes);
    else if (op.code == Op::Happen && program.sites[op.detail].result)
      warp.values.set(*program.sites[op.detail].result, unknown, lanes);
  }
  std::map<unsigned, Lanes> pending{{outer.targets[0], lanes},
                                    {outer.targets[1], lanes}};
  DenseMap<unsigned, Lanes> done{{*outer.join, lanes}};
  outcome.work += kLaneOpWork * region.ops.size();
  while (!pending.empty() && !journal.hasStopped()) {
    auto [at, some] = *pending.begin();
    pending.erase(pending.begin());
    some &= ~done[at];
    if (!some)
      continue;
    done[at] |= some;
    const Op &op = program.code[at];
    if (op.code == Op::Branch) {
      std::array<Lanes, 3> sides = sidesOf(warp, op, some);
      for (unsigned side : {0, 1})
        pending[program.forks[op.detail].targets[side]] |=
            sides[side] | sides[2];
      continue;
    }
    if (op.code == Op::Happen)
      happen({warp, program.sites[op.detail], some, nullptr});
    else if (op.code == Op::Converge)
      order.tick(warp.index);
    else if (op.code < Op::Jump && op.code != Op::Copy)
      warp.values.execute(op, some);
    pending[op.code == Op::Jump ? op.detail : at + 1] |= some;
  }
}
