//===- Route.cpp - A model as one group of threads runs it ----------------===//

#include "Model/Route.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"

#include <set>

using namespace kopt;
using namespace llvm;

Route::Route(const ThreadFlow &flow, const ThreadSet &threads,
             ExpressionTable &expressions)
    : flow(flow), threads(threads), steps(flow.blocks().size() + 1) {
  for (auto [index, block] : enumerate(flow.blocks())) {
    if ((flow.reaching(index) & threads).none())
      continue;
    Step &step = steps[index];
    for (const BasicBlock *successor : successors(block))
      if ((flow.taking(block, successor) & threads).any() &&
          !is_contained(step.next, flow.indexOf(successor)))
        step.next.push_back(flow.indexOf(successor));
    if (step.next.empty())
      step.next.push_back(end());
  }
  findJoins();
  assignKeys(expressions);
}

/// Post-dominators, by Cooper, Harvey and Kennedy's iteration. LLVM's tree
/// would count edges that this group never takes.
void Route::findJoins() {
  std::vector<SmallVector<unsigned, 2>> previous(steps.size());
  for (auto [index, step] : enumerate(steps))
    for (unsigned next : step.next)
      previous[next].push_back(index);

  // A rank is a position in the post-order of the reversed graph.
  std::vector<unsigned> rank(steps.size()), ranked;
  std::vector<bool> seen(steps.size()), isRoot(steps.size());
  auto search = [&](unsigned root) {
    SmallVector<std::pair<unsigned, unsigned>> stack{{root, 0}};
    seen[root] = isRoot[root] = true;
    while (!stack.empty()) {
      auto [step, edge] = stack.back();
      if (edge == previous[step].size()) {
        ranked.push_back(stack.pop_back_val().first);
        continue;
      }
      ++stack.back().second;
      if (unsigned from = previous[step][edge]; !seen[from]) {
        seen[from] = true;
        stack.emplace_back(from, 0);
      }
    }
  };
  search(end());
  ranked.pop_back();
  // An endless loop is treated as if its last block could end the kernel.
  for (unsigned step = end(); step-- > 0;)
    if (!seen[step] && !steps[step].next.empty())
      search(step);
  ranked.push_back(end());
  for (auto [position, step] : enumerate(ranked))
    rank[step] = position;

  std::vector<std::optional<unsigned>> joins(steps.size());
  auto meet = [&](unsigned left, unsigned right) {
    while (left != right) {
      unsigned &lower = rank[left] < rank[right] ? left : right;
      lower = joins[lower].value_or(end());
    }
    return left;
  };
  for (bool changed = true; std::exchange(changed, false);) {
    for (unsigned step : reverse(ranked)) {
      std::optional<unsigned> join;
      if (isRoot[step])
        join = end();
      for (unsigned next : steps[step].next)
        if (joins[next])
          join = join ? meet(*join, next) : next;
      changed |= std::exchange(joins[step], join) != join;
    }
  }
  for (auto [step, join] : zip(steps, joins))
    step.join = join.value_or(end());
}

std::vector<unsigned> Route::regionOf(unsigned decision) const {
  SetVector<unsigned, std::vector<unsigned>> region;
  auto addSuccessors = [&](unsigned step) {
    for (unsigned next : steps[step].next)
      if (next != steps[decision].join && next != end())
        region.insert(next);
  };
  addSuccessors(decision);
  for (size_t i = 0; i < region.size(); ++i)
    addSuccessors(region[i]);
  return region.takeVector();
}

void Route::assignKeys(ExpressionTable &expressions) {
  SmallVector<unsigned> decisions;
  for (auto [index, step] : enumerate(steps)) {
    if (!step.isDecision())
      continue;
    const Value *condition = conditionOf(flow.blocks()[index]);
    Decision &decision = step.decision;
    decision.test = expressions.describe(condition, threads);
    decision.provenance = expressions[decision.test.index].provenance;
    decision.key = decision.provenance.fromSharedLoad ? 0 : decision.test.index;
    if (!decision.key)
      decision.agreement =
          flow.scopeOf(condition, threads & flow.reaching(index));
    decision.isInverted = std::exchange(decision.test.negated, false);
    if (decision.isInverted)
      std::swap(step.next[0], step.next[1]);
    decisions.push_back(index);
  }

  // The n-th evaluations of a test agree only if both groups make it in the
  // same iterations. So the test's key includes the decisions that lead to it.
  std::map<unsigned, std::set<std::pair<unsigned, bool>>> controls;
  for (unsigned guard : decisions) {
    const Loop *loop = flow.loops.getLoopFor(flow.blocks()[guard]);
    if (!loop)
      continue;
    loop = loop->getOutermostLoop();
    for (auto [way, first] : enumerate(steps[guard].next)) {
      SetVector<unsigned> side;
      side.insert(first);
      for (size_t i = 0; i < side.size(); ++i) {
        unsigned step = side[i];
        if (step == steps[guard].join || step == end() ||
            !loop->contains(flow.blocks()[step]))
          continue;
        if (steps[step].decision.provenance.repeats)
          controls[step].emplace(steps[guard].decision.key, way);
        if (step != guard)
          side.insert_range(steps[step].next);
      }
    }
  }
  for (auto &[step, guards] : controls) {
    Decision &decision = steps[step].decision;
    Expression controlled{Expression::Controlled};
    controlled.operands.push_back({decision.key});
    for (auto [key, way] : guards)
      controlled.operands.push_back({key, way});
    decision.key = expressions.add(std::move(controlled)).index;
    decision.provenance.merge(expressions[decision.key].provenance);
  }
}

SourceLocation Route::locationOfBranch(unsigned step) const {
  return flow.model.locationOf(flow.blocks()[step]->getTerminator());
}

bool Route::isSureToRun(const Event &op) const {
  return none_of(seq(end()), [&](unsigned index) {
    const Step &step = steps[index];
    return step.isDecision() && step.decision.agreement != Scope::Block &&
           !flow.isEvaluated(conditionOf(flow.blocks()[index]), threads) &&
           any_of(regionOf(index), [&](unsigned inside) {
             return eventAt(inside).event == &op;
           });
  });
}
