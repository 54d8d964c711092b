//===- Explain.cpp - Why a kernel is not proven free of hangs -------------===//

#include "Hangs/Explain.h"

#include "Report/Catalogue.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

Finding exec::makeUnprovenRemark(const SourceNames &source,
                                 const SourceLocation &place,
                                 const Twine &reason, const Twine &fix) {
  return makeFinding(
      Rule::HangUnproven, place.file.empty() ? source.kernel : place,
      "cannot prove that no launch hangs: " + reason.str(), fix.str());
}

Finding exec::explainEndlessLoop(const Loop &loop, const KernelModel &model,
                                 const SourceNames &source) {
  SmallVector<BasicBlock *> exiting;
  loop.getExitingBlocks(exiting);
  const BasicBlock *test = exiting.empty() ? loop.getHeader() : exiting.front();
  return makeUnprovenRemark(
      source, model.locationOf(test->getTerminator()),
      "this loop may never end",
      "count its iterations up to a bound; if the launch sets the "
      "step, state with kopt.require that it is positive");
}

namespace {

class Explainer {
public:
  Explainer(const Obstacle &obstacle, const ProofContext &context,
            const SourceNames &source)
      : obstacle(obstacle), context(context), setup(context.launch.setup),
        source(source), names(source, setup.model, setup.layout, setup.shape) {}

  Finding run() {
    const Unproven &unproven = obstacle.unproven;
    SourceLocation place =
        unproven.event ? names.locationOf(*unproven.event) : unproven.branch;
    switch (obstacle.kind) {
    case Obstacle::Stuck:
      return explainMismatch();
    case Obstacle::Unordered:
      return remark(place,
                    "in some launch, the order of the warps may decide which "
                    "phase of a barrier this op belongs to, or what it reads",
                    "let every warp that waits for a stage release it too, and "
                    "put a barrier between a store and the loads that read it");
    case Obstacle::Lost:
      return remark(place, unproven.what, "");
    case Obstacle::Endless:
      return explainEndlessLoop(*obstacle.loop, setup.model, source);
    case Obstacle::TooLarge:
      return remark({}, "the kernel's loops and barriers have too many states",
                    "");
    }
    llvm_unreachable("every kind is listed");
  }

private:
  using Decisions = SmallVector<const Decision *>;

  SourceLocation orKernel(const SourceLocation &place) const {
    return place.file.empty() ? source.kernel : place;
  }

  Finding remark(const SourceLocation &place, const Twine &reason,
                 const Twine &fix) const {
    return makeUnprovenRemark(source, place, reason, fix);
  }

  const Instruction *branchOf(const Decision &decision) const {
    return context.program.forks[decision.fork].branch;
  }
  std::string formatLocation(const Instruction *branch) const {
    return setup.model.locationOf(branch).str();
  }

  /// Whether an earlier branch has the same location. LLVM merges the test
  /// before a loop with the test for a role, and merges their locations too.
  bool sharesLocation(const Instruction *branch) const {
    return any_of(context.program.forks, [&](const Fork &fork) {
      return fork.branch != branch &&
             context.loops.dominators.dominates(fork.branch, branch) &&
             formatLocation(fork.branch) == formatLocation(branch);
    });
  }

  /// The loop that the branch ends or skips, if any.
  const Loop *loopOf(const Decision &decision) const {
    const Instruction *branch = branchOf(decision);
    const LoopInfo &loops = context.loops.loops;
    if (const Loop *own = loops.getLoopFor(branch->getParent());
        own && own->isLoopExiting(branch->getParent()))
      return own;
    for (unsigned place : context.program.regionOf(decision.fork).ops) {
      const Op &op = context.program.code[place];
      const Loop *loop = op.code == Op::Hold
                             ? loops.getLoopFor(cast<BasicBlock>(op.source))
                             : nullptr;
      if (const CountedLoop *counted = context.loops.of(loop);
          counted &&
          (formatLocation(counted->branch) == formatLocation(branch) ||
           sharesLocation(branch)))
        return loop;
    }
    return nullptr;
  }

  SourceLocation locationOfDecision(const Decision &decision) const {
    const CountedLoop *loop = context.loops.of(loopOf(decision));
    return setup.model.locationOf(loop ? loop->branch : branchOf(decision));
  }

  bool leadsToBarrier(unsigned fork, bool toMBarrier) const {
    const Program &program = context.program;
    return any_of(program.regionOf(fork).ops, [&](unsigned place) {
      const Op &op = program.code[place];
      if (op.code != Op::Execute)
        return false;
      const Event &event = *program.sites[op.detail].event;
      return toMBarrier ? bool(memoryEffectsOf(event).barrier)
                        : event.is<event::NamedBarrier, event::ClusterArrive>();
    });
  }

  /// For each warp, its decisions at branches that lead to mbarriers, or else
  /// to named and cluster barriers.
  std::vector<Decisions> collectDecisions(bool ofMBarriers) const {
    std::vector<Decisions> all(setup.shape.warps());
    for (const Stretch &stretch : obstacle.path)
      for (const Decision &decision : stretch.decisions)
        if (leadsToBarrier(decision.fork, ofMBarriers))
          all[decision.warp].push_back(&decision);
    return all;
  }

  std::string nameOf(unsigned warp) const {
    unsigned inBlock = warp % setup.shape.warpsPerBlock();
    for (const Role &role : source.roles)
      if (!role.name.empty() && inBlock - role.firstWarp < role.warps)
        return "'" + role.name + "'";
    return names.ofWarps(warp);
  }

  /// Finds a free decision in `own` that is no loop's test, and whose condition
  /// the other warp never tests.
  const Decision *findLoneBranch(const Decisions &own,
                                 const Decisions &other) const {
    symbolic::Terms &terms = context.launch.terms;
    for (const Decision *decision : reverse(own))
      if (decision->isOpen && !loopOf(*decision) &&
          none_of(other, [&](const Decision *theirs) {
            return theirs->condition == decision->condition ||
                   theirs->condition == terms.negate(decision->condition);
          }))
        return decision;
    return nullptr;
  }

  /// The first loop tests at which the two warps go different ways.
  std::array<const Decision *, 2>
  findLoops(std::array<Decisions, 2> both) const {
    for (Decisions &decisions : both)
      erase_if(decisions, [&](const Decision *next) { return !loopOf(*next); });
    auto outcomeOf = [&](const Decision *decision) {
      const Loop *loop = loopOf(*decision);
      const BasicBlock *next =
          branchOf(*decision)->getSuccessor(decision->holds ? 0 : 1);
      return std::pair(
          loop->getLoopDepth(),
          loop->contains(next) ||
              context.loops.dominators.dominates(next, loop->getHeader()));
    };
    auto places = std::mismatch(both[0].begin(), both[0].end(), both[1].begin(),
                                both[1].end(), [&](auto *one, auto *other) {
                                  return outcomeOf(one) == outcomeOf(other);
                                });
    auto orLast = [](const Decisions &all, const Decision *const *place) {
      return place != all.end() ? *place : all.empty() ? nullptr : all.back();
    };
    return {orLast(both[0], places.first), orLast(both[1], places.second)};
  }

  /// The warp that the waiter most likely waits for.
  unsigned findPartner(const Obstacle::Waiter &waiter,
                       ArrayRef<Decisions> decisions) const {
    auto scoreOf = [&](unsigned warp) {
      auto forksOf = [&](unsigned some) {
        return map_range(decisions[some],
                         [](const Decision *next) { return next->fork; });
      };
      return std::tuple(!equal(forksOf(warp), forksOf(waiter.actor.warp)),
                        is_contained(waiter.signallers, warp),
                        !decisions[warp].empty());
    };
    unsigned best = 0;
    for (unsigned warp : seq(setup.shape.warps()))
      best = scoreOf(warp) > scoreOf(best) ? warp : best;
    return best;
  }

  Finding explainMismatch() const {
    auto onRing = find_if(obstacle.waiters, [](const Obstacle::Waiter &next) {
      return next.mbarrier.has_value();
    });
    const Obstacle::Waiter &waiter =
        onRing == obstacle.waiters.end() ? obstacle.waiters.front() : *onRing;
    std::vector<Decisions> all = collectDecisions(waiter.mbarrier.has_value());
    unsigned own = waiter.actor.warp, other = findPartner(waiter, all);
    const Decision *branch = findLoneBranch(all[own], all[other]);
    branch = branch ? branch : findLoneBranch(all[other], all[own]);
    auto [first, second] = findLoops({all[own], all[other]});
    if (!first)
      std::swap(first, second);

    constexpr StringLiteral kFix =
        "give the roles the same bounds and conditions, or state with "
        "kopt.require what makes them agree";
    Note wait{names.locationOf(*waiter.actor.event),
              nameOf(own) + " may then wait here for ever" +
                  (waiter.mbarrier
                       ? ", on " + names.ofMBarrier(waiter.mbarrier->address)
                       : "")};
    auto partnerOf = [&](const Decision *one) {
      return nameOf(one->warp == own ? other : own);
    };
    Finding finding =
        branch ? remark(locationOfDecision(*branch),
                        "kopt could not match this branch of " +
                            nameOf(branch->warp) + " with what " +
                            partnerOf(branch) + " does",
                        kFix)
        : first
            ? remark(locationOfDecision(*first),
                     "kopt could not match this loop of " +
                         nameOf(first->warp) +
                         (second ? " with a loop of " + partnerOf(first)
                                 : " with what " + partnerOf(first) + " does"),
                     kFix)
            : remark(wait.location, nameOf(own) + " may wait here for ever",
                     "");
    if (!branch && second)
      finding.notes.push_back(
          {orKernel(locationOfDecision(*second)),
           "the loop of " + nameOf(second->warp) + " is here"});
    if (branch || first)
      finding.notes.push_back(std::move(wait));
    return finding;
  }

  const Obstacle &obstacle;
  const ProofContext &context;
  const Setup &setup;
  const SourceNames &source;
  Names names;
};

} // namespace

Finding exec::explainObstacle(const Obstacle &obstacle,
                              const ProofContext &context,
                              const SourceNames &source) {
  return Explainer(obstacle, context, source).run();
}
