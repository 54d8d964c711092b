//===- PoolSearch.cpp - Every order in which the warps can run ------------===//

#include "Proofs/Registers/PoolSearch.h"

#include "Proofs/Registers/PoolState.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringSet.h"

#include <set>

using namespace kopt;
using namespace llvm;

static constexpr size_t kMostStates = 40'000;
/// How many hanging runs to keep. Each is a candidate in the search for inputs.
static constexpr size_t kMostHangs = 8;

namespace {

class Search {
public:
  Search(const PoolPrograms &all, unsigned entryCount,
         const ExpressionTable &expressions, const Inputs &inputs)
      : programs(all.programs), entryCount(entryCount),
        expressions(expressions), inputs(inputs), moves(1) {
    PoolState start;
    start.cells.assign(all.cellCount, kUnknownByte);
    for (const PoolProgram &program : programs) {
      start.groups.push_back({program.start});
      start.groups.back().written.assign(all.cellCount, kUnwritten);
    }
    push(std::move(start));
  }

  PoolSearchResult run() {
    while (!pending.empty() && !result.gaveUp) {
      PoolState state = std::move(pending.back());
      pending.pop_back();
      expand(state);
    }
    return std::move(result);
  }

private:
  const PoolStep &stepOf(const PoolState &state, unsigned group) const {
    return programs[group].steps[state.groups[group].step];
  }
  auto groups() const { return seq<unsigned>(programs.size()); }
  static auto pools() { return seq(kPools); }

  // The pools.

  /// The registers left in the pool if each warp held `countOf(its step)`.
  template <typename CountOf>
  int spare(const PoolState &state, unsigned pool, CountOf countOf) const {
    int total = 0;
    for (unsigned group : groups())
      if (programs[group].warps.usesPool(pool))
        total += int(entryCount) - int(countOf(stepOf(state, group)));
    return total;
  }

  bool fits(const PoolState &state, unsigned PoolStep::Ahead::*count,
            WarpRange warps = {0, kPools}) const {
    return all_of(pools(), [&](unsigned pool) {
      return !warps.usesPool(pool) ||
             spare(state, pool, [&](const PoolStep &step) {
               return step.ahead.*count;
             }) >= 0;
    });
  }

  /// A pool that cannot serve the group's alloc now.
  std::optional<unsigned> shortPool(const PoolState &state,
                                    unsigned group) const {
    const PoolStep &own = stepOf(state, group);
    auto afterAlloc = [&](const PoolStep &step) {
      return &step == &own ? step.site->change().count : step.count;
    };
    for (unsigned pool : pools())
      if (own.isAlloc() && programs[group].warps.usesPool(pool) &&
          spare(state, pool, afterAlloc) < 0)
        return pool;
    return std::nullopt;
  }

  // Steps.

  void record(PoolState &state, unsigned group, bool held = false,
              bool isGuess = false) {
    moves.push_back({{&programs[group], &stepOf(state, group), held, isGuess},
                     std::exchange(state.lastMove, moves.size())});
  }

  /// Ends the phase if everyone has arrived.
  void release(PoolState &state, unsigned barrier, unsigned warps,
               bool ignoresExited) {
    auto found = state.arrivals.find({barrier, warps});
    if (found == state.arrivals.end())
      return;
    unsigned present = found->second;
    for (unsigned group : groups())
      if (ignoresExited && stepOf(state, group).kind == PoolStep::End &&
          !(barrier == kClusterBarrier &&
            state.groups[group].hasArrivedAtCluster))
        present += programs[group].warps.count;
    if (present < warps)
      return;
    // Only some warps of a group would belong to this phase.
    result.gaveUp |= found->second > warps;
    state.arrivals.erase(found);
    bool isBlockWide = false;
    for (auto [index, group] : enumerate(state.groups)) {
      const PoolStep &step = stepOf(state, index);
      if (barrier == kClusterBarrier) {
        group.hasArrivedAtCluster = false;
      } else if (group.isWaiting && step.barrier == barrier &&
                 step.barrierWarps == warps) {
        isBlockWide = step.isBlockWide;
        group.isWaiting = false;
        group.step = step.next.front();
      }
    }
    if (isBlockWide)
      state.publishWrites();
  }

  void push(PoolState state) {
    // A phase can also end because some group has exited, here or after that.
    for (size_t open = SIZE_MAX; state.arrivals.size() < open;) {
      open = state.arrivals.size();
      for (unsigned group : groups())
        if (const PoolStep &step = stepOf(state, group);
            state.groups[group].isWaiting)
          release(state, step.barrier, step.barrierWarps, step.ignoresExited);
      release(state, kClusterBarrier, programs.front().route->flow.warpCount(),
              /*ignoresExited=*/true);
    }
    state.forgetSpentOutcomes(programs);
    if (seen.insert(state.fingerprint()).second)
      pending.push_back(std::move(state));
    result.gaveUp |= seen.size() > kMostStates;
  }

  /// Evaluates the group's decision from the inputs and from what it has
  /// loaded.
  std::optional<uint64_t> evaluate(const PoolState &state,
                                   unsigned group) const {
    const Decision &decision = stepOf(state, group).decision;
    if (!decision.provenance.fromSharedLoad && inputs.empty())
      return std::nullopt;
    auto find = [](const auto &map, auto key) -> std::optional<uint64_t> {
      auto found = map.find(key);
      return found == map.end() ? std::nullopt : std::optional(found->second);
    };
    return expressions.evaluate(decision.test, [&](unsigned leaf) {
      const Value *load = expressions[leaf].instruction;
      return load ? find(state.groups[group].loaded, load) : find(inputs, leaf);
    });
  }

  /// The outcome of the group's decision, if this group or another has already
  /// made it.
  std::optional<bool> recall(const PoolState &state, unsigned group) const {
    auto found = state.outcomes.find(stepOf(state, group).decision.key);
    if (found == state.outcomes.end() ||
        found->second.cursors[group] == found->second.values.size())
      return std::nullopt;
    return found->second.values[found->second.cursors[group]];
  }

  void decide(const PoolState &from, unsigned group) {
    const PoolStep &step = stepOf(from, group);
    std::optional<uint64_t> evaluated = evaluate(from, group);
    std::optional<bool> known =
        evaluated ? *evaluated != 0 : recall(from, group);
    for (bool held : {false, true}) {
      if (known == !held)
        continue;
      PoolState state = from;
      if (step.decision.key && !evaluated) {
        Outcomes &outcomes = state.outcomes[step.decision.key];
        outcomes.cursors.resize(programs.size());
        if (!known && !outcomes.isForgotten)
          outcomes.values.push_back(held);
        outcomes.cursors[group] +=
            step.decision.provenance.repeats && !outcomes.isForgotten;
      }
      state.isReal &= known.has_value();
      record(state, group, held, !known);
      state.groups[group].step = step.next[!held];
      push(std::move(state));
    }
  }

  /// A cell is known if nothing writes it between two block-wide barriers.
  void read(PoolState &state, unsigned group) const {
    const PoolStep &step = stepOf(state, group);
    state.groups[group].loaded.erase(step.site.call);
    uint64_t value = 0;
    for (unsigned cell : reverse(step.cells)) {
      if (state.cells[cell] < 0 ||
          any_of(
              groups(),
              [&](unsigned other) {
                return state.groups[other].written[cell] != kUnwritten ||
                       stepOf(state, other).ahead.writtenInPhase[cell];
              }))
        return;
      value = value << 8 | state.cells[cell];
    }
    state.groups[group].loaded[step.site.call] = value;
  }

  void take(const PoolState &from, unsigned index) {
    const PoolStep &step = stepOf(from, index);
    if (step.kind == PoolStep::Decide)
      return decide(from, index);
    if (step.misuse)
      recordMisuse(from, index);
    if (step.kind == PoolStep::Abort)
      return;
    PoolState state = from;
    GroupState &group = state.groups[index];
    if (step.kind == PoolStep::Read)
      read(state, index);
    for (auto [cell, value] : step.writes)
      group.written[cell] = value ? *value : kUnknownByte;
    if (step.kind == PoolStep::Change || step.kind == PoolStep::Sync)
      record(state, index);
    state.hasTriedAlloc |= step.isAlloc();
    state.isReal &= step.kind != PoolStep::Wait;
    group.isWaiting = step.kind == PoolStep::Sync;
    if (!group.isWaiting)
      group.step = step.next.front();
    if (step.kind == PoolStep::Sync || step.kind == PoolStep::Arrive) {
      group.hasArrivedAtCluster |= step.barrier == kClusterBarrier;
      state.arrivals[{step.barrier, step.barrierWarps}] +=
          programs[index].warps.count;
      release(state, step.barrier, step.barrierWarps, step.ignoresExited);
    }
    push(std::move(state));
  }

  // Results.

  PoolRun describe(const PoolState &state, unsigned pool = 0) const {
    PoolRun run{{}, {}, pool, state.isReal};
    for (unsigned move = state.lastMove; move; move = moves[move].second)
      run.path.push_back(moves[move].first);
    std::reverse(run.path.begin(), run.path.end());
    for (unsigned group : groups())
      run.positions.push_back({programs[group].warps, &stepOf(state, group)});
    return run;
  }

  /// Keeps the first run of its kind, or else the first that is real.
  void keep(std::optional<PoolRun> &kept, const PoolState &state,
            unsigned pool = 0) const {
    if (!kept || (state.isReal && !kept->isReal))
      kept = describe(state, pool);
  }

  void recordMisuse(const PoolState &state, unsigned group) {
    const PoolStep &step = stepOf(state, group);
    Misuse misuse{*step.misuse, step.site.event, step.last, step.count,
                  programs[group].warps};
    if (misused.emplace(&step, state.isReal).second)
      result.misuses.emplace_back(misuse, describe(state));
  }

  void recordHang(const PoolState &state, unsigned pool) {
    if (state.isReal && none_of(result.hangs, std::mem_fn(&PoolRun::isReal)))
      result.hangs.insert(result.hangs.begin(), describe(state, pool));
    else if (result.hangs.size() < kMostHangs)
      result.hangs.push_back(describe(state, pool));
  }

  // The search.

  bool canMove(const PoolState &state, unsigned group) const {
    const PoolStep &step = stepOf(state, group);
    const GroupState &own = state.groups[group];
    return step.kind != PoolStep::End && !own.isWaiting &&
           !(step.kind == PoolStep::ClusterWait && own.hasArrivedAtCluster) &&
           !shortPool(state, group);
  }

  /// Whether taking the step now can hide no behaviour. The others cannot pass
  /// a block-wide barrier before this group moves.
  bool isIndependent(const PoolState &state, unsigned group) const {
    const PoolStep &step = stepOf(state, group);
    if (step.isAlloc())
      return fits(state, &PoolStep::Ahead::mostInPhase, programs[group].warps);
    if (step.kind == PoolStep::Wait)
      return fits(state, &PoolStep::Ahead::mostInPhase);
    return !step.isOrderSensitive && step.kind != PoolStep::Abort;
  }

  /// A trap counts, because it ends the wait of an alloc too.
  bool hasWorkAhead(const PoolState &state, unsigned group) const {
    const PoolStep::Ahead &ahead = stepOf(state, group).ahead;
    return ahead.hasAlloc || ahead.dealloc || ahead.hasMisuse || ahead.hasAbort;
  }

  /// Whether the pools can no longer run short, and no op can be wrong.
  bool isOver(const PoolState &state) {
    auto some = [&](bool PoolStep::Ahead::*flag) {
      return any_of(groups(), [&](unsigned group) {
        return stepOf(state, group).ahead.*flag;
      });
    };
    if (!fits(state, &PoolStep::Ahead::most))
      return false;
    bool allocs = state.hasTriedAlloc || some(&PoolStep::Ahead::hasAlloc);
    (allocs ? result.someAllocSucceeds : result.someRunSkipsAllocs) = true;
    return !some(&PoolStep::Ahead::hasMisuse);
  }

  /// The groups that can take a step. A group with no register work left counts
  /// only if another group needs it at a barrier.
  SmallVector<unsigned> movableGroups(const PoolState &state) const {
    bool someNeedsBarrier = any_of(groups(), [&](unsigned group) {
      return hasWorkAhead(state, group) &&
             is_contained(
                 {PoolStep::Sync, PoolStep::Arrive, PoolStep::ClusterWait},
                 stepOf(state, group).kind);
    });
    return filter_to_vector(groups(), [&](unsigned group) {
      return (someNeedsBarrier || hasWorkAhead(state, group)) &&
             canMove(state, group);
    });
  }

  bool takeIndependentStep(const PoolState &state, ArrayRef<unsigned> movable) {
    // Forks multiply the states, so they go last.
    std::optional<unsigned> chosen;
    for (unsigned group : movable) {
      if (!isIndependent(state, group))
        continue;
      bool forks = stepOf(state, group).kind == PoolStep::Decide &&
                   !recall(state, group) && !evaluate(state, group);
      chosen = forks ? chosen.value_or(group) : group;
      if (!forks)
        break;
    }
    if (chosen)
      take(state, *chosen);
    return chosen.has_value();
  }

  void recordStalls(const PoolState &state, ArrayRef<unsigned> movable) {
    auto isMovable = [&](const PoolStep &step) {
      return any_of(movable, [&](unsigned group) {
        return &stepOf(state, group) == &step;
      });
    };
    for (unsigned pool : pools())
      if (spare(state, pool, [&](const PoolStep &step) {
            return step.isAlloc() && isMovable(step) ? step.site->change().count
                                                     : step.count;
          }) < 0)
        keep(result.race, state, pool);

    std::optional<unsigned> pool;
    for (unsigned group : groups())
      pool = pool ? pool : shortPool(state, group);
    if (!pool && movable.empty())
      keep(result.deadlock, state);
    auto isAt = [&](PoolStep::Kind kind) {
      return [&, kind](unsigned group) {
        return stepOf(state, group).kind == kind;
      };
    };
    if (!pool || any_of(movable, isAt(PoolStep::Change)) ||
        any_of(movable, isAt(PoolStep::Abort)))
      return;
    bool hasDeallocAhead = any_of(groups(), [&](unsigned group) {
      return stepOf(state, group).ahead.dealloc && !shortPool(state, group);
    });
    if (movable.empty() || !hasDeallocAhead)
      recordHang(state, *pool);
    else if (all_of(movable, isAt(PoolStep::Wait)))
      keep(result.wait, state, *pool);
  }

  void expand(const PoolState &state) {
    // Once the final counts can never fit a pool, the run cannot end well.
    if (isOver(state) || (result.hangs.size() >= kMostHangs &&
                          !fits(state, &PoolStep::Ahead::leastAtEnd)))
      return;
    SmallVector<unsigned> movable = movableGroups(state);
    if (takeIndependentStep(state, movable))
      return;
    recordStalls(state, movable);
    for (unsigned group : movable)
      take(state, group);
  }

  ArrayRef<PoolProgram> programs;
  unsigned entryCount;
  const ExpressionTable &expressions;
  const Inputs &inputs;
  std::vector<PoolState> pending;
  StringSet<> seen;
  /// Each move, and the one before it. Index 0 means no move.
  std::vector<std::pair<PoolRun::Move, unsigned>> moves;
  std::set<std::pair<const PoolStep *, bool>> misused;
  PoolSearchResult result;
};

} // namespace

PoolSearchResult kopt::searchPool(const PoolPrograms &programs,
                                  unsigned entryCount,
                                  const ExpressionTable &expressions,
                                  const Inputs &inputs) {
  return Search(programs, entryCount, expressions, inputs).run();
}
