//===- Explore.cpp - All the launches that are tried on a kernel ----------===//

#include "Launches/Explore.h"
#include "Launches/FollowAccesses.h"
#include "Launches/Probes.h"
#include "Launches/Suspects.h"
#include "Report/Names.h"
#include "llvm/IR/InstIterator.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static bool hasMeaning(const KernelModel &model,
                       std::initializer_list<Meaning::Kind> kinds) {
  return any_of(model.meanings, [&](const Meaning &meaning) {
    return is_contained(kinds, meaning.kind);
  });
}

/// Whether all lanes run each exchange and each MMA, whatever the launch.
static bool keepsWarpsWhole(const KernelModel &model) {
  Paths paths(model);
  ValueFacts facts(model, paths);
  SetVector<unsigned> blocks;
  for (auto [index, block] : enumerate(drop_end(paths.blocks))) {
    for (const Instruction &instruction : *block.code) {
      EventSite site = model.siteOf(&instruction);
      if (!site ||
          !site->is<event::WarpExchange, event::WarpSync, event::WholeWarpOp>())
        continue;
      blocks.insert(index);
      // The mask is the first input.
      if (ArrayRef<Use> inputs = inputsOf(instruction); !inputs.empty())
        if (const auto *mask = dyn_cast<ConstantInt>(inputs.front());
            !mask || uint32_t(mask->getZExtValue()) != kAllLanes)
          return false;
    }
  }
  for (size_t i = 0; i < blocks.size(); ++i)
    for (unsigned decider : paths.blocks[blocks[i]].deciders) {
      if (facts.of(conditionOf(paths.blocks[decider].code)).variesByLane)
        return false;
      blocks.insert(decider);
    }
  return true;
}

bool exec::needsNoLaunch(const KernelModel &model, const SyncProblem &problem) {
  using namespace kopt::event;
  bool usesWarp = false;
  for (const Event &event : model.events) {
    usesWarp |= event.is<WarpExchange, WarpSync, WholeWarpOp>();
    if (event.asAccess()
            ? event.asAccess()->at.window != Window::Generic
            : !event.is<GlobalWrite, GlobalAcquire, Wait, SystemCall, Trap,
                        SetRegisters, MemoryFence, ActiveLanes, WarpExchange,
                        WarpSync, WholeWarpOp, Require>())
      return false;
    if (event.is<Require>() && problem.isLaunchGiven())
      return false;
  }
  bool hasWholeWarps =
      !problem.bounds.block || volume(*problem.bounds.block) % kWarpSize == 0;
  return !hasMeaning(model,
                     {Meaning::SharedVariable, Meaning::SharedToGeneric}) &&
         (!usesWarp || (hasWholeWarps && keepsWarpsWhole(model)));
}

static bool actsForPair(const Event &event) {
  const auto *copy = event.as<event::BulkCopy>();
  const auto *mma = event.as<event::TmemMma>();
  const auto *alloc = event.as<event::TmemAlloc>();
  return (copy && copy->isPair) || (mma && mma->isPair) ||
         (alloc && alloc->isPair);
}

static bool usesCluster(const KernelModel &model) {
  return hasMeaning(model, {Meaning::ClusterRank, Meaning::ClusterVolume,
                            Meaning::BlockInCluster, Meaning::ClusterSize,
                            Meaning::MapToBlock}) ||
         any_of(model.events, [](const Event &event) {
           return event.is<event::ClusterArrive>() || actsForPair(event) ||
                  memoryEffectsOf(event).isMulticast;
         });
}

std::optional<ClusterShape> exec::statedShapeOf(const KernelModel &model,
                                                const SyncProblem &problem) {
  if (!problem.isBlockStated() || (!problem.cluster && usesCluster(model)))
    return std::nullopt;
  return ClusterShape{*problem.bounds.block,
                      problem.cluster.value_or(Dim3{1, 1, 1})};
}

/// Returns the smallest cluster first.
static std::vector<Dim3> clustersToTry(const KernelModel &model,
                                       const SyncProblem &problem) {
  if (problem.cluster)
    return {*problem.cluster};
  bool hasPairs = any_of(model.events, actsForPair);
  Dim3 grid = problem.grid.value_or(
      Dim3{kMaxBlocksPerCluster, kMaxBlocksPerCluster, 1});
  std::vector<Dim3> shapes;
  for (unsigned size = 1; size <= kMaxBlocksPerCluster; size *= 2)
    for (unsigned x = size; x > unsigned(hasPairs); x /= 2)
      if (grid[0] % x == 0 && grid[1] % (size / x) == 0)
        shapes.push_back({x, size / x, 1});
  return shapes;
}

namespace {

/// What the launches of one shape have shown.
struct Exploration {
  SearchResult search;
  /// The best launch, with all its accesses.
  const Trial *followed = nullptr;
  /// The range of the runner's trials that belong to this shape.
  size_t begin = 0, end = 0;
  bool hasFault = false, hasBadAddress = false;

  /// The lower, the likelier the kernel was written for this block.
  auto misfit() const {
    bool hasRun = followed->outcome.end != Outcome::Trapped;
    return std::tuple(!hasRun, hasBadAddress, followed->seen.readsUnwritten,
                      hasFault);
  }
  bool fits() const { return misfit() == decltype(misfit()){}; }
};

class Explorer {
public:
  explicit Explorer(Runner &runner)
      : runner(runner), problem(runner.problem), trials(runner.trials) {}

  void run() {
    std::optional<Exploration> chosen = chooseBlock();
    if (!chosen) {
      trials.obstacle = {nullptr,
                         {},
                         "no cluster that kopt tried has all the blocks that "
                         "the kernel reaches; pass --cluster",
                         0,
                         /*namesOption=*/true};
      return;
    }
    runner.inferSizesFrom(*chosen->search.best);
    for (size_t index = chosen->begin; index < chosen->end; ++index)
      if (const Trial &trial = trials.all[index];
          trial.depth == Depth::Accesses && trial.origin <= Origin::Smallest &&
          !trial.isDiscarded && trial.finishes())
        tryAlternatives(runner, trial, chosen->search.best->outcome.used);
    if (statedShapeOf(runner.model, problem))
      trials.hangProof = proveOrRefute(runner, *chosen->search.best,
                                       mayPassAllChecks(*chosen->followed));
    // Even a proven kernel's requirements may fail in a block of a given grid.
    if (chosen->followed->finishes() && problem.grid)
      visitGrid(runner, chosen->search, *chosen->followed);
    if (chosen->followed->finishes() &&
        !(trials.hangProof && trials.hangProof->passesAllChecks))
      probeEdges(runner, chosen->search, *chosen->followed);
    findBoundaries(runner, chosen->search.ties);
    listAssumptions(*chosen);
  }

private:
  auto trialsOf(const Exploration &exploration) {
    return make_range(trials.all.begin() + ptrdiff_t(exploration.begin),
                      trials.all.begin() + ptrdiff_t(exploration.end));
  }

  /// False if some check of this trial has already needed the value of an
  /// input, or a guess.
  bool mayPassAllChecks(const Trial &trial) const {
    return problem.isFromMlir && trial.isFaultless() && !trial.unproven() &&
           !trial.seen.wantedInputs && !trial.seen.restsOnGuess;
  }

  /// Marks the trials of a shape that the kernel was not written for as
  /// unlikely.
  void demote(const Exploration &exploration, bool isRuledOut = false) {
    for (Trial &trial : trialsOf(exploration)) {
      trial.origin = Origin::Edge;
      // A launch that reads what nothing wrote is no proof that it can work.
      trial.isDiscarded |=
          isRuledOut || (trial.seen.faults.empty() && !exploration.fits());
    }
  }

  std::optional<Exploration> explore(const ClusterShape &shape) {
    Exploration own{{}, nullptr, trials.all.size()};
    own.search = searchLaunches(runner, shape);
    const SearchResult &search = own.search;
    runner.inferSizesFrom(*search.best);
    // A shape does not fit just because it works when a size is 0.
    own.hasFault =
        !search.first->seen.faults.empty() &&
        is_contained(make_second_range(search.best->launch.values), 0u);
    bool isWrongCluster =
        search.leavesCluster ||
        (own.hasFault && !problem.cluster && shape.blocks() > 1);
    auto follow = [&](Trial &trial, Origin origin) -> const Trial & {
      if (trial.outcome.end == Outcome::OutOfWork || isWrongCluster)
        return trial;
      return followAccesses(runner, trial, origin);
    };
    own.followed = &follow(*search.best, search.best->origin);
    // In a large kernel of PTX, the smallest launch has only its barriers
    // checked.
    constexpr uint64_t kLargeWork = 200'000;
    bool isLarge = !problem.isFromMlir &&
                   own.followed->outcome.work > kLargeWork &&
                   own.followed->isFaultless();
    if (search.first != search.best && search.first->isFaultless() && !isLarge)
      follow(*search.first, Origin::Typical);
    if (search.lost && search.best->finishes())
      follow(*search.lost, Origin::Typical);
    own.end = trials.all.size();

    bool leavesCluster = search.leavesCluster;
    for (const Trial &trial : trialsOf(own)) {
      leavesCluster |= trial.outcome.leftCluster && !problem.cluster &&
                       trial.origin == Origin::Typical;
      own.hasFault |=
          (trial.origin == Origin::Typical || &trial == own.followed) &&
          any_of(trial.seen.faults, [](const Fault &fault) {
            return fault.basis != Fault::Refill;
          });
    }
    own.hasBadAddress =
        any_of(own.followed->seen.faults, [](const Fault &fault) {
          return fault.rule == Rule::SmemOutOfBounds;
        });
    if (!leavesCluster)
      return own;
    for (Trial &trial : trialsOf(own))
      trial.isDiscarded = true;
    return std::nullopt;
  }

  /// A fault in an invented cluster counts only if the shapes near it have one
  /// too.
  std::optional<Exploration> chooseCluster(Dim3 block) {
    SmallVector<Exploration> faulty;
    for (Dim3 cluster : clustersToTry(runner.model, problem)) {
      if (!faulty.empty() &&
          (!usesCluster(runner.model) ||
           volume(cluster) >
               2 * uint64_t(faulty.front().followed->launch.shape.blocks())))
        break;
      std::optional<Exploration> own = explore({block, cluster});
      if (own && !own->hasFault &&
          (faulty.empty() || own->followed->finishes())) {
        for_each(faulty, [&](const Exploration &other) { demote(other); });
        return own;
      }
      if (own)
        faulty.push_back(std::move(*own));
    }
    if (faulty.empty())
      return std::nullopt;
    for_each(drop_begin(faulty),
             [&](const Exploration &other) { demote(other); });
    return std::move(faulty.front());
  }

  /// Returns the common blocks, and how many of them are always tried. The
  /// others are tried until one fits.
  std::pair<SmallVector<Dim3>, size_t> blocksToTry() {
    const LaunchBounds &bounds = problem.bounds;
    if (problem.isBlockStated())
      return {{*bounds.block}, 1};
    unsigned most = bounds.block ? volume(*bounds.block) : kMaxThreadsPerBlock;
    bool readsShape = runner.model.readsBlockShape();
    trials.isBlockInvented = !bounds.block || readsShape;
    SmallVector<Dim3> blocks;
    if (bounds.block)
      blocks.push_back(readsShape ? *bounds.block : Dim3{most, 1, 1});
    if (readsShape)
      blocks.append({{32, 8, 1},
                     {16, 16, 1},
                     {32, 32, 1},
                     {32, 4, 1},
                     {16, 8, 1},
                     {8, 8, 1},
                     {32, 2, 1},
                     {8, 8, 4}});
    for (unsigned threads : {128, 256, 32, 1024, 64, 512, 384, 192, 96})
      blocks.push_back({threads, 1, 1});
    SmallVector<Dim3> allowed;
    for (Dim3 block : blocks)
      if (volume(block) <= most && !is_contained(allowed, block))
        allowed.push_back(block);
    return {allowed, bounds.block ? 1 : 4};
  }

  std::optional<Exploration> chooseBlock() {
    auto [blocks, leastTried] = blocksToTry();
    SmallVector<Exploration, 1> all;
    Budget budget(runner, problem.isFromMlir ? 20'000'000 : 1'500'000);
    for (auto [index, block] : enumerate(blocks)) {
      // A launch bound is most often the block itself, so other blocks are
      // tried only after a fault.
      bool isDecided = any_of(all, [&](const Exploration &own) {
        return own.fits() || (!trials.isBlockInvented && !own.hasFault);
      });
      if ((index >= leastTried && isDecided) || (!budget && !all.empty()))
        break;
      if (std::optional<Exploration> own = chooseCluster(block))
        all.push_back(std::move(*own));
    }
    if (all.empty())
      return std::nullopt;
    Exploration *best =
        min_element(all, [](const Exploration &a, const Exploration &b) {
          return a.misfit() < b.misfit();
        });
    // A block below the bound is chosen only if it fits, and reaches every
    // event that the bound reaches.
    if (!trials.isBlockInvented &&
        !(best->fits() &&
          reachesAsMuch(*best->followed, *all.front().followed)))
      best = &all.front();
    for (const Exploration &other : all) {
      if (&other == best)
        continue;
      if (trials.isBlockInvented || &other != &all.front()) {
        demote(other, /*isRuledOut=*/!trials.isBlockInvented);
        continue;
      }
      // The bound is still the likeliest block.
      for (Trial &trial : trialsOf(other))
        trial.origin =
            trial.origin == Origin::Edge ? Origin::Edge : Origin::Likely;
    }
    return std::move(*best);
  }

  static bool reachesAsMuch(const Trial &one, const Trial &other) {
    return all_of(
        zip(one.outcome.coverage.passes, other.outcome.coverage.passes),
        [](auto passes) {
          return std::get<0>(passes) || !std::get<1>(passes);
        });
  }

  void listAssumptions(const Exploration &chosen) {
    const ClusterShape &shape = chosen.followed->launch.shape;
    std::vector<std::string> &assumes = trials.assumptions;
    if (!problem.isBlockStated())
      assumes.push_back(formatv("the block is {0} threads, or another that was "
                                "tried; --block gives the real one",
                                shape.block[1] * shape.block[2] > 1
                                    ? joinNumbers(shape.block, " x ")
                                    : utostr(shape.block[0])));
    if (!problem.cluster && (shape.blocks() > 1 || usesCluster(runner.model)))
      assumes.push_back("a cluster has " + joinNumbers(shape.cluster, " x ") +
                        " blocks; --cluster gives the real one");
    if (!problem.sharedSizes.dynamicBytes &&
        any_of(runner.layout.variables,
               std::mem_fn(&Layout::Variable::isDynamic)))
      assumes.emplace_back(
          "the launch gives as much dynamic shared memory as the kernel uses");
    if (!runner.paths.spins.empty())
      assumes.emplace_back("each loop that waits on global memory ends");
  }

  Runner &runner;
  const SyncProblem &problem;
  Trials &trials;
};

} // namespace

static std::optional<Unproven> findObstacle(const Runner &runner) {
  if (runner.problem.cluster &&
      volume(*runner.problem.cluster) > kMaxBlocksPerCluster)
    return Unproven{nullptr, {}, "no GPU can run so large a cluster"};
  if (runner.paths.alwaysTraps)
    return Unproven{nullptr, {}, "the kernel always traps"};
  for (EventSite spin : runner.paths.spins)
    if (spin->asAccess() &&
        runner.facts.reachesShared(spin, spin->asAccess()->at))
      return Unproven{
          spin.event,
          {},
          "a loop waits on a flag in shared memory, and not on a barrier"};
  return std::nullopt;
}

void exec::exploreLaunches(Runner &runner) {
  runner.trials.obstacle = findObstacle(runner);
  if (!runner.trials.obstacle)
    Explorer(runner).run();
}
