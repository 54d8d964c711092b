//===- Reuse.cpp - Which shared buffers may share bytes? ------------------===//
//
// For each pair of thread classes, two threads are walked through the kernel
// side by side. They meet at the barriers that hold both, and go the same way
// at a decision that they are sure to agree on.
//
//===----------------------------------------------------------------------===//

#include "Proofs/Reuse/Reuse.h"

#include "Proofs/Reuse/Footprint.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"

#include <set>

using namespace kopt;
using namespace llvm;

static constexpr size_t kMostClasses = 48;
static constexpr size_t kMostPairStates = 100'000;

namespace {

/// One class of threads, and what it does.
struct Walker {
  const Route *route;
  Footprints footprints;
  /// For each step, the id of a barrier that orders all who use it.
  std::vector<std::optional<unsigned>> barriers;
  /// For each step, the buffers that any thread touches before it and after it.
  std::vector<BitVector> before, after;
};

/// What a thread can do from one step until it must wait for the other.
struct Stretch {
  Footprint footprint;
  SmallVector<unsigned> steps, stops;
};

class PairWalk {
public:
  /// `shared` has a bit for each barrier id that holds both threads.
  PairWalk(Walker &first, Walker &second, unsigned shared, bool sameBlock,
           std::vector<BitVector> &conflicts)
      : walkers{&first, &second}, shared(shared), sameBlock(sameBlock),
        conflicts(conflicts) {
    for (unsigned side : {0, 1})
      for (unsigned step = 0; step < walkers[side]->route->end(); ++step)
        keys[side].insert(keyAt(side, step));
  }

  /// False if there are too many states.
  bool run() {
    Interval empty{{Footprint(conflicts.size()), Footprint(conflicts.size())},
                   {BitVector(conflicts.size()), BitVector(conflicts.size())}};
    reach({{0, 0}, true}, empty);
    while (!pending.empty() && states.size() < kMostPairStates)
      visit(pending.extract(pending.begin()).value());
    for (auto &[state, interval] : states)
      record(state, interval);
    return pending.empty();
  }

private:
  /// Where the two stand, and whether they have made the same number of each
  /// repeated decision.
  using State = std::pair<std::array<unsigned, 2>, bool>;
  /// What each has done since their last barrier, and before it.
  struct Interval {
    std::array<Footprint, 2> since;
    std::array<BitVector, 2> past;
  };

  const Step &stepOf(unsigned side, unsigned step) const {
    return walkers[side]->route->steps[step];
  }

  /// Memory can change between two threads' reads of it.
  unsigned keyAt(unsigned side, unsigned step) const {
    const Decision &decision = stepOf(side, step).decision;
    return sameBlock && !decision.provenance.fromMemory ? decision.key : 0;
  }

  std::optional<unsigned> barrierAt(unsigned side, unsigned step) const {
    std::optional<unsigned> id = walkers[side]->barriers[step];
    return id && (shared >> *id & 1) ? id : std::nullopt;
  }

  bool isSharedDecision(unsigned side, unsigned step) const {
    return keyAt(side, step) && keys[1 - side].contains(keyAt(side, step));
  }

  const Stretch &stretchFrom(unsigned side, unsigned start) {
    auto [entry, isNew] = stretches[side].try_emplace(
        start, Stretch{Footprint(conflicts.size()), {}, {}});
    Stretch &stretch = entry->second;
    if (!isNew)
      return stretch;
    SetVector<unsigned> steps;
    steps.insert(start);
    for (size_t i = 0; i < steps.size(); ++i) {
      unsigned step = steps[i];
      stretch.footprint.merge(walkers[side]->footprints.at[step]);
      if (stepOf(side, step).next.empty() || barrierAt(side, step) ||
          isSharedDecision(side, step))
        stretch.stops.push_back(step);
      else
        steps.insert_range(stepOf(side, step).next);
    }
    stretch.steps.assign(steps.begin(), steps.end());
    // A thread in an endless loop never meets the other again.
    if (stretch.stops.empty())
      stretch.stops.push_back(walkers[side]->route->end());
    return stretch;
  }

  void reach(const State &state, const Interval &interval) {
    auto [entry, changed] = states.try_emplace(state, interval);
    for (unsigned side : {0, 1}) {
      changed |= entry->second.since[side].merge(interval.since[side]);
      changed |= mergeBits(entry->second.past[side], interval.past[side]);
    }
    if (changed)
      pending.insert(state);
  }

  void advanceAlone(State state, unsigned side, const Interval &interval) {
    const Step &step = stepOf(side, state.first[side]);
    state.second &= !step.decision.provenance.repeats;
    for (unsigned next : step.next) {
      state.first[side] = next;
      reach(state, interval);
    }
  }

  void advance(State state, const Interval &interval) {
    auto [first, second] = state.first;
    const Step &one = stepOf(0, first), &other = stepOf(1, second);
    bool decides[] = {isSharedDecision(0, first), isSharedDecision(1, second)};
    if (decides[0] && keyAt(0, first) == keyAt(1, second) &&
        (state.second || !one.decision.provenance.repeats)) {
      for (unsigned way : {0, 1})
        reach({{one.next[way], other.next[way]}, state.second}, interval);
    } else if (decides[0] || decides[1]) {
      advanceAlone(
          state,
          decides[0] && !(decides[1] && one.decision.provenance.repeats) ? 0
                                                                         : 1,
          interval);
    } else if (one.next.empty() || other.next.empty()) {
      // Nothing orders what a thread did before it left.
      advanceAlone(state, one.next.empty(), interval);
    } else if (barrierAt(0, first) == barrierAt(1, second)) {
      reach({{one.next.front(), other.next.front()}, state.second},
            {{Footprint(conflicts.size()), Footprint(conflicts.size())},
             {walkers[0]->footprints.past[first],
              walkers[1]->footprints.past[second]}});
    }
  }

  void visit(const State &state) {
    Interval interval = states.at(state);
    const Stretch &one = stretchFrom(0, state.first[0]),
                  &other = stretchFrom(1, state.first[1]);
    interval.since[0].merge(one.footprint);
    interval.since[1].merge(other.footprint);
    for (unsigned first : one.stops)
      for (unsigned second : other.stops)
        advance({{first, second}, state.second}, interval);
  }

  void addConflicts(const BitVector &these, const BitVector &those) {
    if (those.any())
      for (unsigned buffer : these.set_bits())
        conflicts[buffer] |= those;
  }

  void record(const State &state, const Interval &interval) {
    for (unsigned side : {0, 1}) {
      const Stretch &mine = stretchFrom(side, state.first[side]);
      Footprint theirs = stretchFrom(1 - side, state.first[1 - side]).footprint;
      theirs.merge(interval.since[1 - side]);
      addConflicts(mine.footprint.busy, theirs.busy);
      addConflicts(mine.footprint.asyncUnfenced, theirs.unfenced);
      addConflicts(theirs.asyncUnfenced, mine.footprint.unfenced);
      for (unsigned step : mine.steps) {
        walkers[side]->before[step] |= interval.past[1 - side];
        walkers[side]->after[step] |=
            walkers[1 - side]->footprints.future[state.first[1 - side]];
      }
    }
  }

  std::array<Walker *, 2> walkers;
  unsigned shared;
  bool sameBlock;
  std::vector<BitVector> &conflicts;
  std::array<DenseSet<unsigned>, 2> keys;
  std::array<std::map<unsigned, Stretch>, 2> stretches;
  std::map<State, Interval> states;
  std::set<State> pending;
};

} // namespace

ReuseAnalysis::ReuseAnalysis(const Sketch &sketch, std::optional<Dim3> block,
                             const ReuseProblem &problem)
    : problem(problem), flow(sketch, block) {
  ThreadSet everyone = threadRange(0, flow.threadCount);
  std::vector<ThreadSet> classes{everyone};
  auto separate = [&](const ThreadSet &these) {
    for (size_t i = 0, count = classes.size();
         i < count && count <= kMostClasses; ++i) {
      ThreadSet inside = classes[i] & these;
      if (inside.any() && inside != classes[i])
        classes.push_back(std::exchange(classes[i], inside) & ~these);
    }
  };
  for (auto [index, from] : enumerate(flow.blocks())) {
    for (const BasicBlock *to : successors(from))
      separate(flow.taking(from, to));
    // Threads that name different barriers are different classes too.
    const Event *event = flow.eventOf(index);
    if (!event || (event->kind != Event::BarrierSync &&
                   event->kind != Event::BarrierArrive))
      continue;
    std::map<std::optional<uint64_t>, ThreadSet> byId;
    for (unsigned first = 0; first < flow.threadCount; first += kWarpSize) {
      ThreadSet warp =
          threadRange(first, first + kWarpSize) & flow.reaching(index);
      byId[flow.constantFor(flow.eventCallOf(index)->getArgOperand(2), warp)] |=
          warp;
    }
    for_each(make_second_range(byId), separate);
  }
  classesAreExact = classes.size() <= kMostClasses;
  for (const ThreadSet &threads :
       classesAreExact ? classes : std::vector{everyone})
    routes.emplace_back(flow, threads, expressions);
}

/// Finds the barriers that order all their users: each phase must take exactly
/// the threads that use the id, and all of them must wait. Returns the users.
static std::array<ThreadSet, kClusterBarrier + 2>
findOrderingBarriers(MutableArrayRef<Walker> walkers, bool knowsUsers,
                     const ReuseProblem &problem,
                     std::optional<unsigned> hypothetical) {
  constexpr unsigned kHypotheticalBarrier = kClusterBarrier + 1;
  const ThreadFlow &flow = walkers.front().route->flow;
  std::array<ThreadSet, kClusterBarrier + 2> users;
  std::array<std::set<uint64_t>, kClusterBarrier + 2> counts;
  bool anyId = false;
  for (Walker &walker : walkers) {
    const Route &route = *walker.route;
    for (unsigned step = 0; step < route.end(); ++step) {
      const Event *event = route.eventAt(step);
      BarrierUse use{{}, flow.threadCount};
      if (!event)
        continue;
      if (event->kind == Event::Memory && event->effect == hypothetical &&
          problem.effects[event->effect].frees.empty()) {
        use.id = kHypotheticalBarrier;
      } else if (event->kind == Event::ClusterWait) {
        use = {kClusterBarrier, event->ordersMemory ? flow.threadCount : 0};
      } else if (event->kind == Event::BarrierSync ||
                 event->kind == Event::BarrierArrive) {
        use = route.barrierAt(step);
        anyId |= !use.id;
        if (use.id == kClusterBarrier)
          continue;
        if (event->kind == Event::BarrierArrive)
          use.threads.reset();
      }
      if (!use.id)
        continue;
      walker.barriers[step] = use.id;
      users[*use.id] |= route.threads;
      counts[*use.id].insert(use.threads.value_or(0));
    }
  }
  for (auto [threads, count] : zip(users, counts)) {
    bool wholeBlock = count == std::set<uint64_t>{flow.threadCount};
    bool exact =
        knowsUsers && !anyId && count == std::set<uint64_t>{threads.count()};
    threads = wholeBlock ? threadRange(0, flow.threadCount)
              : exact    ? threads
                         : ThreadSet();
  }
  return users;
}

static void symmetrize(std::vector<BitVector> &matrix) {
  for (unsigned row = 0; row < matrix.size(); ++row)
    for (unsigned column : matrix[row].set_bits())
      matrix[column].set(row);
}

std::vector<BitVector>
ReuseAnalysis::findConflicts(std::optional<unsigned> hypothetical) const {
  unsigned count = problem.bufferCount;
  std::vector<Walker> walkers;
  for (const Route &route : routes) {
    std::vector<BitVector> nothing(route.steps.size(), BitVector(count));
    walkers.push_back({&route, traceFootprints(route, problem, hypothetical),
                       std::vector<std::optional<unsigned>>(route.steps.size()),
                       nothing, nothing});
  }
  auto users = findOrderingBarriers(
      walkers, classesAreExact && flow.knowsThreads(), problem, hypothetical);

  bool complete = true;
  auto walkPairs = [&](bool sameBlock) {
    std::vector<BitVector> conflicts(count, BitVector(count));
    for (auto [index, first] : enumerate(walkers)) {
      for (Walker &second : drop_begin(walkers, index)) {
        unsigned shared = 0;
        for (auto [id, threads] : enumerate(users))
          if ((threads & first.route->threads).any() &&
              (threads & second.route->threads).any() &&
              (sameBlock || id == kClusterBarrier))
            shared |= 1u << id;
        complete = complete &&
                   PairWalk(first, second, shared, sameBlock, conflicts).run();
      }
    }
    for (Walker &walker : walkers) {
      for (auto [footprint, before, after] :
           zip(walker.footprints.at, walker.before, walker.after)) {
        BitVector live = before;
        live &= after;
        for (unsigned buffer : footprint.busy.set_bits())
          conflicts[buffer] |= live;
      }
    }
    symmetrize(conflicts);
    return conflicts;
  };

  std::vector<BitVector> conflicts = walkPairs(/*sameBlock=*/true);
  if (problem.remote.any()) {
    std::vector<BitVector> acrossBlocks = walkPairs(/*sameBlock=*/false);
    for (unsigned buffer : problem.remote.set_bits())
      conflicts[buffer] |= acrossBlocks[buffer];
    symmetrize(conflicts);
  }
  return complete ? conflicts : std::vector(count, BitVector(count, true));
}

bool ReuseAnalysis::isRunByWholeBlock(unsigned effect) const {
  return all_of(routes, [&](const Route &route) {
    auto isEffect = [&](unsigned step) {
      const Event *event = route.eventAt(step);
      return event && event->kind == Event::Memory && event->effect == effect;
    };
    auto steps = seq(route.end());
    return any_of(steps, isEffect) && none_of(steps, [&](unsigned step) {
             const Step &fork = route.steps[step];
             return fork.next.size() == 2 &&
                    flow.scopeOf(conditionOf(flow.blocks()[step])) !=
                        Scope::Block &&
                    any_of(route.regionOf(step), isEffect);
           });
  });
}

std::vector<UseAfterFree> ReuseAnalysis::findUsesAfterFree() const {
  std::vector<UseAfterFree> found;
  DenseSet<const Event *> blamed;
  for (const Route &route : routes) {
    auto effectAt = [&](unsigned step) -> const MemoryEffect * {
      const Event *event = route.eventAt(step);
      bool real = event && event->kind == Event::Memory &&
                  !problem.effects[event->effect].hypothetical;
      return real ? &problem.effects[event->effect] : nullptr;
    };
    for (unsigned free = 0; free < route.end(); ++free) {
      if (!effectAt(free) || effectAt(free)->frees.size() != 1)
        continue;
      unsigned buffer = effectAt(free)->frees.front();
      SetVector<unsigned> later;
      later.insert_range(route.steps[free].next);
      for (size_t i = 0; i < later.size(); ++i) {
        const MemoryEffect *effect = effectAt(later[i]);
        if (effect && effect->allocates == buffer)
          continue;
        later.insert_range(route.steps[later[i]].next);
        if (!effect || !is_contained(effect->certainlyUsed, buffer))
          continue;
        // Under two separate conditions, the two may never both run.
        const BasicBlock *freeBlock = flow.blocks()[free],
                         *useBlock = flow.blocks()[later[i]];
        bool follows = flow.dominators.dominates(freeBlock, useBlock) ||
                       flow.postDominators.dominates(useBlock, freeBlock) ||
                       flow.postDominators.dominates(freeBlock, useBlock);
        if (later[i] == free)
          follows =
              flow.loops.getLoopFor(freeBlock) &&
              flow.loops.getLoopFor(freeBlock)->getLoopLatch() &&
              flow.dominators.dominates(
                  freeBlock, flow.loops.getLoopFor(freeBlock)->getLoopLatch());
        if (follows && blamed.insert(route.eventAt(later[i])).second)
          found.push_back(
              {buffer, route.eventAt(later[i]), route.eventAt(free)});
      }
    }
  }
  return found;
}
