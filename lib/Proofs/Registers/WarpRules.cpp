//===- WarpRules.cpp - Do whole warps, and whole warpgroups, run each op? -===//

#include "Proofs/Registers/WarpRules.h"

#include "Proofs/Registers/Explain.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

static bool splitsAWarp(const ThreadFlow &flow, const ThreadSet &threads) {
  return any_of(seq(flow.warpCount()), [&](unsigned warp) {
    ThreadSet own = threads & flow.warps(warp);
    return own.any() && own != flow.warps(warp);
  });
}

std::vector<Finding> kopt::checkWhoRunsEachOp(RouteCache &routes,
                                              bool areErrors) {
  const ThreadFlow &flow = routes.flow;
  MapVector<const Event *, ThreadSet> runners;
  std::map<std::string, ThreadSet> runnersOfCopies;
  for (unsigned block = 0; block < flow.blocks().size(); ++block) {
    EventSite site = flow.eventOf(block);
    if (!site || !site->is<event::SetRegisters>())
      continue;
    runners[site.event] |= flow.reaching(block);
    runnersOfCopies[site->change().str()] |= flow.reaching(block);
  }

  std::vector<Finding> findings;
  for (unsigned first = 0; first < flow.warpCount(); first += kPools) {
    ThreadSet all = flow.warps(first, kPools);
    bool hasWarned = false;
    for (auto &[op, everywhere] : runners) {
      ThreadSet threads = everywhere & all;
      bool isError = areErrors || splitsAWarp(flow, threads);
      if (threads.any() && !isError)
        threads = runnersOfCopies[op->change().str()] & all;
      if (threads.none() || threads.count() == kWarpgroupSize ||
          (!isError && hasWarned) ||
          !routes.of({first, std::min(kPools, flow.warpCount() - first)})
               .isSureToRun(*op))
        continue;
      std::string rule =
          formatv("all 128 threads of a warpgroup must run this {0}, but",
                  describe(*op));
      Finding finding =
          all.count() < kWarpgroupSize && !splitsAWarp(flow, threads)
              ? makeFinding(
                    Rule::WarpgroupPartial, op->location,
                    formatv("{0} a block of {1} threads has only {3} in "
                            "warpgroup {2}",
                            rule, flow.threadCount, first / kPools,
                            all.count()),
                    formatv(
                        "use a block of {0} threads, or keep the last {1} away "
                        "from the op",
                        alignTo(flow.threadCount, kWarpgroupSize), all.count()))
              : makeFinding(
                    Rule::WarpgroupDivergence, op->location,
                    formatv("{0} only {1} of warpgroup {2} reach it", rule,
                            threads.count(), first / kPools),
                    Twine("branch on the linear thread id divided by 128") +
                        (isError ? ", or use kopt.warp_specialize" : ""));
      if (!isError) {
        finding.severity = Severity::Warning;
        finding.message += "; Hopper runs the op separately for each warp, and "
                           "the pool verdict assumes that";
      }
      findings.push_back(std::move(finding));
      hasWarned = true;
      // Each op is reported only once.
      everywhere.reset();
    }
  }
  return findings;
}
