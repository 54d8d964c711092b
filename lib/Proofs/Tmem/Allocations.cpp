//===- Allocations.cpp - How much tensor memory does a block hold? --------===//

#include "Proofs/Tmem/Allocations.h"

#include "Hardware/TensorMemory.h"
#include "Model/Route.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

TmemFault TmemFault::badCount(uint64_t columns) {
  return {Rule::TmemMisuse,
          formatv("a count of columns must be a power of two from {0} to {1}, "
                  "got {2}",
                  kLeastTmemAllocation, kTmemColumns, columns),
          formatv("use {0}", std::min<uint64_t>(tmemAllocationFor(columns),
                                                kTmemColumns))};
}

TmemFault TmemFault::partOfWarp(unsigned lanes) {
  return {Rule::TmemMisuse,
          formatv("one whole warp must run this op, but only {0} of its 32 "
                  "threads can reach it",
                  lanes),
          "branch on the warp's index, and not on a lane or on elect.sync"};
}

TmemFault TmemFault::severalWarps(const Twine &who) {
  return {Rule::TmemMisuse,
          ("exactly one warp must run this op, but " + who + " do").str(),
          "branch on the warp's index"};
}

TmemFault TmemFault::overCapacity(uint64_t held, uint64_t more) {
  return {Rule::TmemCapacity,
          formatv("this alloc waits forever: {0} held + {1} = {2} columns of "
                  "tensor memory, but an SM has {3}",
                  held, more, held + more, kTmemColumns),
          "use fewer columns, or free some first"};
}

TmemFault TmemFault::allocAfterRelinquish() {
  return {Rule::TmemMisuse,
          "the block has given up its right to allocate tensor memory before "
          "this alloc",
          "move tcgen05.relinquish_alloc_permit below the last alloc"};
}

TmemFault TmemFault::growing(uint64_t before, uint64_t now) {
  return {Rule::TmemMisuse,
          formatv("an alloc may not take more columns than the one before, got "
                  "{0} after {1}",
                  now, before),
          "allocate the largest first, or all at once"};
}

TmemFault TmemFault::leak(uint64_t columns) {
  return {Rule::TmemLeak,
          formatv("the block can exit with {0} columns of tensor memory that "
                  "it has not freed",
                  columns),
          "run tcgen05.dealloc on every path to an exit, after the last use"};
}

namespace {

/// What is known on all paths to a step.
struct Holding {
  /// Represents any larger count, so that the analysis of a loop of allocs
  /// terminates.
  static constexpr uint64_t kUnbounded = 8 * uint64_t(kTmemColumns);

  uint64_t least = 0, most = 0;
  /// An upper bound on the columns of the last alloc.
  uint64_t lastCount = kUnbounded;
  bool hasRelinquished = false;
  const Event *lastAlloc = nullptr;

  bool merge(const Holding &other) {
    auto before = std::tuple(least, most, lastCount, hasRelinquished);
    least = std::min(least, other.least);
    most = std::max(most, other.most);
    lastCount = std::max(lastCount, other.lastCount);
    hasRelinquished &= other.hasRelinquished;
    return before != std::tie(least, most, lastCount, hasRelinquished);
  }

  void apply(const Event &event, std::optional<uint64_t> count) {
    uint64_t atLeast = count.value_or(0), atMost = count.value_or(kUnbounded);
    if (event.is<event::TmemAlloc>())
      *this = {std::min(least + atLeast, kUnbounded),
               std::min(most + atMost, kUnbounded), atMost, hasRelinquished,
               &event};
    if (event.is<event::TmemDealloc>()) {
      least -= std::min(least, atMost);
      most -= std::min(most, atLeast);
    }
    hasRelinquished |= event.is<event::TmemRelinquish>();
  }
};

class AllocationChecker {
public:
  AllocationChecker(const KernelModel &model, std::optional<Dim3> block,
                    bool isBlockSizeGuessed)
      : flow(model, block, /*evaluatesAllEvents=*/true), expressions(flow),
        isBlockSizeGuessed(isBlockSizeGuessed) {}

  TmemAnswer run() {
    SmallVector<ThreadSet> allocators;
    bool relinquishes = false;
    for (unsigned step = 0; step < flow.blocks().size(); ++step) {
      EventSite site = flow.eventOf(step);
      const ThreadSet &threads = flow.reaching(step);
      if (!site || !site->managesTmem() || threads.none())
        continue;
      checkWhoRuns(*site.event, step);
      relinquishes |= site->is<event::TmemRelinquish>();
      if (site->is<event::TmemDealloc>())
        deallocators.push_back(threads);
      if (!site->is<event::TmemAlloc>())
        continue;
      answer.unrelinquishedAlloc = site->location;
      if (!is_contained(allocators, threads))
        allocators.push_back(threads);
    }
    if (relinquishes || flow.firstUnknown())
      answer.unrelinquishedAlloc.reset();
    uint64_t total = 0;
    for (auto [index, threads] : enumerate(allocators)) {
      // Sets that overlap would count an alloc twice.
      bool overlaps = any_of(ArrayRef(allocators).take_front(index),
                             [&threads = threads](const ThreadSet &other) {
                               return (other & threads).any();
                             });
      total += follow(Route(flow, threads, expressions)) +
               (overlaps ? Holding::kUnbounded : 0);
    }
    answer.columns =
        total < Holding::kUnbounded ? std::optional(total) : std::nullopt;
    return std::move(answer);
  }

private:
  /// Reports at most one finding for each rule and op.
  void report(const Event &event, const TmemFault &fault,
              std::vector<Note> notes = {}) {
    if (!reported.insert({&event, unsigned(fault.rule)}).second)
      return;
    answer.findings.push_back(
        makeFinding(fault.rule, event.location, fault.message, fault.fix));
    answer.findings.back().notes = std::move(notes);
  }

  void checkWhoRuns(const Event &event, unsigned step) {
    if (!flow.knowsThreads())
      return;
    unsigned warps = 0;
    for (unsigned warp = 0; warp < flow.warpCount(); ++warp) {
      size_t lanes = (flow.reaching(step) & flow.warps(warp)).count();
      if (lanes && lanes < kWarpSize)
        return report(event, TmemFault::partOfWarp(lanes));
      warps += lanes != 0;
    }
    if (warps > 1 && !isBlockSizeGuessed &&
        !event.is<event::TmemRelinquish>() &&
        Route(flow, threadRange(0, flow.threadCount), expressions)
            .isSureToRun(event))
      report(event, TmemFault::severalWarps(Twine(warps) + " warps"));
  }

  std::optional<uint64_t> countAt(const Route &route, unsigned step) const {
    const auto *alloc = route.eventAt(step)->as<event::TmemAlloc>();
    const auto *dealloc = route.eventAt(step)->as<event::TmemDealloc>();
    const Value *count = route.eventAt(step)[alloc     ? alloc->columns
                                             : dealloc ? dealloc->columns
                                                       : Input()];
    return count ? flow.constantFor(count, route.threads) : std::nullopt;
  }

  /// Null for a step that is never reached.
  std::vector<std::optional<Holding>> trace(const Route &route) const {
    std::vector<std::optional<Holding>> states(route.steps.size());
    states.front().emplace();
    for (bool changed = true; std::exchange(changed, false);) {
      for (auto [index, step] : enumerate(route.steps)) {
        std::optional<Holding> state = states[index];
        if (EventSite site = route.eventAt(index);
            state && site && site->managesTmem())
          state->apply(*site.event, countAt(route, index));
        for (unsigned next : state ? ArrayRef(step.next) : ArrayRef<unsigned>())
          if (!states[next])
            states[next] = state;
          else
            changed |= states[next]->merge(*state) && next <= index;
      }
    }
    return states;
  }

  /// The steps that can lead to a dealloc, or else to the end. A trap leads
  /// nowhere.
  static BitVector leadingTo(const Route &route, bool toDealloc) {
    BitVector leads(route.steps.size());
    leads[route.end()] = !toDealloc;
    for (size_t count = SIZE_MAX;
         std::exchange(count, leads.count()) != leads.count();)
      for (unsigned step = route.end(); step-- > 0;)
        if (EventSite site = route.eventAt(step);
            !site || !site->is<event::Trap>())
          leads[step] = (toDealloc && site && site->is<event::TmemDealloc>()) ||
                        any_of(route.steps[step].next,
                               [&](unsigned next) { return leads[next]; });
    return leads;
  }

  void findLeak(const Route &route, ArrayRef<std::optional<Holding>> states) {
    BitVector canFree = leadingTo(route, /*toDealloc=*/true),
              canExit = leadingTo(route, /*toDealloc=*/false);
    for (auto [index, step] : enumerate(route.steps)) {
      std::optional<Holding> state = states[index];
      if (EventSite site = route.eventAt(index);
          state && site && site->managesTmem())
        state->apply(*site.event, countAt(route, index));
      if (!state || !state->least || none_of(step.next, [&](unsigned next) {
            return canExit[next] && !canFree[next];
          }))
        continue;
      std::vector<Note> notes;
      if (step.isDecision())
        notes.push_back({route.locationOfBranch(index),
                         "one path from this branch has no dealloc"});
      return report(*state->lastAlloc, TmemFault::leak(state->least), notes);
    }
  }

  /// Returns the most columns that the route holds.
  uint64_t follow(const Route &route) {
    std::vector<std::optional<Holding>> states = trace(route);
    bool freesAlone = !flow.firstUnknown() &&
                      all_of(deallocators, [&](const ThreadSet &threads) {
                        return threads == route.threads;
                      });
    uint64_t peak = 0;
    for (auto [step, state] : enumerate(states)) {
      EventSite site = route.eventAt(step);
      if (!state || !site || !site->managesTmem())
        continue;
      std::optional<uint64_t> count = countAt(route, step);
      bool allocates = site->is<event::TmemAlloc>();
      if (allocates && count &&
          (freesAlone ? state->least : 0) + *count > kTmemColumns)
        report(*site.event, TmemFault::overCapacity(state->least, *count));
      else if (count && !isTmemAllocation(*count) &&
               badCounts.insert(*count).second)
        report(*site.event, TmemFault::badCount(*count));
      else if (allocates && state->hasRelinquished)
        report(*site.event, TmemFault::allocAfterRelinquish());
      else if (allocates && count > state->lastCount)
        report(*site.event, TmemFault::growing(state->lastCount, *count));
      if (allocates && count > kTmemColumns)
        badCounts.insert(*count);
      if (allocates)
        peak =
            std::max(peak, state->most + count.value_or(Holding::kUnbounded));
    }
    if (freesAlone)
      findLeak(route, states);
    return peak;
  }

  ThreadFlow flow;
  ExpressionTable expressions;
  bool isBlockSizeGuessed;
  /// The threads that reach each dealloc.
  SmallVector<ThreadSet> deallocators;
  DenseSet<std::pair<const Event *, unsigned>> reported;
  DenseSet<uint64_t> badCounts;
  TmemAnswer answer;
};

} // namespace

TmemAnswer kopt::checkTmemAllocations(const KernelModel &model,
                                      const LaunchBounds &bounds) {
  if (any_of(model.events, [](const Event &event) {
        const auto *unknown = event.as<event::Unknown>();
        return unknown && StringRef(unknown->what).contains("tcgen05.alloc");
      }))
    return {std::nullopt};
  if (none_of(model.events, std::mem_fn(&Event::managesTmem)))
    return {};
  // A kernel that reads only tid.x picks the same threads in any block.
  std::optional<Dim3> block = bounds.block;
  if (!block || bounds.blockAssumed)
    block = model.readsBlockShape()
                ? std::nullopt
                : std::optional(Dim3{block ? unsigned(volume(*block))
                                           : kMaxThreadsPerBlock,
                                     1, 1});
  return AllocationChecker(model, block, !bounds.block).run();
}
