//===- RegisterPool.cpp - Can a register split hang the GPU? --------------===//

#include "Proofs/Registers/RegisterPool.h"

#include "Proofs/Registers/PoolSearch.h"
#include "Report/Catalogue.h"
#include "Report/Names.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

static bool isChange(const Event *event) {
  return event && event->kind == Event::RegisterChange;
}

static bool isAlloc(const Event *event) {
  return isChange(event) && event->change.direction == RegisterChange::Inc;
}

static std::string describe(const Event &op) {
  return formatv("{0} to {1}", isAlloc(&op) ? "alloc" : "dealloc",
                 op.change.count);
}

/// Lowers the small counts first, as a producer can usually spare registers.
/// Equal counts stay equal, because one op may set them all.
static std::vector<unsigned> shrinkToFit(std::vector<unsigned> counts,
                                         unsigned entryCount, unsigned lowest) {
  auto lower = [&](unsigned from) {
    std::replace(counts.begin(), counts.end(), from, from - kRegisterGranule);
  };
  while (sum_of(counts) > entryCount * counts.size()) {
    auto small = find_if(counts, [&](unsigned count) {
      return count > lowest && count <= entryCount;
    });
    lower(small != counts.end() ? *small : *max_element(counts));
  }
  return counts;
}

namespace {

class PoolChecker {
public:
  PoolChecker(const Sketch &sketch, const PoolProblem &problem)
      : problem(problem), flow(sketch, problem.bounds.block) {
    for (unsigned first = 0; first < flow.threadCount; first += kWarpgroupSize)
      routes.emplace_back(flow,
                          threadRange(first, std::min(first + kWarpgroupSize,
                                                      flow.threadCount)),
                          expressions);
  }

  PoolAnswer run() {
    findEntryCount();
    listRequests();
    if (answer.requests.empty())
      answer.verdict = PoolVerdict::Safe;
    else if (!flow.knowsThreads())
      giveUp(problem.location, "the block size is not known",
             "state the block size; for PTX, add .reqntid or pass --block");
    else if (checkLaunch() && checkConvergence())
      search();
    return std::move(answer);
  }

private:
  Finding &report(Rule rule, const SourceLocation &location,
                  const Twine &message, const Twine &fix) {
    Finding &finding =
        answer.findings.emplace_back(makeFinding(rule, location, message, fix));
    if (finding.severity == Severity::Error)
      answer.verdict = PoolVerdict::Hangs;
    return finding;
  }

  Finding &giveUp(const SourceLocation &location, const Twine &why,
                  const Twine &fix) {
    if (answer.verdict == PoolVerdict::Safe)
      answer.verdict = PoolVerdict::Unknown;
    return report(Rule::RegisterPoolUnproven, location,
                  "cannot prove that the register split does not hang: " + why,
                  fix);
  }

  /// ptxas lowers the entry count to the largest alloc, even a dead one.
  void findEntryCount() {
    unsigned largestAlloc = 0;
    for (const Event &event : flow.sketch.events())
      if (isAlloc(&event))
        largestAlloc = std::max(largestAlloc, event.change.count);
    unsigned expected =
        std::min(problem.bounds.entryCap(),
                 largestAlloc ? largestAlloc : kMaxRegisterCount);
    answer.entryCount =
        alignTo(problem.entryCount.value_or(expected), kRegisterGranule);
  }

  void listRequests() {
    MapVector<const Event *, bool> certainty;
    for (const Route &route : routes) {
      DenseSet<unsigned> unavoidable;
      for (unsigned step = 0; step != route.end();
           step = route.steps[step].join)
        unavoidable.insert(step);
      std::vector<unsigned> counts{answer.entryCount};
      for (unsigned step = 0; step < route.end(); ++step) {
        const Event *event = route.eventAt(step);
        if (!isChange(event))
          continue;
        certainty[event] |= unavoidable.contains(step);
        if (!is_contained(counts, event->change.count))
          counts.push_back(event->change.count);
      }
      if (flow.knowsThreads())
        answer.warpgroups.push_back(std::move(counts));
    }
    for (auto [event, certain] : certainty)
      answer.requests.push_back({event->change, event->location, certain});
  }

  bool checkLaunch() {
    // ptxas ignores such a hint, and with it setmaxnreg.
    if (unsigned blocks = problem.bounds.minBlocks.value_or(1);
        !problem.entryCount &&
        uint64_t(blocks) * flow.threadCount > kMaxThreadsPerSm) {
      report(Rule::RegistersUnlaunchable, problem.location,
             formatv("the kernel asks for {0} blocks per SM, but no SM holds "
                     "more than {1} of {2} threads",
                     blocks, kMaxThreadsPerSm / flow.threadCount,
                     flow.threadCount),
             "lower the minimum-blocks hint");
      return false;
    }
    unsigned most = registerCap(flow.threadCount, 1);
    if (answer.entryCount <= most)
      return true;
    // A smaller launch is allowed, and may be what the author has in mind.
    if (problem.bounds.blockAssumed) {
      giveUp(problem.location,
             formatv("{0} threads cannot launch with {1} registers each, so "
                     "the block must be smaller than its upper bound",
                     flow.threadCount, answer.entryCount),
             "state the exact block size");
      return false;
    }
    report(Rule::RegistersUnlaunchable, problem.location,
           formatv("{0} threads x {1} registers at entry do not fit in the {2} "
                   "of an SM, so every launch fails",
                   flow.threadCount, answer.entryCount, kRegistersPerSm),
           formatv("remove the register bound, or lower it to {0}", most));
    return false;
  }

  /// Whether whole warps run copies of the op that together cover the route.
  bool isCoveredByCopies(const Route &route, const Event &op) const {
    ThreadSet covered;
    for (unsigned step = 0; step < route.end(); ++step) {
      const Event *other = route.eventAt(step);
      if (!isChange(other) || !(other->change == op.change))
        continue;
      ThreadSet threads = flow.reaching(step) & route.threads;
      for (unsigned first = 0; first < flow.threadCount; first += kWarpSize)
        if ((threads & threadRange(first, first + kWarpSize)).count() ==
            kWarpSize)
          covered |= threadRange(first, first + kWarpSize);
    }
    return covered == route.threads;
  }

  /// Reports ops that some threads of the warpgroup can never reach.
  void checkMembership(const Route &route, unsigned group,
                       DenseSet<const Event *> &blamed) {
    MapVector<const Event *, ThreadSet> runners;
    for (unsigned step = 0; step < route.end(); ++step)
      if (isChange(route.eventAt(step)))
        runners[route.eventAt(step)] |= flow.reaching(step) & route.threads;
    for (auto &[op, threads] : runners) {
      if (threads.count() == kWarpgroupSize || !isSureToRun(*op, route) ||
          !blamed.insert(op).second)
        continue;
      if (route.threads.count() < kWarpgroupSize)
        report(Rule::WarpgroupPartial, op->location,
               formatv("all 128 threads of a warpgroup must run this {0}, but "
                       "a block of {1} leaves warpgroup {2} only {3}",
                       describe(*op), flow.threadCount, group,
                       route.threads.count()),
               formatv("use a block of {0} threads, or keep the last {1} away "
                       "from the op",
                       alignTo(flow.threadCount, kWarpgroupSize),
                       route.threads.count()));
      else if (problem.toleratesCopiedOps && isCoveredByCopies(route, *op))
        giveUp(
            op->location,
            formatv(
                "the warps of warpgroup {0} run different copies of this {1}",
                group, describe(*op)),
            "change registers before branching on the warp");
      else
        report(Rule::WarpgroupDivergence, op->location,
               formatv("all 128 threads of a warpgroup must run this {0}, but "
                       "only {1} of warpgroup {2} reach it",
                       describe(*op), threads.count(), group),
               "branch on the linear thread id divided by 128, or use "
               "kopt.warp_specialize");
    }
  }

  /// False if the op stands behind a test that could keep this whole warpgroup
  /// away from it while others pass, such as a role read from memory.
  bool isSureToRun(const Event &op, const Route &route) const {
    for (unsigned step = 0; step < route.end(); ++step) {
      const Value *condition = conditionOf(flow.blocks()[step]);
      if (route.steps[step].next.size() < 2 || route.steps[step].decision.key ||
          flow.isEvaluated(condition, route.threads) ||
          flow.scopeOf(condition) == Scope::Block)
        continue;
      if (any_of(route.regionOf(step),
                 [&](unsigned inside) { return route.eventAt(inside) == &op; }))
        return false;
    }
    return true;
  }

  /// Reports the first op that threads of one warpgroup may or may not reach.
  bool checkDivergentRegions(const Route &route) {
    for (unsigned step = 0; step < route.end(); ++step) {
      const Event *event = route.eventAt(step);
      if (event && event->kind == Event::OpaqueCall) {
        giveUp(event->location,
               "this call may change registers, and cannot be followed",
               "keep register ops out of recursive and indirectly called "
               "functions");
        return false;
      }
      bool partial = route.steps[step].next.size() == 2 &&
                     route.threads.count() < kWarpgroupSize;
      if (!route.steps[step].decision.diverges && !partial)
        continue;
      for (unsigned inside : route.regionOf(step)) {
        const Event *op = route.eventAt(inside);
        if (!isChange(op))
          continue;
        giveUp(
            op->location,
            formatv("it is not known that whole warpgroups run this {0}",
                    describe(*op)),
            "derive each role from the thread id, or use kopt.warp_specialize")
            .notes.push_back(
                {route.locationOfBranch(step),
                 "threads of one warpgroup may disagree on this condition"});
        return false;
      }
    }
    return true;
  }

  bool checkConvergence() {
    DenseSet<const Event *> blamed;
    for (auto [group, route] : enumerate(routes))
      checkMembership(route, group, blamed);
    return blamed.empty() && all_of(routes, [&](const Route &route) {
             return checkDivergentRegions(route);
           });
  }

  void reportMisuse(const Misuse &misuse) {
    const Event &op = *misuse.op;
    std::string holds = formatv("the warpgroup holds {0}{1}", misuse.count,
                                misuse.last ? "" : " from entry");
    Finding *finding = nullptr;
    if (misuse.kind == Misuse::MissingSync) {
      finding =
          &report(Rule::WarpgroupSyncMissing, op.location,
                  formatv("a warpgroup must synchronise between two register "
                          "changes, but no barrier precedes this {0}",
                          describe(op)),
                  "put a barrier that holds the warpgroup between the two ops");
    } else if (!misuse.certain) {
      finding = &giveUp(op.location,
                        "on a path that may not exist, " + holds +
                            ", which is wrong for this op",
                        "guard related register ops with the same condition");
    } else if (misuse.kind == Misuse::CallWithTooFew) {
      finding = &report(
          Rule::RegistersTooFewForCall, op.location,
          formatv(
              "printf and assert fault with fewer than {0} registers, but {1}",
              kMinRegistersForCall, holds),
          formatv("leave this warpgroup {0} registers, or remove the call",
                  kMinRegistersForCall));
    } else {
      finding =
          &report(Rule::RegisterDirection, op.location,
                  isAlloc(&op) ? formatv("an alloc must not lower the count, "
                                         "but this one asks for {0} and {1}",
                                         op.change.count, holds)
                                     .str()
                               : formatv("a dealloc must not raise the count, "
                                         "but this one asks for {0} and {1}",
                                         op.change.count, holds)
                                     .str(),
                  formatv("make it {0}, or change its count to {1} or {2}",
                          isAlloc(&op) ? "a dealloc" : "an alloc", misuse.count,
                          isAlloc(&op) ? "more" : "less"));
    }
    if (misuse.last)
      finding->notes.push_back(
          {misuse.last->location,
           "the previous change is this " + describe(*misuse.last)});
  }

  static std::vector<Note> notesOn(const Stall &stall) {
    std::vector<Note> notes;
    for (auto [index, group] : enumerate(stall.warpgroups)) {
      auto add = [&, index = index](const Event *op, const std::string &what) {
        notes.push_back(
            {op->location, formatv("warpgroup {0} {1}", index, what)});
      };
      if (group.last)
        add(group.last, formatv("holds {0} after this op", group.count));
      if (isAlloc(group.blockedAt)) {
        add(group.blockedAt,
            formatv("waits here for {0}", group.blockedAt->change.count));
      } else if (group.blockedAt && group.laterDealloc) {
        add(group.blockedAt, "waits here");
        add(group.laterDealloc, formatv("would go down to {0} only here",
                                        group.laterDealloc->change.count));
      }
    }
    return notes;
  }

  static const Event &starvedAlloc(const Stall &stall) {
    return *find_if(stall.warpgroups, [](auto &group) {
              return isAlloc(group.blockedAt);
            })->blockedAt;
  }

  static std::vector<unsigned> wantedCounts(const Stall &stall) {
    std::vector<unsigned> wanted;
    wanted.reserve(stall.warpgroups.size());
    for (const Stall::Warpgroup &group : stall.warpgroups)
      wanted.push_back(isAlloc(group.blockedAt) ? group.blockedAt->change.count
                                                : group.count);
    return wanted;
  }

  std::string arithmeticOf(const Stall &stall) const {
    std::vector<unsigned> wanted = wantedCounts(stall);
    return formatv("{0} = {1}, but the block owns {2} x {3} = {4}",
                   joinNumbers(wanted, " + "), sum_of(wanted), wanted.size(),
                   answer.entryCount, wanted.size() * answer.entryCount);
  }

  void reportHang(const Stall &stall) {
    std::string message = "this alloc waits forever: " + arithmeticOf(stall),
                fix;
    if (any_of(stall.warpgroups, [](auto &group) {
          return group.laterDealloc && !isAlloc(group.blockedAt);
        })) {
      message +=
          "; a dealloc stands behind a barrier that waits for this warpgroup";
      fix = "move the dealloc ahead of the barrier, or the alloc behind it";
    } else {
      bool calls = any_of(flow.sketch.events(), [](auto &event) {
        return event.kind == Event::SystemCall;
      });
      std::string split = joinNumbers(
          shrinkToFit(wantedCounts(stall), answer.entryCount,
                      calls ? kMinRegistersForCall : kMinRegisterCount),
          "/");
      message += "; " + split + " fits";
      fix = "change the counts to " + split;
      for (auto [index, group] : enumerate(stall.warpgroups))
        if (!group.last && !isAlloc(group.blockedAt))
          fix += formatv(
              "; warpgroup {0} needs a dealloc, as exiting releases nothing",
              index);
      if (problem.bounds.minBlocks > 1u)
        fix += formatv("; or remove the hint of {0} blocks per SM, which sets "
                       "the entry count",
                       *problem.bounds.minBlocks);
    }
    report(Rule::RegisterPoolExceeded, starvedAlloc(stall).location, message,
           fix)
        .notes = notesOn(stall);
  }

  void reportDoubt(const PoolSearchResult &result) {
    if (result.hang) {
      Finding &finding = giveUp(
          starvedAlloc(*result.hang).location,
          "on a path that may not exist, " + arithmeticOf(*result.hang),
          "derive each role from the thread id, or use kopt.warp_specialize");
      finding.notes = notesOn(*result.hang);
      finding.notes.push_back({result.doubtfulBranch,
                               "which way this condition goes is not known"});
    } else if (result.wait) {
      giveUp(starvedAlloc(*result.wait).location,
             "this alloc needs a dealloc that stands behind a wait, which may "
             "be for this warpgroup",
             "dealloc before any mbarrier wait or spin loop")
          .notes = notesOn(*result.wait);
    } else if (result.race) {
      giveUp(starvedAlloc(*result.race).location,
             "two allocs compete for registers that suffice for one, and their "
             "warps may each win a part",
             "order the allocs with a barrier")
          .notes = notesOn(*result.race);
    } else if (result.gaveUp) {
      giveUp(problem.location, "the warpgroups can run in too many orders",
             "change registers earlier in the kernel");
    }
  }

  void checkGain() {
    if (any_of(answer.requests, [&](auto &request) {
          return request.change.count > answer.entryCount;
        }))
      return;
    report(Rule::RegisterSplitUseless, answer.requests.front().location,
           formatv("the split gains nothing: no warpgroup goes above the {0} "
                   "registers that it has at entry",
                   answer.entryCount),
           "remove the register ops, or ask for more blocks per SM so that the "
           "entry count is lower");
  }

  void search() {
    PoolSearchResult result = searchPool(routes, answer.entryCount);
    answer.verdict = PoolVerdict::Safe;
    DenseSet<std::pair<const Event *, unsigned>> reported;
    std::stable_partition(result.misuses.begin(), result.misuses.end(),
                          [](const Misuse &misuse) { return misuse.certain; });
    for (const Misuse &misuse : result.misuses)
      if (reported.insert({misuse.op, misuse.kind}).second)
        reportMisuse(misuse);
    if (result.hang && result.hangIsCertain)
      reportHang(*result.hang);
    if (answer.verdict == PoolVerdict::Safe)
      reportDoubt(result);
    if (answer.verdict == PoolVerdict::Safe)
      checkGain();
  }

  const PoolProblem &problem;
  ThreadFlow flow;
  ExpressionTable expressions;
  std::vector<Route> routes;
  PoolAnswer answer;
};

} // namespace

PoolAnswer kopt::checkRegisterPool(Sketch &sketch, const PoolProblem &problem) {
  PoolAnswer answer = PoolChecker(sketch, problem).run();
  if (answer.verdict != PoolVerdict::Unknown || !problem.bounds.block ||
      !sketch.peelLoops())
    return answer;
  PoolAnswer peeled = PoolChecker(sketch, problem).run();
  return peeled.verdict == PoolVerdict::Unknown ? answer : peeled;
}
