//===- Probes.cpp - Launches around one that works ------------------------===//

#include "Launches/Probes.h"
#include "Launches/EdgeValues.h"
#include "Launches/FollowAccesses.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// The budget for probes of that depth. MLIR gets more, as its check runs while
/// ptxas does, and its author can act on the findings.
static uint64_t workFor(const Runner &runner, Depth depth) {
  if (runner.problem.isFromMlir)
    return depth == Depth::Barriers ? 2'000'000 : 1'500'000;
  return depth == Depth::Barriers ? 80'000 : 120'000;
}

/// A probe may be a few times as long as the launch that it starts from.
static uint64_t mostWorkAfter(const Trial &base) {
  return 6 * base.outcome.work + 50'000;
}

/// Each input's first edge value, then each one's second, and so on.
static SmallVector<std::pair<unsigned, uint64_t>>
edgesOf(const LaunchInputs &inputs, const Launch &launch,
        ArrayRef<unsigned> some) {
  SmallVector<std::tuple<size_t, unsigned, uint64_t>> ranked;
  for (unsigned input : some)
    for (auto [rank, value] :
         enumerate(edgeValuesOf(inputs[input], inputs.valueOf(input, launch))))
      ranked.emplace_back(rank, input, value);
  stable_sort(ranked, less_first());
  return map_to_vector(ranked, [](auto edge) {
    return std::pair(std::get<1>(edge), std::get<2>(edge));
  });
}

/// A block with a high index often has no tile, unless some size grows too.
/// Returns a trial in which the block does more, or else `idle`.
static Trial &findBusyLaunch(Runner &runner, const SearchResult &search,
                             Trial &idle, ArrayRef<unsigned> leaders,
                             uint64_t index) {
  const LaunchInputs &inputs = runner.inputs;
  for (unsigned input : leaders) {
    uint64_t value = inputs.valueOf(input, idle.launch);
    if (inputs[input].kind != LaunchInput::Integer || value == 1 ||
        !fits(inputs[input], value * (index + 1)))
      continue;
    Trial &trial = runner.run(
        search.ties.change(inputs, idle.launch, input, value * (index + 1)),
        Depth::Barriers, Origin::Edge, mostWorkAfter(*search.best));
    if (trial.outcome.coverage.reach > idle.outcome.coverage.reach)
      return trial;
  }
  return idle;
}

/// Tries the values of `valuesPastLimits`. Such a launch takes many steps, so
/// all other sizes are as small as they can be.
static void passLimits(Runner &runner, const SearchResult &search,
                       ArrayRef<unsigned> leaders) {
  const LaunchInputs &inputs = runner.inputs;
  Budget budget(runner, workFor(runner, Depth::Barriers));
  for (unsigned input : leaders)
    for (uint64_t value : valuesPastLimits(inputs[input]))
      if (budget && value > inputs.valueOf(input, search.best->launch))
        runner.run(
            search.ties.change(inputs, search.first->launch, input, value),
            Depth::Barriers, Origin::Edge, budget.left() / 2);
}

void exec::probeEdges(Runner &runner, const SearchResult &search,
                      const Trial &followed) {
  const LaunchInputs &inputs = runner.inputs;
  const Trial &best = *search.best;
  SmallVector<unsigned> leaders = inputs.inventedIn(best.outcome.used);
  erase_if(leaders, [&](unsigned input) { return search.ties.follows(input); });
  SmallVector<const Trial *> finished;
  // If no launch can hang, these runs only choose the launches to run with all
  // accesses.
  bool mayHang = !runner.trials.hangProof || runner.trials.hangProof->unproven;
  Budget barriers(runner, workFor(runner, Depth::Barriers) / (mayHang ? 1 : 3));
  for (auto [input, value] : edgesOf(inputs, best.launch, leaders)) {
    if (!barriers)
      break;
    Origin origin = inputs[input].kind == LaunchInput::ClusterIndex && value % 2
                        ? Origin::Likely
                        : Origin::Edge;
    Trial &trial =
        runner.run(search.ties.change(inputs, best.launch, input, value),
                   Depth::Barriers, origin, mostWorkAfter(best));
    if (!trial.isFaultless())
      continue;
    bool isIdle =
        inputs[input].kind == LaunchInput::ClusterIndex &&
        2 * trial.outcome.coverage.reach < best.outcome.coverage.reach;
    Trial &busy = isIdle && runner.problem.isFromMlir
                      ? findBusyLaunch(runner, search, trial, leaders, value)
                      : trial;
    if (busy.isFaultless())
      finished.push_back(&busy);
  }
  if (mayHang)
    passLimits(runner, search, leaders);

  Budget accesses(runner, workFor(runner, Depth::Accesses));
  auto canAfford = [&] { return accesses.left() > followed.outcome.work; };
  for (auto [input, value] : edgesOf(
           inputs, followed.launch,
           inputs.inventedIn(followed.decidingInputs() & ~best.outcome.used)))
    if (canAfford())
      runner.run(followed.launch.with(input, value), Depth::Accesses,
                 Origin::Edge, mostWorkAfter(followed));
  // A launch that takes as many branches as the best one is the least likely to
  // differ from it, so it comes last.
  std::stable_partition(finished.begin(), finished.end(),
                        [&](const Trial *trial) {
                          return trial->outcome.coverage.branches !=
                                 best.outcome.coverage.branches;
                        });
  for (const Trial *trial : finished) {
    Launch launch = followed.launch;
    for (auto [input, value] : trial->launch.values)
      launch.values[input] = value;
    launch.known |= trial->outcome.used;
    if (canAfford())
      runner.run(launch, Depth::Accesses, trial->origin,
                 std::min(mostWorkAfter(followed), accesses.left()));
  }
}

void exec::visitGrid(Runner &runner, const SearchResult &search,
                     const Trial &followed) {
  constexpr uint64_t kWork = 30'000'000;
  const LaunchInputs &inputs = runner.inputs;
  // Along a dimension whose index the kernel does not depend on, all clusters
  // do the same.
  Dim3 extent{1, 1, 1};
  bool steersBarriers = false;
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    Taint index = inputs[LaunchInputs::indexInput(dimension)].taint;
    steersBarriers |= (index & search.best->outcome.used) != 0;
    if (index & followed.decidingInputs())
      extent[dimension] =
          inputs.valueOf(LaunchInputs::gridInput(dimension), followed.launch);
  }
  uint64_t clusters = volume(extent), visited = 1;
  std::set<uint64_t> lengths{search.best->outcome.coverage.branches};
  auto visit = [&](Dim3 index, bool isCorner) {
    Launch launch = followed.launch;
    for (auto [dimension, value] : enumerate(index))
      if (value)
        launch.values[LaunchInputs::indexInput(dimension)] = value;
    // If a cluster takes as many branches as an earlier one, only its barriers
    // are checked.
    for (Depth depth : {Depth::Barriers, Depth::Accesses}) {
      if (depth == Depth::Barriers && !steersBarriers)
        continue;
      size_t known = runner.trials.all.size();
      const Trial &trial = runner.run(launch, depth, Origin::Typical);
      bool isFine = trial.isFaultless() && !trial.unproven();
      bool isNew =
          isFine && depth == Depth::Barriers &&
          (lengths.insert(trial.outcome.coverage.branches).second || isCorner);
      if (isFine && runner.trials.all.size() > known)
        runner.dropLast();
      if (!isNew)
        return isFine;
    }
    return true;
  };

  SmallVector<Dim3, 8> corners = cornersOf(extent);
  for (Dim3 index : drop_begin(corners))
    if (!visit(index, /*isCorner=*/true))
      return;
  // A step near the golden section spreads any number of visits evenly.
  auto step = std::max<uint64_t>(uint64_t(double(clusters) / numbers::phi), 1);
  while (std::gcd(step, clusters) > 1)
    ++step;
  Budget budget(runner, kWork);
  for (uint64_t next = step % clusters; visited < clusters && budget;
       next = (next + step) % clusters, ++visited)
    if (!visit({unsigned(next % extent[0]),
                unsigned(next / extent[0] % extent[1]),
                unsigned(next / extent[0] / extent[1])},
               /*isCorner=*/false))
      return;
  if (visited < clusters)
    runner.trials.assumptions.push_back(
        formatv("the grid's {0:N} different clusters behave like its corners "
                "and the {1:N} others that were run",
                clusters, visited - 1));
}

/// The one input in which two launches differ, if it is a number.
static std::optional<unsigned> soleDifference(const LaunchInputs &inputs,
                                              const Trial &faulty,
                                              const Trial &clean) {
  SmallVector<unsigned> differing =
      inputs.differing(faulty.decidingInputs(), faulty.launch, clean.launch);
  bool isSole = faulty.launch.shape == clean.launch.shape &&
                differing.size() == 1 && inputs[differing.front()].isNumber();
  return isSole ? std::optional(differing.front()) : std::nullopt;
}

static void sample(Runner &runner, const Ties &ties, const Trial &faulty,
                   const Trial &clean, unsigned input, const Budget &budget) {
  constexpr uint64_t kSmallValues = 8, kLeastPeriod = 128;
  const Fault &fault = faulty.seen.faults.front();
  uint64_t bad = runner.inputs.valueOf(input, faulty.launch),
           good = runner.inputs.valueOf(input, clean.launch);
  auto shows = [&](uint64_t value) {
    return budget && fits(runner.inputs[input], value) &&
           runner
               .run(ties.change(runner.inputs, faulty.launch, input, value),
                    faulty.depth, Origin::Edge,
                    std::max(mostWorkAfter(faulty), mostWorkAfter(clean)))
               .seen.shows(fault);
  };
  for (uint64_t distance = 1; distance <= std::max(good, kLeastPeriod);
       distance *= 2)
    shows(good + distance);
  while (budget && fits(runner.inputs[input], bad) &&
         AbsoluteDifference(bad, good) > 1) {
    uint64_t middle = (bad + good) / 2;
    (shows(middle) ? bad : good) = middle;
  }
  for (uint64_t value = 0; value <= kSmallValues; ++value)
    shows(value);
}

/// Copies the inputs of a launch without the fault into the faulty launch, one
/// at a time, to show which of them matters.
static void isolate(Runner &runner, const Ties &ties, const Trial &faulty,
                    const Budget &budget) {
  constexpr size_t kMostClean = 2;
  const Fault &fault = faulty.seen.faults.front();
  SmallVector<const Trial *> clean;
  for (const Trial &trial : runner.trials.all)
    if (!trial.isDiscarded && trial.depth >= faulty.depth &&
        trial.isFreeOf(fault) && trial.launch.shape == faulty.launch.shape)
      clean.push_back(&trial);
  stable_sort(clean, [](const Trial *a, const Trial *b) {
    return a->outcome.coverage.reach > b->outcome.coverage.reach;
  });
  for (const Trial *other : ArrayRef(clean).take_front(kMostClean))
    for (unsigned input : runner.inputs.differing(faulty.decidingInputs(),
                                                  faulty.launch, other->launch))
      if (budget)
        runner.run(ties.change(runner.inputs, faulty.launch, input,
                               runner.inputs.valueOf(input, other->launch)),
                   faulty.depth, Origin::Edge, mostWorkAfter(*other));
}

void exec::findBoundaries(Runner &runner, const Ties &ties) {
  constexpr size_t kMostSampled = 3;
  Budget budget(runner, runner.problem.isFromMlir ? 2'000'000 : 200'000);
  std::set<std::pair<Rule, unsigned>> sampled;
  std::set<Rule> isolated;
  std::deque<Trial> &all = runner.trials.all;
  size_t count = all.size();
  for (size_t i = 0; i < count && sampled.size() < kMostSampled; ++i) {
    const Trial &faulty = all[i];
    // For a remark, the launch that shows it is enough.
    bool isWorthIt = runner.problem.isFromMlir ||
                     faulty.origin == Origin::Typical ||
                     faulty.outcome.work < 10'000;
    if (faulty.isDiscarded || faulty.seen.faults.empty() ||
        faulty.outcome.end == Outcome::Trapped || !isWorthIt)
      continue;
    if (isolated.insert(faulty.seen.faults.front().rule).second)
      isolate(runner, ties, faulty, budget);
    for (size_t j = 0, end = all.size(); j < end; ++j) {
      const Trial &clean = all[j];
      if (clean.isDiscarded || clean.depth < faulty.depth ||
          !clean.isFreeOf(faulty.seen.faults.front()))
        continue;
      if (std::optional<unsigned> input =
              soleDifference(runner.inputs, faulty, clean);
          input && runner.inputs.valueOf(*input, clean.launch) &&
          sampled.insert({faulty.seen.faults.front().rule, *input}).second)
        sample(runner, ties, faulty, clean, *input, budget);
    }
  }
}
