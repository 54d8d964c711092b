//===- Search.cpp - Finding a launch that exercises the barriers ----------===//

#include "Launches/Search.h"
#include "Launches/EdgeValues.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// A count is scaled by the cluster's size, which it often has to be a multiple
/// of. Likewise, the sizes are multiples of the usual tiles.
static constexpr uint64_t kCounts[] = {3, 11, 37},
                          kSizes[] = {64, 256, 768, 1280, 2816},
                          kHugeSize = 65536;
/// A new launch may take this many times the work of the best one.
static constexpr uint64_t kGrowth = 12;
/// `repair` gets far more work, as cutting it short would cause a false
/// finding.
static constexpr uint64_t kSearchWork = 1'000'000, kRepairWork = 20'000'000;

Launch Ties::change(const LaunchInputs &inputs, const Launch &launch,
                    unsigned input, uint64_t value) const {
  Launch changed = launch.with(input, value);
  for (auto [follower, tie] : ties)
    changed.values[follower] =
        divideCeil(inputs.valueOf(tie.leader, changed), tie.divisor);
  return changed;
}

static uint64_t branchesOf(const Trial &trial) {
  return trial.outcome.coverage.branches;
}

static bool isBetter(const Trial &one, const Trial &other) {
  auto rankOf = [](const Trial &trial) {
    return std::pair(trial.isFaultless() ? 3
                     : trial.finishes()  ? 2
                                         : trial.outcome.isStuck(),
                     trial.outcome.coverage.score);
  };
  // A launch that avoids a fault only by doing less is not better.
  bool isIdle = !other.seen.faults.empty() && one.finishes() &&
                branchesOf(one) < branchesOf(other);
  return rankOf(one) > rankOf(other) && !isIdle;
}

namespace {

class Search {
public:
  explicit Search(Runner &runner) : runner(runner), inputs(runner.inputs) {}

  SearchResult run(const ClusterShape &shape) {
    result.best = &runner.run({shape}, Depth::Barriers, Origin::Smallest);
    noteEscape(*result.best);
    while (result.best->outcome.end == Outcome::Trapped && passNextCheck()) {
    }
    result.first = result.best;
    result.first->origin = Origin::Smallest;
    work = kSearchWork;
    while (improve(/*triesRareValues=*/false) || raisePair()) {
    }
    while (improve(/*triesRareValues=*/true)) {
    }
    if (!result.best->finishes() && !result.leavesCluster)
      changeAllAtOnce();
    if (result.best != result.first || result.best->finishes())
      result.best->origin = originOf(*result.best);
    return std::move(result);
  }

private:
  bool isOver() const { return result.leavesCluster || !work; }

  void noteEscape(const Trial &trial) {
    result.leavesCluster |=
        trial.outcome.leftCluster && !runner.problem.cluster;
  }

  static Origin originOf(const Trial &trial) {
    return !trial.finishes() &&
                   is_contained(make_second_range(trial.launch.values), 0u)
               ? Origin::Edge
               : Origin::Typical;
  }

  Trial &attempt(const Trial &base, const Launch &launch, uint64_t growth,
                 uint64_t &budget) {
    constexpr uint64_t kLeastWork = 10'000, kMostAddedWork = 60'000;
    uint64_t before = runner.work;
    // A launch that has trapped says nothing of what a whole one costs.
    uint64_t mostWork = base.outcome.end == Outcome::Trapped
                            ? budget
                            : growth * base.outcome.work + kLeastWork;
    // If the base already works, a better launch is not worth much more work.
    if (base.isFaultless())
      mostWork = std::min(mostWork, 2 * base.outcome.work + kMostAddedWork);
    Trial &trial = runner.run(launch, Depth::Barriers, Origin::Edge,
                              std::min(mostWork, budget));
    budget -= std::min(budget, runner.work - before);
    noteEscape(trial);
    return trial;
  }

  Trial &attemptWith(const Trial &base, unsigned input, uint64_t value,
                     uint64_t growth, uint64_t &budget) {
    return attempt(base, result.ties.change(inputs, base.launch, input, value),
                   growth, budget);
  }

  SmallVector<unsigned> numbersIn(Taint taint) const {
    return filter_to_vector(inputs.inventedIn(taint), [&](unsigned input) {
      return inputs[input].isNumber() ||
             inputs[input].kind == LaunchInput::Grid;
    });
  }

  /// The best launch, with this value for each input in `some` that can hold
  /// it.
  Launch withAll(ArrayRef<unsigned> some, uint64_t value) const {
    Launch launch = result.best->launch;
    for (unsigned input : some)
      if (fits(inputs[input], value))
        launch.values[input] = value;
    return launch;
  }

  /// Tries values for the inputs of the check that traps, the smallest first.
  bool passNextCheck() {
    const Trial &trapped = *result.best;
    SmallVector<unsigned> deciding =
        numbersIn(trapped.outcome.trapTaint ? trapped.outcome.trapTaint
                                            : trapped.outcome.used);
    std::set<uint64_t> ascending{2,   3,   4,   8,    16,   32,       64,
                                 128, 256, 512, 1024, 4096, kHugeSize};
    for (unsigned input : deciding)
      for (uint64_t constant : constantsNear(inputs[input]))
        ascending.insert({constant, constant + 1});
    SmallVector<Launch> candidates;
    SmallVector<uint64_t> values(ascending.begin(), ascending.end());
    values.push_back(0);
    for (uint64_t value : values) {
      for (unsigned input : deciding)
        candidates.push_back(withAll(input, value));
      candidates.push_back(withAll(deciding, value));
    }
    for (unsigned input : inputs.inventedIn(trapped.outcome.trapTaint))
      for (uint64_t value : inputs[input].kind == LaunchInput::Float
                                ? edgeValuesOf(inputs[input], 1)
                                : SmallVector<uint64_t>())
        candidates.push_back(trapped.launch.with(input, value));
    for (const Launch &launch : candidates) {
      Trial &trial = attempt(trapped, launch, kGrowth, repairWork);
      if (trial.outcome.end != Outcome::OutOfWork &&
          (trial.outcome.end != Outcome::Trapped ||
           trial.outcome.checksPassed > trapped.outcome.checksPassed)) {
        result.best = &trial;
        return true;
      }
    }
    return false;
  }

  /// The best launch is run again with all accesses, which costs far more.
  bool isWorthItsWork(const Outcome &outcome) const {
    constexpr uint64_t kCheapWork = 25'000;
    return !result.best->isFaultless() ||
           outcome.coverage.reach > result.best->outcome.coverage.reach ||
           outcome.work <= std::max(kCheapWork, 2 * result.first->outcome.work);
  }

  /// The inputs that could make the best launch do more, the likeliest first.
  SmallVector<unsigned> promisingInputs() const {
    const Outcome &outcome = result.best->outcome;
    auto promiseOf = [&](unsigned input) {
      return outcome.coverage
          .underexploredBranches[countr_zero(inputs[input].taint)];
    };
    SmallVector<unsigned> found = inputs.inventedIn(outcome.used);
    for (unsigned input = 0; input < inputs.size(); ++input)
      if (const LaunchInput &own = inputs[input];
          own.taint & outcome.used && !own.given &&
          (own.kind == LaunchInput::Pointer ||
           (own.kind == LaunchInput::Cancels && !inputs.isInvented(input))))
        found.push_back(input);
    erase_if(found, [&](unsigned input) {
      return inputs[input].kind == LaunchInput::Counter ||
             result.ties.follows(input) ||
             (!promiseOf(input) && result.best->isFaultless());
    });
    stable_sort(found, [&](unsigned a, unsigned b) {
      return promiseOf(a) > promiseOf(b);
    });
    return found;
  }

  SmallVector<uint64_t> valuesFor(unsigned index, bool areRare) const {
    using Values = SmallVector<uint64_t>;
    const LaunchInput &input = inputs[index];
    if (is_contained({LaunchInput::Float, LaunchInput::Pointer}, input.kind))
      return areRare ? Values{0} : Values();
    if (input.kind == LaunchInput::ClusterIndex)
      return areRare && !result.best->outcome.isStuck() ? Values{1, 3}
                                                        : Values();
    if (input.kind == LaunchInput::Grid || input.kind == LaunchInput::Cancels)
      return areRare ? Values() : Values{3, 6};
    if (areRare)
      return input.bytes > 2 ? Values{0, kHugeSize} : Values{0};
    Values values(std::begin(kSizes), std::end(kSizes));
    // A value that the kernel has required may be a divisor of all valid ones.
    uint64_t unit = std::lcm<uint64_t>(
        result.first->launch.shape.blocks(),
        std::max<uint64_t>(inputs.valueOf(index, result.first->launch), 1));
    if (unit > 1)
      values.push_back(2 * unit);
    for (uint64_t count : kCounts)
      values.push_back(count * unit);
    sort(values);
    erase_if(values, [&](uint64_t value) { return !fits(input, value); });
    return values;
  }

  /// Whether the value changes the outcome of the best launch. This costs one
  /// short run.
  bool matters(unsigned input, uint64_t value) {
    const Trial &best = *result.best,
                &trial = attemptWith(best, input, value, 1, work);
    return trial.outcome.end != best.outcome.end ||
           trial.outcome.coverage.score != best.outcome.coverage.score ||
           branchesOf(trial) != branchesOf(best) ||
           trial.seen.faults.size() != best.seen.faults.size();
  }

  /// Raises the input to the least value that gives a better launch, so that
  /// trying other inputs stays cheap.
  bool raise(unsigned input, bool triesRareValues) {
    const Trial &best = *result.best;
    SmallVector<uint64_t> all = valuesFor(input, triesRareValues);
    erase_if(all, [&](uint64_t value) {
      return value && value <= inputs.valueOf(input, best.launch);
    });
    ArrayRef<uint64_t> values = all;
    if (values.size() > 2 && !matters(input, values.front())) {
      if (!matters(input, values.back()))
        return false;
      if (is_contained(kSizes, values.back()))
        erase_if(all,
                 [](uint64_t value) { return !is_contained(kSizes, value); });
      values = ArrayRef(all).drop_while([&](uint64_t value) {
        return value < all.back() && !matters(input, value);
      });
    }
    for (uint64_t value : values) {
      Trial *trial = &attemptWith(best, input, value, kGrowth, work);
      if (value && best.finishes() &&
          (trial->outcome.isStuck() || trial->outcome.end == Outcome::Trapped))
        trial = repair(trial, input);
      if (trial->outcome.end == Outcome::Lost && !result.lost &&
          (value || inputs[input].kind == LaunchInput::Float))
        result.lost = trial;
      if (isBetter(*trial, best) &&
          (value || 2 * branchesOf(*trial) > branchesOf(best)) &&
          isWorthItsWork(trial->outcome)) {
        result.best = trial;
        return true;
      }
      if (trial->outcome.end == Outcome::OutOfWork ||
          (trial->finishes() && branchesOf(*trial) > 2 * branchesOf(best)))
        break;
    }
    return false;
  }

  /// Tries to raise each input once. Raising one can make others promising.
  bool improve(bool triesRareValues) {
    DenseSet<unsigned> hadTurn;
    bool hasImproved = false;
    while (!isOver()) {
      SmallVector<unsigned> candidates = promisingInputs();
      const unsigned *input = find_if(candidates, [&](unsigned next) {
        return !hadTurn.contains(next) &&
               !spent.contains({next, triesRareValues});
      });
      if (input == candidates.end())
        break;
      hadTurn.insert(*input);
      if (raise(*input, triesRareValues))
        hasImproved = true;
      else if (result.best->finishes())
        spent.insert({*input, triesRareValues});
    }
    return hasImproved;
  }

  /// Some loops run only if two sizes are large, as in causal attention.
  bool raisePair() {
    constexpr size_t kMostInputs = 5;
    constexpr uint64_t kSize = 768;
    const Coverage &best = result.best->outcome.coverage;
    if (any_of(make_second_range(best.phases),
               [](unsigned count) { return count > 1; }) &&
        all_of(best.ringBarriers,
               [&](uint32_t barrier) { return best.phases.at(barrier) > 1; }))
      return false;
    SmallVector<unsigned> candidates = promisingInputs();
    erase_if(candidates, [&](unsigned input) {
      return inputs[input].kind != LaunchInput::Integer ||
             inputs[input].bytes < 2 || result.best->launch.values.count(input);
    });
    candidates.truncate(std::min(candidates.size(), kMostInputs));
    for (auto [index, one] : enumerate(candidates)) {
      for (unsigned other : drop_begin(candidates, index + 1)) {
        Launch launch = result.ties.change(
            inputs, result.best->launch.with(other, kSize), one, kSize);
        Trial &trial = attempt(*result.best, launch, kGrowth, work);
        if (trial.finishes() && isBetter(trial, *result.best) &&
            isWorthItsWork(trial.outcome)) {
          result.best = &trial;
          return true;
        }
      }
    }
    return false;
  }

  /// The last resort before a kernel is said to fail in every launch.
  void changeAllAtOnce() {
    SmallVector<unsigned> used = numbersIn(result.best->outcome.used);
    erase_if(used, [&](unsigned input) {
      return inputs[input].kind != LaunchInput::Integer;
    });
    uint64_t budget = kSearchWork;
    for (uint64_t value : {2, 256, 1024})
      for (size_t turn = 0;
           turn <= used.size() && budget && !result.best->finishes(); ++turn)
        if (Trial &trial = attempt(
                *result.best,
                withAll(turn ? ArrayRef(used[turn - 1]) : ArrayRef(used),
                        value),
                kGrowth, budget);
            trial.finishes() && isBetter(trial, *result.best))
          result.best = &trial;
  }

  /// Looks for an input that is still 1 and that has to follow another, and
  /// ties the two. Returns the trial that then finishes, or else `failed`.
  Trial *repair(Trial *failed, unsigned raised) {
    bool traps = failed->outcome.end == Outcome::Trapped;
    SmallVector<uint64_t> divisors{1, 64, 128, 32, 256};
    // A requirement may contain the size of the tile, as in `n == 96 * grid`.
    for (unsigned input : numbersIn(traps ? failed->outcome.trapTaint : 0))
      for (uint64_t constant : constantsNear(inputs[input]))
        divisors.append({constant, constant * failed->launch.shape.blocks()});
    if (traps)
      divisors.append({2, 4, 8, 16});
    SmallVector<Ties::Tie> choices;
    for (uint64_t divisor : divisors)
      for (auto [leader, value] : failed->launch.values)
        if (value > divisor && !result.ties.follows(leader))
          choices.push_back({leader, divisor});
    auto valueOf = [&](Ties::Tie tie) {
      return divideCeil(failed->launch.values.at(tie.leader), tie.divisor);
    };
    stable_sort(choices, [&](Ties::Tie a, Ties::Tie b) {
      return valueOf(a) > valueOf(b);
    });
    Taint suspects = traps                         ? failed->outcome.trapTaint
                     : unrepaired.contains(raised) ? 0
                                                   : failed->outcome.used;
    for (unsigned input : inputs.inventedIn(suspects)) {
      bool canFollow = inputs[input].kind == LaunchInput::Integer ||
                       (traps && inputs[input].kind == LaunchInput::Grid);
      if (!canFollow || input == raised ||
          (!traps && failed->launch.values.count(input)))
        continue;
      for (Ties::Tie tie : choices) {
        if (tie.leader == input)
          continue;
        Trial &trial =
            attemptWith(*failed, input, valueOf(tie), kGrowth, repairWork);
        // If the largest value changes nothing, no other will.
        if (trial.outcome.isStuck() && branchesOf(trial) == branchesOf(*failed))
          break;
        if (!trial.finishes() || branchesOf(trial) < branchesOf(*failed))
          continue;
        result.ties.add(input, tie);
        runner.inputs.tie(input, tie.leader);
        return &trial;
      }
    }
    if (traps)
      return failed;
    unrepaired.insert(raised);
    runner.trials.isSearchCutShort |= !repairWork;
    if (repairWork)
      failed->origin = inputs[raised].kind == LaunchInput::ClusterIndex
                           ? Origin::Likely
                           : originOf(*failed);
    return failed;
  }

  Runner &runner;
  const LaunchInputs &inputs;
  uint64_t work = 0, repairWork = kRepairWork;
  SearchResult result;
  DenseSet<std::pair<unsigned, unsigned>> spent;
  DenseSet<unsigned> unrepaired;
};

} // namespace

SearchResult exec::searchLaunches(Runner &runner, const ClusterShape &shape) {
  return Search(runner).run(shape);
}
