//===- WgmmaRules.cpp - What a wgmma asks of its warpgroup and registers --===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class WgmmaRules : public Check {
public:
  using Check::Check;

  EventKinds watchedKinds() const override {
    using namespace event;
    return kindsOf<Wgmma, WgmmaRegisterUse>();
  }

  void onInstruction(const Step &step) override {
    if (const auto *mma = step.as<event::Wgmma>())
      checkIssue(step, *mma);
    if (const auto *use = step.as<event::WgmmaRegisterUse>())
      checkUse(step, *use);
  }

  void onEnd() override {
    if (run.hasStopped())
      return;
    for (const Warp &warp : run.warps)
      if (ArrayRef<Issue> all = issues[warp.index - warp.inWarpgroup()];
          issuedBy(warp) < all.size())
        reportAbsent(all[issuedBy(warp)].actor,
                     nameOf(warp.index) + " does not");
  }

private:
  /// The operands of the first warp to issue a wgmma.
  struct Issue {
    Actor actor;
    std::array<std::optional<uint64_t>, 2> descriptors;
  };

  const WgmmaQueue &queueOf(const Warp &warp) const {
    return run.blockOf(warp).warpgroups[warp.warpgroup()];
  }
  unsigned issuedBy(const Warp &warp) const {
    return queueOf(warp).issuedBy(warp.inWarpgroup());
  }

  void reportAbsent(Actor actor, const std::string &why) {
    reportUndefined(
        {Rule::InstructionMisuse, actor,
         "all 128 threads of a warpgroup must run a wgmma, but " + why,
         "branch on the warpgroup's index, and launch whole warpgroups"});
  }

  void checkIssue(const Step &step, const event::Wgmma &mma) {
    const Warp &warp = step.warp;
    if (uint64_t threads = volume(run.shape.block) -
                           uint64_t(warp.warpgroup()) * kWarpgroupSize;
        threads < kWarpgroupSize)
      return reportAbsent(step.actor(), formatv("the warpgroup of {0} has {1}",
                                                nameOf(step), threads));
    unsigned index = issuedBy(warp);
    lastIssues[{warp.index, step.event().origin}] = {index, step.site.event};
    Issue own{
        step.actor(),
        {mma.a ? step.numberOf(mma.a) : std::nullopt, step.numberOf(mma.b)}};
    std::vector<Issue> &all = issues[warp.index - warp.inWarpgroup()];
    if (index >= all.size())
      all.push_back(own);
    const Issue &first = all[std::min<size_t>(index, all.size() - 1)];
    for (auto [input, mine, theirs, matrix] :
         zip(std::array{mma.a, mma.b}, own.descriptors, first.descriptors,
             StringRef("AB"))) {
      bool differsWithin = mine && step.lanesThatDiffer(input);
      if ((differsWithin || (mine && theirs && mine != theirs)) &&
          isNew(Rule::InstructionMisuse, step.site.event))
        reportUndefined(
            {Rule::InstructionMisuse,
             step.actor(),
             formatv("all threads must give a wgmma the same descriptors, but "
                     "the descriptor of {0} differs between {1}",
                     matrix,
                     differsWithin
                         ? "the lanes of " + nameOf(step)
                         : nameOf(first.actor.warp) + " and " + nameOf(step)),
             "compute it from the warpgroup's index; the instruction itself "
             "gives each warp its rows",
             {},
             step[input].taint});
    }
  }

  void checkUse(const Step &step, const event::WgmmaRegisterUse &use) {
    const Warp &warp = step.warp;
    auto [index, wgmma] = lastIssues.lookup({warp.index, use.wgmmaOrigin});
    if (!wgmma || index < queueOf(warp).endedFor(warp.inWarpgroup()) ||
        !isNew(Rule::AsyncRegisterUse, step.site.event) ||
        !reported.insert(wgmma).second)
      return;
    report(
        {Rule::AsyncRegisterUse,
         step.actor(),
         formatv("{0} {1} a register of {2} of a wgmma that is still in flight",
                 nameOf(step), use.writes ? "writes" : "reads",
                 use.isAccumulator ? "the accumulator" : "the A operand"),
         "put a wgmma.commit_group, and a wgmma.wait_group that covers it, "
         "before this",
         {{wgmma, "that wgmma is here"}}});
  }

  /// By the first warp of the warpgroup.
  DenseMap<unsigned, std::vector<Issue>> issues;
  /// By warp and origin, the index of the last wgmma issued there.
  DenseMap<std::pair<unsigned, size_t>, std::pair<unsigned, const Event *>>
      lastIssues;
  DenseSet<const Event *> reported;
};

} // namespace

std::unique_ptr<Check> exec::createWgmmaRules(CheckContext &context) {
  return std::make_unique<WgmmaRules>(context);
}
