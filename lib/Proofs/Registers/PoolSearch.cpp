//===- PoolSearch.cpp - Every order in which warpgroups can run -----------===//
//
// A depth-first search over the joint states of the warpgroups. A step that can
// only help the others, such as a dealloc, is taken at once; the search forks
// only on decisions, allocs, waits and contested barriers.
//
//===----------------------------------------------------------------------===//

#include "Proofs/Registers/PoolSearch.h"

#include "Proofs/Registers/PoolProgram.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

using namespace kopt;
using namespace llvm;

static constexpr size_t kMostStates = 40'000;
/// How far one warpgroup may run ahead in a loop before kopt stops tying the
/// others to its decisions.
static constexpr size_t kLongestLead = 6;

namespace {

struct Warpgroup {
  unsigned step = 0, count = 0;
  const Event *last = nullptr;
  bool synced = true;
  /// It has arrived at the barrier that it stands at, and waits.
  bool parked = false;
  bool arrivedAtCluster = false;
};

/// The outcomes that a key has had and that some warpgroup has yet to see.
struct Outcomes {
  SmallVector<bool, 8> values;
  SmallVector<unsigned, 8> cursors;
  bool forgotten = false;
};

struct State {
  SmallVector<Warpgroup, 8> warpgroups;
  std::array<unsigned, kClusterBarrier + 1> arrivals = {};
  std::map<unsigned, Outcomes> outcomes;
  /// The inputs that decisions on this path have tested.
  uint64_t testedInputs = 0;
  bool triedAlloc = false;
  /// The first decision on the path that may be impossible: warpgroup, step.
  std::optional<std::pair<unsigned, unsigned>> doubt;

  std::string fingerprint() const {
    std::string bytes;
    auto add = [&](auto... fields) {
      (bytes.append(reinterpret_cast<const char *>(&fields), sizeof(fields)),
       ...);
    };
    for (const Warpgroup &group : warpgroups)
      add(group.step, uint16_t(group.count), group.synced, group.parked,
          group.arrivedAtCluster);
    for (unsigned threads : arrivals)
      add(uint8_t(threads / kWarpSize));
    add(testedInputs, triedAlloc, doubt.has_value());
    for (const auto &[key, known] : outcomes) {
      add(key, known.forgotten, uint8_t(known.values.size()));
      bytes.append(known.values.begin(), known.values.end());
      bytes.append(known.cursors.begin(), known.cursors.end());
    }
    return bytes;
  }
};

class Search {
public:
  Search(ArrayRef<Route> routes, unsigned entryCount)
      : routes(routes), programs(buildPoolPrograms(routes)),
        entryCount(entryCount) {}

  PoolSearchResult run() {
    State start;
    for (const PoolProgram &program : programs)
      start.warpgroups.push_back({program.start, entryCount});
    push(std::move(start));
    while (!pending.empty() && !result.gaveUp) {
      State state = std::move(pending.back());
      pending.pop_back();
      expand(state);
    }
    // If no run that allocs ever finishes, it does not matter which are real.
    result.hangIsCertain |= result.hang && !someAllocSucceeds && !result.gaveUp;
    for (auto &[site, misuse] : misuses) {
      misuse.certain |= !usedWell.contains(site) && !result.gaveUp;
      result.misuses.push_back(misuse);
    }
    return std::move(result);
  }

private:
  using Site = std::tuple<const Event *, unsigned, unsigned>;

  const PoolStep &stepOf(const State &state, unsigned group) const {
    return programs[group].steps[state.warpgroups[group].step];
  }
  auto groups() const { return seq<unsigned>(programs.size()); }

  int freeRegisters(const State &state) const {
    int free = 0;
    for (const Warpgroup &group : state.warpgroups)
      free += int(entryCount) - int(group.count);
    return free;
  }

  /// What the warpgroup's step would take from the pool.
  int demandOf(const State &state, unsigned group) const {
    const PoolStep &step = stepOf(state, group);
    if (step.kind != PoolStep::Change ||
        step.event->change.direction == RegisterChange::Dec)
      return 0;
    return std::max(0, int(step.event->change.count) -
                           int(state.warpgroups[group].count));
  }

  /// Completes the barrier if everyone has arrived.
  void releaseBarrier(State &state, unsigned barrier, unsigned threads,
                      bool excusesExited) const {
    unsigned present = state.arrivals[barrier];
    if (excusesExited)
      for (unsigned group : groups())
        if (stepOf(state, group).kind == PoolStep::End &&
            !(barrier == kClusterBarrier &&
              state.warpgroups[group].arrivedAtCluster))
          present += routes[group].threads.count();
    if (present < threads)
      return;
    state.arrivals[barrier] = 0;
    for (auto [index, group] : enumerate(state.warpgroups)) {
      const PoolStep &step = stepOf(state, index);
      if (barrier == kClusterBarrier) {
        group.arrivedAtCluster = false;
      } else if (group.parked && step.barrier == barrier) {
        group.parked = false;
        group.synced = true;
        group.step = step.next.front();
      }
    }
  }

  void push(State state) {
    // Some warpgroup may just have exited.
    for (unsigned group : groups())
      if (const PoolStep &step = stepOf(state, group);
          state.warpgroups[group].parked)
        releaseBarrier(state, step.barrier, step.barrierThreads,
                       step.excusesExited);
    if (state.arrivals[kClusterBarrier])
      releaseBarrier(state, kClusterBarrier, routes.front().flow.threadCount,
                     /*excusesExited=*/true);
    forgetSpentOutcomes(state);
    if (seen.insert(state.fingerprint()).second)
      pending.push_back(std::move(state));
    result.gaveUp |= seen.size() > kMostStates;
  }

  void forgetSpentOutcomes(State &state) const {
    for (auto it = state.outcomes.begin(); it != state.outcomes.end();) {
      Outcomes &known = it->second;
      std::optional<unsigned> slowest;
      SmallVector<unsigned, 8> done;
      for (auto [group, cursor] : enumerate(known.cursors)) {
        if (binary_search(stepOf(state, group).keysAhead, it->first))
          slowest = std::min(slowest.value_or(cursor), cursor);
        else
          done.push_back(group);
      }
      if (!slowest) {
        it = state.outcomes.erase(it);
        continue;
      }
      known.values.erase(known.values.begin(), known.values.begin() + *slowest);
      for (auto [group, cursor] : enumerate(known.cursors))
        cursor = is_contained(done, group) ? 0 : cursor - *slowest;
      if (known.values.size() > kLongestLead)
        known = {{}, SmallVector<unsigned, 8>(programs.size()), true};
      ++it;
    }
  }

  bool isDecided(const State &state, unsigned group) const {
    auto found = state.outcomes.find(stepOf(state, group).decision.key);
    return found != state.outcomes.end() &&
           found->second.cursors[group] < found->second.values.size();
  }

  void decide(const State &from, unsigned group) {
    const PoolStep &step = stepOf(from, group);
    const Provenance &provenance = step.decision.provenance;
    bool decided = isDecided(from, group);
    for (bool way : {false, true}) {
      State state = from;
      bool isFree = false;
      if (step.decision.key) {
        auto [entry, isNew] = state.outcomes.try_emplace(step.decision.key);
        Outcomes &known = entry->second;
        known.cursors.resize(programs.size());
        if (decided && known.values[known.cursors[group]] != way)
          continue;
        if (!decided && !known.forgotten)
          known.values.push_back(way);
        known.cursors[group] += provenance.repeats && !known.forgotten;
        // Both ways exist if the test has an input of its own to choose them.
        isFree =
            decided || (isNew && provenance.inputs && !provenance.fromMemory &&
                        !(provenance.inputs & state.testedInputs));
        state.testedInputs |= provenance.inputs;
      }
      if (!isFree && !state.doubt)
        state.doubt = {group, state.warpgroups[group].step};
      state.warpgroups[group].step = step.next[way];
      push(std::move(state));
    }
  }

  void judge(const State &state, unsigned group, Misuse::Kind kind,
             bool wrong) {
    const Warpgroup &self = state.warpgroups[group];
    const Event *op = stepOf(state, group).event;
    Site site{op, kind, group};
    if (!wrong)
      usedWell.insert(site);
    else if (!misuses.contains(site) || !state.doubt)
      misuses[site] = {kind, op, self.last, self.count, !state.doubt};
  }

  void take(const State &from, unsigned index) {
    const PoolStep &step = stepOf(from, index);
    if (step.kind == PoolStep::Decide)
      return decide(from, index);
    State state = from;
    Warpgroup &group = state.warpgroups[index];
    if (step.kind == PoolStep::Change) {
      RegisterChange change = step.event->change;
      bool isDec = change.direction == RegisterChange::Dec;
      bool wrongWay =
          isDec ? change.count > group.count : change.count < group.count;
      judge(state, index, Misuse::Direction, wrongWay);
      judge(state, index, Misuse::MissingSync, !group.synced);
      if (wrongWay)
        return;
      state.triedAlloc |= !isDec;
      group.count = change.count;
      group.last = step.event;
      group.synced = false;
    } else if (step.kind == PoolStep::SystemCall) {
      judge(state, index, Misuse::CallWithTooFew,
            group.count < kMinRegistersForCall);
    } else if (step.kind != PoolStep::Arrive) {
      group.synced = true;
    }

    group.parked = step.kind == PoolStep::Sync;
    if (!group.parked)
      group.step = step.next.front();
    if (step.kind == PoolStep::Sync || step.kind == PoolStep::Arrive) {
      group.arrivedAtCluster |= step.barrier == kClusterBarrier;
      state.arrivals[step.barrier] += routes[index].threads.count();
      releaseBarrier(state, step.barrier, step.barrierThreads,
                     step.excusesExited);
    }
    push(std::move(state));
  }

  bool canMove(const State &state, unsigned group) const {
    const PoolStep &step = stepOf(state, group);
    const Warpgroup &self = state.warpgroups[group];
    if (step.kind == PoolStep::End || self.parked)
      return false;
    if (step.kind == PoolStep::ClusterWait)
      return !self.arrivedAtCluster;
    return demandOf(state, group) <= freeRegisters(state);
  }

  /// Whether taking the step now can hide no behaviour.
  bool isIndependent(const State &state, unsigned group) const {
    const PoolStep &step = stepOf(state, group);
    if (step.kind == PoolStep::Sync || step.kind == PoolStep::Arrive)
      return !step.oversubscribed;
    return step.kind != PoolStep::Wait && demandOf(state, group) == 0;
  }

  bool hasWorkAhead(const State &state, unsigned group) const {
    const PoolStep &step = stepOf(state, group);
    return step.changeAhead ||
           (step.callAhead &&
            state.warpgroups[group].count < kMinRegistersForCall);
  }

  Stall describe(const State &state) const {
    Stall stall;
    for (auto [index, group] : enumerate(state.warpgroups)) {
      const PoolStep &step = stepOf(state, index);
      stall.warpgroups.push_back(
          {group.count, group.last, step.event, step.deallocAhead});
    }
    return stall;
  }

  /// Takes one independent step, if there is one. A warpgroup that only loops
  /// must not starve the others, so a step that leads nowhere new does not
  /// count.
  bool takeIndependentStep(const State &state, ArrayRef<unsigned> movable) {
    // Forks multiply the states, so they go last.
    for (bool forking : {false, true}) {
      for (unsigned group : movable) {
        bool forks = stepOf(state, group).kind == PoolStep::Decide &&
                     !isDecided(state, group);
        if (forks != forking || !isIndependent(state, group))
          continue;
        size_t before = pending.size();
        take(state, group);
        if (pending.size() == before + 1 + forks)
          return true;
      }
    }
    return false;
  }

  void expand(const State &state) {
    if (none_of(groups(),
                [&](unsigned group) { return hasWorkAhead(state, group); })) {
      someAllocSucceeds |= state.triedAlloc;
      return;
    }
    // A warpgroup that is done with its registers matters only to a barrier.
    bool someNeedsBarrier = any_of(groups(), [&](unsigned group) {
      return hasWorkAhead(state, group) &&
             is_contained(
                 {PoolStep::Sync, PoolStep::Arrive, PoolStep::ClusterWait},
                 stepOf(state, group).kind);
    });
    auto movable = to_vector(make_filter_range(groups(), [&](unsigned group) {
      return canMove(state, group) &&
             (someNeedsBarrier || hasWorkAhead(state, group));
    }));
    if (takeIndependentStep(state, movable))
      return;

    bool starves = any_of(groups(), [&](unsigned group) {
      return demandOf(state, group) > freeRegisters(state);
    });
    int demand = 0;
    bool onlyWaits = true;
    for (unsigned group : movable) {
      demand += demandOf(state, group);
      onlyWaits &= stepOf(state, group).kind == PoolStep::Wait;
      if (!isIndependent(state, group))
        take(state, group);
    }
    if (demand > freeRegisters(state) && !result.race)
      result.race = describe(state);
    if (!starves)
      return;

    bool reliefAhead = any_of(groups(), [&](unsigned group) {
      return stepOf(state, group).deallocAhead &&
             demandOf(state, group) <= freeRegisters(state);
    });
    if (movable.empty() || (!reliefAhead && demand == 0))
      recordHang(state);
    else if (onlyWaits && !result.wait)
      result.wait = describe(state);
  }

  void recordHang(const State &state) {
    if (result.hang && (result.hangIsCertain || state.doubt))
      return;
    result.hang = describe(state);
    result.hangIsCertain = !state.doubt;
    if (state.doubt)
      result.doubtfulBranch =
          routes[state.doubt->first].locationOfBranch(state.doubt->second);
  }

  ArrayRef<Route> routes;
  std::vector<PoolProgram> programs;
  unsigned entryCount;
  std::vector<State> pending;
  StringSet<> seen;
  MapVector<Site, Misuse> misuses;
  DenseSet<Site> usedWell;
  bool someAllocSucceeds = false;
  PoolSearchResult result;
};

} // namespace

PoolSearchResult kopt::searchPool(ArrayRef<Route> routes, unsigned entryCount) {
  return Search(routes, entryCount).run();
}
