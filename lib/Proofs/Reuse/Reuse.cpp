//===- Reuse.cpp - Which shared buffers may share bytes? ------------------===//

#include "Proofs/Reuse/Reuse.h"

#include "Model/NamedBarriers.h"
#include "Proofs/Reuse/PairWalk.h"

#include "llvm/IR/CFG.h"

using namespace kopt;
using namespace llvm;

static constexpr size_t kMostClasses = 48;

/// Enough steps to walk every pair of classes through the kernel twice. Without
/// a limit, N barriers under divergent branches would take N^4 steps.
static int64_t budgetFor(const ThreadFlow &flow) {
  constexpr int64_t kLeast = 1'000'000;
  return kLeast +
         int64_t(2 * kMostClasses * kMostClasses * flow.blocks().size());
}

ReuseAnalysis::ReuseAnalysis(const KernelModel &model,
                             std::optional<Dim3> block,
                             const ReuseProblem &problem)
    : problem(problem), flow(model, block), expressions(flow),
      budgetForAdvice(budgetFor(flow)) {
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
    EventSite site = flow.eventOf(index);
    if (!site || !site->is<event::NamedBarrier>())
      continue;
    std::map<std::optional<uint64_t>, ThreadSet> byId;
    for (unsigned first = 0; first < flow.threadCount; first += kWarpSize) {
      ThreadSet warp =
          threadRange(first, first + kWarpSize) & flow.reaching(index);
      byId[flow.constantFor(site[site->as<event::NamedBarrier>()->id], warp)] |=
          warp;
    }
    for_each(make_second_range(byId), separate);
  }
  classesAreExact = classes.size() <= kMostClasses;
  for (const ThreadSet &threads :
       classesAreExact ? classes : std::vector{everyone})
    routes.emplace_back(flow, threads, expressions);
}

static bool areWholeWarps(const ThreadFlow &flow, const ThreadSet &threads) {
  return all_of(seq(flow.warpCount()), [&](unsigned warp) {
    ThreadSet own = threads & flow.warps(warp);
    return own.none() || own == flow.warps(warp);
  });
}

/// Numbers the barriers, and returns for each the threads that it orders. Each
/// phase must take exactly the threads that use it, and all of them must wait.
static std::vector<ThreadSet>
findOrderingBarriers(MutableArrayRef<Walker> walkers, bool knowsUsers,
                     const ReuseProblem &problem,
                     std::optional<unsigned> hypothetical) {
  const ThreadFlow &flow = walkers.front().route->flow;
  ThreadSet everyone = threadRange(0, flow.threadCount);
  std::vector<ThreadSet> users(kFirstNamedBarrier, everyone);
  std::vector<BarrierUse> named, unordering;
  for (Walker &walker : walkers) {
    const Route &route = *walker.route;
    for (unsigned step = 0; step < route.end(); ++step) {
      EventSite site = route.eventAt(step);
      if (!site)
        continue;
      if (site->is<event::BufferEffect>() &&
          site->as<event::BufferEffect>()->index == hypothetical &&
          problem.effects[site->as<event::BufferEffect>()->index]
              .frees.empty()) {
        walker.barriers[step] = kHypotheticalBarrier;
      } else if (site->is<event::ClusterWait>()) {
        walker.barriers[step] = site->as<event::ClusterWait>()->followsRelease
                                    ? kClusterBarrier
                                    : kRelaxedClusterBarrier;
      } else if (site->is<event::NamedBarrier>()) {
        BarrierUse use = BarrierUse::at(route, step);
        if (!use.id() || !site->waitsAtNamedBarrier()) {
          unordering.push_back(use);
          continue;
        }
        auto same = find_if(named, [&](const BarrierUse &other) {
          return other.ids == use.ids && other.warps == use.warps;
        });
        walker.barriers[step] = kFirstNamedBarrier + (same - named.begin());
        if (same == named.end()) {
          named.push_back(use);
          users.emplace_back();
        }
        users[*walker.barriers[step]] |= route.threads;
      }
    }
  }
  for (auto [use, threads] :
       zip_equal(named, drop_begin(users, kFirstNamedBarrier))) {
    auto mayMeet = [use = use](const BarrierUse &other) {
      return use.mayMeet(other);
    };
    bool holdsAll = use.warps == (flow.knowsThreads() ? flow.warpCount() : 0);
    bool isExact = knowsUsers && areWholeWarps(flow, threads) &&
                   divideCeil(threads.count(), kWarpSize) == use.warps;
    // Without the block's size, a count may or may not be that of the block.
    bool isAmbiguous = any_of(named, [&, use = use](const BarrierUse &other) {
      return other.warps != use.warps && use.mayMeet(other);
    });
    if (any_of(unordering, mayMeet) || isAmbiguous || !(holdsAll || isExact))
      threads.reset();
    else if (holdsAll)
      threads = everyone;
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
  int64_t ownBudget = budgetFor(flow);
  return solve(problem, hypothetical, !flow.firstUnknown(),
               hypothetical ? budgetForAdvice : ownBudget);
}

std::vector<BitVector>
ReuseAnalysis::findConflictsWithout(ArrayRef<Obstacle> obstacles) const {
  ReuseProblem variant = problem;
  if (is_contained(obstacles, Obstacle::OtherBlocks))
    variant.remote.reset();
  if (is_contained(obstacles, Obstacle::EscapedAddress))
    variant.escaping.reset();
  for (MemoryEffect &effect : variant.effects) {
    if (is_contained(obstacles, Obstacle::UnfinishedWork))
      effect.opensHolds = effect.enqueued = {};
    if (is_contained(obstacles, Obstacle::NoProxyFence))
      effect.touchedAsync = effect.writtenAsync = {};
  }
  int64_t budget = budgetFor(flow);
  return solve(variant, std::nullopt,
               !flow.firstUnknown() ||
                   is_contained(obstacles, Obstacle::UnknownOp),
               budget);
}

std::vector<BitVector>
ReuseAnalysis::solve(const ReuseProblem &variant,
                     std::optional<unsigned> hypothetical, bool isUnderstood,
                     int64_t &budget) const {
  unsigned count = variant.bufferCount;
  std::vector<BitVector> everything(count, BitVector(count, true));
  if (budget <= 0)
    return everything;
  std::vector<Walker> walkers;
  for (const Route &route : routes) {
    std::vector<BitVector> nothing(route.steps.size(), BitVector(count));
    walkers.push_back({&route, traceFootprints(route, variant, hypothetical),
                       std::vector<std::optional<unsigned>>(route.steps.size()),
                       nothing, nothing});
  }
  auto users = findOrderingBarriers(
      walkers, classesAreExact && flow.knowsThreads(), variant, hypothetical);

  bool complete = isUnderstood;
  auto walkPairs = [&](bool sameBlock) {
    std::vector<BitVector> conflicts(count, BitVector(count));
    for (auto [index, first] : enumerate(walkers)) {
      for (Walker &second : drop_begin(walkers, index)) {
        BitVector shared(users.size());
        for (auto [number, threads] : enumerate(users))
          shared[number] = (threads & first.route->threads).any() &&
                           (threads & second.route->threads).any() &&
                           (sameBlock || number <= kRelaxedClusterBarrier);
        complete = complete && walkPair(first, second, shared, sameBlock,
                                        conflicts, budget);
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
  if (variant.remote.any()) {
    std::vector<BitVector> acrossBlocks = walkPairs(/*sameBlock=*/false);
    for (unsigned buffer : variant.remote.set_bits())
      conflicts[buffer] |= acrossBlocks[buffer];
    symmetrize(conflicts);
  }
  return complete ? conflicts : everything;
}

bool ReuseAnalysis::isRunByWholeBlock(unsigned effect) const {
  return all_of(routes, [&](const Route &route) {
    auto isEffect = [&](unsigned step) {
      EventSite event = route.eventAt(step);
      return event && event->is<event::BufferEffect>() &&
             event->as<event::BufferEffect>()->index == effect;
    };
    auto steps = seq(route.end());
    return any_of(steps, isEffect) && none_of(steps, [&](unsigned step) {
             const Step &fork = route.steps[step];
             return fork.isDecision() &&
                    flow.scopeOf(conditionOf(flow.blocks()[step])) !=
                        Scope::Block &&
                    any_of(route.regionOf(step), isEffect);
           });
  });
}
