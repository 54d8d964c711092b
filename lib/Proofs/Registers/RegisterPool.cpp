//===- RegisterPool.cpp - Can a register split hang the GPU? --------------===//

#include "Proofs/Registers/RegisterPool.h"

#include "Proofs/Registers/Explain.h"
#include "Proofs/Registers/FailingInputs.h"
#include "Proofs/Registers/WarpRules.h"
#include "Report/Names.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace kopt;
using namespace llvm;

namespace {

/// One attempt, for one shape of the block.
class PoolChecker {
public:
  /// Following shared memory costs time, and few kernels need it.
  PoolChecker(const KernelModel &model, const PoolProblem &problem,
              bool followsSharedMemory)
      : model(model), problem(problem),
        flow(model, problem.bounds.block, followsSharedMemory), routes(flow),
        followsSharedMemory(followsSharedMemory) {}

  PoolAnswer run() {
    answer.entryCount = alignTo(
        problem.entryCount.value_or(expectedEntryCount(model, problem.bounds)),
        kRegisterGranule);
    PoolPrograms programs = buildPoolPrograms(routes, answer.entryCount,
                                              BarrierDetail::BlockWide, {});
    listRequests(programs);
    if (const Event *unknown = flow.firstUnknown())
      add(explainUnproven(
          unknown->location,
          unknown->as<event::Unknown>()->what + " cannot be followed",
          "keep what kopt cannot read, such as external, indirect "
          "and recursive calls, out of the kernel"));
    else if (answer.requests.empty())
      answer.verdict = PoolVerdict::Safe;
    else if (!flow.knowsThreads())
      add(explainUnproven(
          problem.location, "the block size is not known",
          "state the block size; for PTX, add .reqntid or pass --block"));
    else if (checkLaunch() && checkWhoRuns())
      prove(std::move(programs));
    return std::move(answer);
  }

private:
  void add(Finding finding) {
    if (finding.severity == Severity::Error)
      answer.verdict = PoolVerdict::Hangs;
    answer.findings.push_back(std::move(finding));
  }
  bool hasFailed() const { return answer.verdict == PoolVerdict::Hangs; }

  void listRequests(const PoolPrograms &programs) {
    MapVector<const Event *, bool> certainty;
    std::vector<std::vector<unsigned>> warpgroups(
        divideCeil(flow.warpCount(), kPools), {answer.entryCount});
    for (const PoolProgram &program : programs.programs) {
      const Route &route = *program.route;
      DenseSet<unsigned> unavoidable;
      for (unsigned step = 0; step != route.end();
           step = route.steps[step].join)
        unavoidable.insert(step);
      std::vector<unsigned> &counts = warpgroups[program.warps.first / kPools];
      for (unsigned step = 0; step < route.end(); ++step) {
        EventSite site = route.eventAt(step);
        if (!site || !site->is<event::SetRegisters>())
          continue;
        certainty[site.event] |= unavoidable.contains(step);
        if (!is_contained(counts, site->change().count))
          counts.push_back(site->change().count);
      }
    }
    if (flow.knowsThreads())
      answer.warpgroups = std::move(warpgroups);
    for (auto [event, certain] : certainty)
      answer.requests.push_back({event->change(), event->location, certain});
  }

  bool checkLaunch() {
    // ptxas ignores such a hint, and with it setmaxnreg.
    if (unsigned blocks = problem.bounds.minBlocks.value_or(1);
        !problem.entryCount &&
        uint64_t(blocks) * flow.threadCount > kMaxThreadsPerSm) {
      add(makeFinding(
          Rule::RegistersUnlaunchable, problem.location,
          formatv("the kernel asks for {0} blocks per SM, but no SM "
                  "holds more than {1} of {2} threads",
                  blocks, kMaxThreadsPerSm / flow.threadCount,
                  flow.threadCount),
          "lower the minimum-blocks hint"));
      return false;
    }
    unsigned most = registerCap(flow.threadCount, 1);
    if (answer.entryCount <= most)
      return true;
    // A smaller launch is allowed, and may be what the author has in mind.
    if (problem.bounds.blockAssumed)
      add(explainUnproven(
          problem.location,
          formatv("{0} threads cannot launch with {1} registers "
                  "each, so the block must be smaller than its "
                  "upper bound",
                  flow.threadCount, answer.entryCount),
          "state the exact block size"));
    else
      add(makeFinding(
          Rule::RegistersUnlaunchable, problem.location,
          formatv("{0} threads x {1} registers at entry do not fit in "
                  "the {2} of an SM, so every launch fails",
                  flow.threadCount, answer.entryCount, kRegistersPerSm),
          formatv("remove the register bound, or lower it to {0}", most)));
    return false;
  }

  bool checkWhoRuns() {
    for (Finding &finding :
         checkWhoRunsEachOp(routes, problem.needsWholeWarpgroups))
      add(std::move(finding));
    return !hasFailed();
  }

  void reportMisuse(const Misuse &misuse, const PoolRun *run = nullptr,
                    const Inputs &inputs = {}) {
    if (misuse.kind == Misuse::CallWithTooFew)
      answer.warpsShortForCall |= misuse.warps.mask();
    if (!reported.insert({misuse.op, misuse.kind}).second)
      return;
    Finding finding = explainMisuse(misuse);
    if (run)
      append_range(finding.notes, describePath(*run));
    addWithInputs(std::move(finding), inputs);
  }

  void reportHang(const PoolRun &run, const Inputs &inputs) {
    bool calls = any_of(model.events, [](const Event &event) {
      return event.is<event::SystemCall>();
    });
    addWithInputs(
        explainHang(run, {answer.entryCount,
                          calls ? kMinRegistersForCall : kMinRegisterCount,
                          problem.bounds.minBlocks}),
        inputs);
  }

  void addWithInputs(Finding finding, const Inputs &inputs) {
    if (!inputs.empty())
      finding.notes.push_back(
          {problem.location,
           "this happens in a launch with " +
               describeInputs(inputs, model, routes.expressions)});
    add(std::move(finding));
  }

  /// Reports the failures that are certain with the given inputs. If barriers
  /// were left out, a single run proves nothing.
  void reportFailures(const PoolSearchResult &result, BarrierDetail detail,
                      const Inputs &inputs) {
    bool trustsRuns = detail != BarrierDetail::None;
    for (const auto &[misuse, run] : result.misuses)
      if (trustsRuns && run.isReal && misuse.kind != Misuse::MissingSync)
        reportMisuse(misuse, &run, inputs);
    // An alloc that can never be served is wrong even where it may be skipped.
    bool allHang = !result.gaveUp && !result.someAllocSucceeds &&
                   (inputs.empty() || !result.someRunSkipsAllocs);
    if (!result.hangs.empty() &&
        (allHang || (trustsRuns && result.hangs.front().isReal)))
      reportHang(result.hangs.front(), inputs);
  }

  /// Returns a finding if the answer is unknown. Null if the programs are safe,
  /// or if they fail, which it then reports.
  std::optional<Finding> search(const PoolPrograms &programs,
                                BarrierDetail detail) {
    constexpr size_t kMostInputsTried = 8;
    PoolSearchResult result =
        searchPool(programs, answer.entryCount, routes.expressions);
    reportFailures(result, detail, {});
    SmallVector<const PoolRun *> suspects(make_pointer_range(result.hangs));
    for (const auto &[misuse, run] : result.misuses)
      if (misuse.kind != Misuse::MissingSync)
        suspects.push_back(&run);
    std::set<Inputs> tried;
    for (const PoolRun *run : suspects) {
      if (hasFailed() || tried.size() == kMostInputsTried)
        break;
      if (std::optional<Inputs> inputs =
              findInputsFor(*run, model, routes.expressions);
          inputs && tried.insert(*inputs).second)
        reportFailures(searchPool(programs, answer.entryCount,
                                  routes.expressions, *inputs),
                       detail, *inputs);
    }
    std::optional<Finding> unproven =
        hasFailed()
            ? std::nullopt
            : explainOpenSearch(result, answer.entryCount, problem.location);
    for (const auto &[misuse, run] : result.misuses)
      if (!unproven && misuse.kind == Misuse::MissingSync &&
          detail != BarrierDetail::None)
        reportMisuse(misuse);
    return unproven;
  }

  SharedCells findCells() {
    if (!followsSharedMemory)
      return {};
    SmallVector<const Route *> warps;
    for (unsigned warp : seq(flow.warpCount()))
      warps.push_back(&routes.of({warp, 1}));
    return {warps, routes.expressions};
  }

  /// Fewer barriers make a smaller search, so more are counted only as needed.
  std::optional<Finding> searchInEachDetail(const PoolPrograms &blockWide,
                                            const SharedCells &cells) {
    auto searchWith = [&](BarrierDetail detail) {
      return search(buildPoolPrograms(
                        routes, answer.entryCount, detail,
                        detail == BarrierDetail::All ? cells : SharedCells()),
                    detail);
    };
    if (!search(blockWide, BarrierDetail::BlockWide))
      return std::nullopt;
    std::optional<Finding> unproven = searchWith(BarrierDetail::All);
    // Counts that can never fit the pool show up even with all barriers left
    // out.
    if (unproven)
      searchWith(BarrierDetail::None);
    return unproven;
  }

  void prove(PoolPrograms programs) {
    SharedCells cells = findCells();
    if (cells.size())
      programs = buildPoolPrograms(routes, answer.entryCount,
                                   BarrierDetail::BlockWide, cells);
    std::optional<Finding> unproven;
    if (const Event *op = programs.divergentOp) {
      unproven = explainUnproven(
          op->location,
          "it is not known that whole warpgroups run this " + describe(*op),
          "derive each role from the thread id");
      unproven->notes.push_back(
          {programs.divergentBranch,
           "threads of one warpgroup may disagree on this condition"});
    } else {
      for (const Misuse &misuse : programs.certainMisuses)
        reportMisuse(misuse);
      unproven = searchInEachDetail(programs, cells);
    }
    if (hasFailed())
      return;
    if (unproven)
      return add(std::move(*unproven));
    answer.verdict = PoolVerdict::Safe;
    checkGain();
  }

  void checkGain() {
    if (none_of(answer.requests, [&](const RegisterRequest &request) {
          return request.change.count > answer.entryCount;
        }))
      add(makeFinding(
          Rule::RegisterSplitUseless, answer.requests.front().location,
          formatv("the split gains nothing: no warpgroup goes above "
                  "the {0} registers that it has at entry",
                  answer.entryCount),
          "remove the register ops, or ask for more blocks per SM so that the "
          "register count at entry is lower"));
  }

  const KernelModel &model;
  const PoolProblem &problem;
  ThreadFlow flow;
  RouteCache routes;
  bool followsSharedMemory;
  DenseSet<std::pair<const Event *, unsigned>> reported;
  PoolAnswer answer;
};

} // namespace

static PoolAnswer checkShape(KernelModel &model, const PoolProblem &problem) {
  PoolAnswer first = PoolChecker(model, problem, false).run();
  if (first.verdict != PoolVerdict::Unknown || !problem.bounds.block)
    return first;
  bool loads = any_of(model.events, [](const Event &event) {
    return event.is<event::MemoryLoad>();
  });
  PoolAnswer closer = loads ? PoolChecker(model, problem, true).run() : first;
  if (closer.verdict != PoolVerdict::Unknown || !model.peelLoops())
    return closer;
  PoolAnswer peeled = PoolChecker(model, problem, loads).run();
  return peeled.verdict == PoolVerdict::Unknown ? closer : peeled;
}

/// All block shapes with as many threads as `bound`, and `bound` first.
static SmallVector<Dim3> shapesWithin(const Dim3 &bound) {
  unsigned threads = volume(bound);
  SmallVector<Dim3> shapes{bound};
  for (unsigned z = 1; z <= kMaxBlockDepth; ++z)
    for (unsigned y = 1; y * z <= threads; ++y)
      if (Dim3 shape{threads / (y * z), y, z};
          threads % (y * z) == 0 && shape != bound)
        shapes.push_back(shape);
  return shapes;
}

unsigned kopt::expectedEntryCount(const KernelModel &model,
                                  const LaunchBounds &bounds) {
  // ptxas lowers the entry register count to the largest alloc, even a dead
  // one.
  unsigned largestAlloc = 0;
  for (const Event &event : model.events)
    if (event.isAlloc())
      largestAlloc = std::max(largestAlloc, event.change().count);
  return std::min(bounds.entryCap(),
                  largestAlloc ? largestAlloc : kMaxRegisterCount);
}

PoolAnswer kopt::checkRegisterPool(KernelModel &model,
                                   const PoolProblem &problem) {
  PoolAnswer answer = checkShape(model, problem);
  if (!problem.bounds.blockAssumed || !problem.bounds.block ||
      !model.readsBlockShape())
    return answer;
  // An upper bound limits only the product, so the answer must fit every shape.
  PoolProblem other = problem;
  for (const Dim3 &shape : shapesWithin(*problem.bounds.block)) {
    other.bounds.block = shape;
    if (answer.verdict != PoolVerdict::Unknown &&
        PoolChecker(model, other, false).run().verdict == answer.verdict)
      continue;
    answer.verdict = PoolVerdict::Unknown;
    answer.warpgroups.clear();
    for (RegisterRequest &request : answer.requests)
      request.certain = false;
    answer.findings = {explainUnproven(
        problem.location,
        formatv(
            "the kernel reads the y or z of its thread id or block size, but "
            "the block's shape is not known, only its limit of {0} threads",
            volume(shape)),
        "state the exact block size; for PTX, add .reqntid or pass --block")};
    break;
  }
  return answer;
}
