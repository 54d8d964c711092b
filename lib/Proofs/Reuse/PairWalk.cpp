//===- PairWalk.cpp - Two threads, walked through a kernel side by side ---===//

#include "Proofs/Reuse/PairWalk.h"

#include "llvm/ADT/SetVector.h"

#include <set>

using namespace kopt;
using namespace llvm;

static constexpr size_t kMostPairStates = 100'000;

namespace {

/// What a thread can do from one step until it must wait for the other.
struct Stretch {
  Footprint footprint;
  SmallVector<unsigned> steps, stops;
};

class PairWalk {
public:
  PairWalk(Walker &first, Walker &second, const BitVector &shared,
           bool sameBlock, std::vector<BitVector> &conflicts, int64_t &budget)
      : walkers{&first, &second}, shared(shared), sameBlock(sameBlock),
        conflicts(conflicts), budget(budget) {
    for (unsigned side : {0, 1})
      for (unsigned step = 0; step < walkers[side]->route->end(); ++step)
        keys[side].insert(keyAt(side, step));
  }

  bool run() {
    Interval empty{{Footprint(conflicts.size()), Footprint(conflicts.size())},
                   {BitVector(conflicts.size()), BitVector(conflicts.size())}};
    reach({{0, 0}, true}, empty);
    while (!pending.empty() && states.size() < kMostPairStates && budget > 0)
      visit(pending.extract(pending.begin()).value());
    if (!pending.empty())
      return false;
    for (auto &[state, interval] : states)
      record(state, interval);
    return true;
  }

private:
  /// The steps of the two threads, and whether they have made each repeated
  /// decision equally often.
  using State = std::pair<std::array<unsigned, 2>, bool>;
  /// What each thread has done since their last common barrier, and before it.
  struct Interval {
    std::array<Footprint, 2> since;
    std::array<BitVector, 2> past;
  };

  const Step &stepOf(unsigned side, unsigned step) const {
    return walkers[side]->route->steps[step];
  }

  /// A decision on a value from memory has no key here, because memory can
  /// change between the two threads' reads.
  unsigned keyAt(unsigned side, unsigned step) const {
    const Decision &decision = stepOf(side, step).decision;
    return sameBlock && !decision.provenance.fromMemory ? decision.key : 0;
  }

  std::optional<unsigned> barrierAt(unsigned side, unsigned step) const {
    std::optional<unsigned> id = walkers[side]->barriers[step];
    return id && shared[*id] ? id : std::nullopt;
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
    budget -= int64_t(steps.size());
    stretch.steps.assign(steps.begin(), steps.end());
    // A thread in an endless loop never meets the other again.
    if (stretch.stops.empty())
      stretch.stops.push_back(walkers[side]->route->end());
    return stretch;
  }

  void reach(const State &state, const Interval &interval) {
    --budget;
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
      // Nothing orders what a thread did before it exited.
      advanceAlone(state, one.next.empty(), interval);
    } else if (barrierAt(0, first) == kRelaxedClusterBarrier &&
               barrierAt(1, second) == kRelaxedClusterBarrier) {
      reach({{one.next.front(), other.next.front()}, state.second}, interval);
    } else if (barrierAt(0, first) == barrierAt(1, second)) {
      reach({{one.next.front(), other.next.front()}, state.second},
            {{Footprint(conflicts.size()), Footprint(conflicts.size())},
             {walkers[0]->footprints.past[first],
              walkers[1]->footprints.past[second]}});
    } else {
      // They cannot meet. If the model is wrong about that, either may go on.
      for (unsigned side : {0, 1})
        advanceAlone(state, side, interval);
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

  void addConflicts(const ProxyUses &these, const ProxyUses &those) {
    addConflicts(these.written, those.touched);
    addConflicts(these.touched, those.written);
  }

  void record(const State &state, const Interval &interval) {
    for (unsigned side : {0, 1}) {
      const Stretch &mine = stretchFrom(side, state.first[side]);
      Footprint theirs = stretchFrom(1 - side, state.first[1 - side]).footprint;
      theirs.merge(interval.since[1 - side]);
      addConflicts(mine.footprint.busy, theirs.busy);
      addConflicts(mine.footprint.asyncUnfenced, theirs.unfenced);
      addConflicts(theirs.asyncUnfenced, mine.footprint.unfenced);
      // If the other thread has allocated a buffer again since the barrier, the
      // old contents need not be kept.
      BitVector kept = interval.past[1 - side];
      kept &= walkers[1 - side]->footprints.past[state.first[1 - side]];
      for (unsigned step : mine.steps) {
        walkers[side]->before[step] |= kept;
        walkers[side]->after[step] |=
            walkers[1 - side]->footprints.future[state.first[1 - side]];
      }
    }
  }

  std::array<Walker *, 2> walkers;
  const BitVector &shared;
  bool sameBlock;
  std::vector<BitVector> &conflicts;
  int64_t &budget;
  std::array<DenseSet<unsigned>, 2> keys;
  std::array<std::map<unsigned, Stretch>, 2> stretches;
  std::map<State, Interval> states;
  std::set<State> pending;
};

} // namespace

bool kopt::walkPair(Walker &first, Walker &second, const BitVector &shared,
                    bool sameBlock, std::vector<BitVector> &conflicts,
                    int64_t &budget) {
  return PairWalk(first, second, shared, sameBlock, conflicts, budget).run();
}
