//===- StateGraph.cpp - All states that any launch of a kernel can be in --===//

#include "Hangs/StateGraph.h"

#include "Hangs/LoopHints.h"

using namespace kopt;
using namespace kopt::exec;
using namespace kopt::symbolic;
using namespace llvm;

StateGraph::StateGraph(SymbolicRun &symbolic, Distinctions distinctions,
                       uint64_t mostWork)
    : symbolic(symbolic), run(symbolic.run), distinctions(distinctions),
      mostWork(mostWork), advance(startCluster(run, mostWork)) {}

uint64_t StateGraph::work() const {
  return run.outcome.work + symbolic.context.launch.solver.work;
}

void StateGraph::enqueue(unsigned node) {
  if (!std::exchange(nodes[node].isPending, true))
    pending.push_back(node);
}

Description StateGraph::describe(SymbolicRun &paused) const {
  paused.words.forgetWhatWasRead();
  Description description(paused);
  if (distinctions.launchBranches)
    for (Term side : paused.launchBranches)
      description.position.push_back(side.index);
  if (distinctions.stages)
    append_range(description.position, description.numbers);
  return description;
}

unsigned StateGraph::addNode(unsigned parent, const Stretch &entry) {
  Description description = describe(symbolic);
  run.outcome.work += description.position.size() + description.numbers.size();
  Group &group = groups[description.position];
  bool hasWidened = group.invariant.widen(
      symbolic.context.launch.solver, description.state, description.registers,
      [&](ArrayRef<Term> values) {
        return suggestInvariants(symbolic, description, values);
      });
  if (hasWidened)
    for (unsigned node : make_second_range(group.nodes))
      enqueue(node);
  auto [found, isNew] =
      group.nodes.try_emplace(description.numbers, nodes.size());
  if (isNew) {
    nodes.push_back({{symbolic, description}, &group, parent, entry});
    enqueue(found->second);
  }
  if (hasWidened)
    urgent.push_back(found->second);
  return found->second;
}

std::optional<Obstacle> StateGraph::findObstacle(Pause pause) const {
  const Outcome &outcome = run.outcome;
  if (outcome.end == Outcome::OutOfWork || work() > mostWork ||
      symbolic.context.launch.terms.hasOverflowed)
    return Obstacle{Obstacle::TooLarge};
  if (outcome.end == Outcome::Abandoned || outcome.end == Outcome::Trapped)
    return std::nullopt;
  if (symbolic.endlessLoop)
    return Obstacle::endless(symbolic.endlessLoop);
  if (run.hasStopped() || outcome.unproven)
    return Obstacle{
        Obstacle::Lost,
        outcome.unproven.value_or(Unproven{
            symbolic.lastEvent, {}, "a launch may misuse a barrier here"})};
  if (pause == Pause::Ended || symbolic.pacing.isAnyHeld())
    return std::nullopt;
  Obstacle stuck{Obstacle::Stuck};
  for (const Warp &warp : run.warps) {
    if (warp.groups.empty())
      continue;
    const LaneGroup &group = warp.blockedGroup();
    if (group.isReady())
      continue;
    stuck.waiters.push_back(
        {{warp.index, &run.eventOf(group)},
         group.barrier ? std::optional(group.barrier->place) : std::nullopt,
         group.barrier ? symbolic.pacing.signallersOf(*group.barrier)
                       : SmallVector<unsigned>()});
  }
  return stuck;
}

/// The first stuck state may be one that no launch reaches, or only a very long
/// one. So the search continues for a few more.
bool StateGraph::isOver() const {
  constexpr size_t kMostObstacles = 4;
  constexpr uint64_t kWorkForMore = 300'000;
  return symbolic.words.needsRestart ||
         (!obstacles.empty() && (obstacles.back().kind != Obstacle::Stuck ||
                                 obstacles.size() == kMostObstacles ||
                                 work() > workAtFirstObstacle + kWorkForMore));
}

void StateGraph::expand(unsigned index) {
  Node &node = nodes[index];
  // A stretch that comes back to the group may widen it.
  State state = node.group->invariant.state();
  node.stretches.clear();
  SmallVector<SmallVector<bool>> untried(1);
  while (!untried.empty() && !isOver() && !node.isPending) {
    SmallVector<bool> given = untried.pop_back_val();
    node.snapshot.restore(symbolic, state.values);
    symbolic.restart(state, given);
    node.places = symbolic.pacing.chooseWarps();
    symbolic.pacing.release(node.places);
    Pause pause = advance();
    for (size_t made = given.size(); made < symbolic.choices.size(); ++made) {
      untried.emplace_back(ArrayRef(symbolic.choices).take_front(made));
      untried.back().push_back(false);
    }
    symbolic.order.noteClusterPhase();
    Stretch stretch{
        std::nullopt, {}, symbolic.decisions, symbolic.facts, symbolic.choices};
    if (std::optional<Obstacle> obstacle = findObstacle(pause)) {
      obstacle->path = pathTo(index, stretch);
      if (obstacles.empty())
        workAtFirstObstacle = work();
      obstacles.push_back(std::move(*obstacle));
      continue;
    }
    if (run.outcome.end == Outcome::Abandoned || run.outcome.failedRequirement)
      continue;
    if (pause == Pause::Held)
      stretch.target = addNode(index, stretch);
    stretch.order = symbolic.order.takeTrace();
    node.stretches.push_back(std::move(stretch));
  }
}

std::vector<Stretch> StateGraph::pathTo(unsigned node,
                                        const Stretch &last) const {
  std::vector<Stretch> path{last};
  for (; node; node = nodes[node].parent)
    path.push_back(nodes[node].entry);
  std::reverse(path.begin(), path.end());
  return path;
}

std::optional<Obstacle> StateGraph::checkCycles() const {
  if (symbolic.context.loops.uncounted.empty())
    return std::nullopt;
  LoopGraph graph;
  for (const Node &node : nodes) {
    graph.nodes.push_back({node.places, {}});
    for (const Stretch &stretch : node.stretches)
      if (stretch.target)
        graph.nodes.back().next.push_back(*stretch.target);
  }
  const Loop *loop = findEndlessLoop(graph, symbolic.context.loops);
  return loop ? std::optional(Obstacle::endless(loop)) : std::nullopt;
}

std::optional<Obstacle> StateGraph::checkOrder() const {
  constexpr uint64_t kMostBytes = 128 << 20;
  OrderGraph graph = symbolic.order.emptyGraph();
  for (const Node &node : nodes) {
    graph.edges.emplace_back();
    for (const Stretch &stretch : node.stretches)
      graph.edges.back().push_back({stretch.target, stretch.order.steps});
  }
  if (memoryFor(graph) > kMostBytes)
    return Obstacle{Obstacle::TooLarge};
  std::optional<UnmetNeed> unmet = findUnmetNeed(graph);
  if (!unmet)
    return std::nullopt;
  const Stretch &stretch = nodes[unmet->node].stretches[unmet->edge];
  return Obstacle{Obstacle::Unordered,
                  {stretch.order.events[unmet->step]},
                  {},
                  pathTo(unmet->node, stretch)};
}

std::vector<Obstacle> StateGraph::explore() {
  symbolic.restart({{}, symbolic.context.launch.givenFacts(), {}}, {});
  addNode(0, {});
  while (!pending.empty() && !isOver()) {
    std::deque<unsigned> &queue = urgent.empty() ? pending : urgent;
    unsigned node = queue.front();
    queue.pop_front();
    if (std::exchange(nodes[node].isPending, false))
      expand(node);
  }
  for (auto check : {&StateGraph::checkCycles, &StateGraph::checkOrder})
    if (obstacles.empty() && !symbolic.words.needsRestart)
      if (std::optional<Obstacle> obstacle = (this->*check)())
        obstacles.push_back(std::move(*obstacle));
  return std::move(obstacles);
}

std::optional<std::vector<StateGraph::Path>>
StateGraph::listPaths(size_t most) const {
  std::vector<Path> paths;
  std::vector<uint8_t> visits(nodes.size());
  SmallVector<unsigned, 32> trail{0};
  Path path{0};
  while (!trail.empty() && paths.size() <= most) {
    ArrayRef<Stretch> stretches = nodes[trail.back()].stretches;
    if (path.back() == stretches.size()) {
      --visits[trail.pop_back_val()];
      path.pop_back();
    } else if (std::optional<unsigned> next = stretches[path.back()].target;
               next && visits[*next] < 2 && !nodes[*next].stretches.empty()) {
      ++visits[trail.emplace_back(*next)];
      path.push_back(0);
      continue;
    } else {
      paths.push_back(path);
    }
    if (!path.empty())
      ++path.back();
  }
  return paths.size() <= most ? std::optional(std::move(paths)) : std::nullopt;
}

bool StateGraph::follow(const Path &path, SymbolicRun &fresh) const {
  unique_function<Pause()> advanceFresh = startCluster(fresh.run, mostWork);
  const Node *node = &nodes.front();
  for (unsigned index : path) {
    const Stretch &stretch = node->stretches[index];
    const State &state = node->group->invariant.state();
    node->snapshot.restoreTerms(fresh, state.values);
    fresh.restart(state, stretch.choices);
    fresh.pacing.release(node->places);
    Pause pause = advanceFresh();
    if (!fresh.hasMadeExactly(stretch.choices))
      return false;
    if (!stretch.target)
      return pause == Pause::Ended &&
             is_contained({Outcome::Finished, Outcome::Trapped},
                          fresh.run.outcome.end);
    Description description = describe(fresh);
    auto group = groups.find(description.position);
    node = &nodes[*stretch.target];
    if (pause != Pause::Held || group == groups.end() ||
        &group->second != node->group ||
        !group->second.nodes.count(description.numbers) ||
        group->second.nodes.at(description.numbers) != stretch.target)
      return false;
  }
  return true;
}
