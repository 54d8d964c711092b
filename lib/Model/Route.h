//===- Route.h - A model as one group of threads runs it ------------------===//
//
// A route is the model's control-flow graph without the edges that a group of
// threads never takes. A branch that remains is a decision. Decisions carry a
// key, so that two groups which test the same thing can be made to go the same
// way.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_ROUTE_H
#define KOPT_LIB_MODEL_ROUTE_H

#include "Model/Expressions.h"

namespace kopt {

struct Decision {
  /// Equal keys mean equal outcomes: always, or if `provenance.repeats`, for
  /// the n-th evaluation in each group. A key of 0 matches no key, not even 0.
  unsigned key = 0;
  /// The condition, if it has an expression. It is never negated.
  ExpressionRef test;
  Provenance provenance;
  /// The widest scope within which the route's threads all go the same way.
  Scope agreement = Scope::Block;
  /// The branch's own condition is the opposite of `test`.
  bool isInverted = false;
};

struct Step {
  /// The successors. A decision has two, and the one for a true test is first.
  /// Empty if the group never gets here, and for the end.
  llvm::SmallVector<unsigned, 2> next;
  Decision decision;
  /// The step at which the two paths meet again.
  unsigned join = 0;

  bool isDecision() const { return next.size() == 2; }
};

class Route {
public:
  Route(const ThreadFlow &flow, const ThreadSet &threads,
        ExpressionTable &expressions);

  const ThreadFlow &flow;
  ThreadSet threads;
  /// One for each of the flow's blocks, then the end.
  std::vector<Step> steps;

  unsigned end() const { return steps.size() - 1; }
  /// Null if the step has no event, or is never reached.
  EventSite eventAt(unsigned step) const {
    return steps[step].next.empty() ? EventSite() : flow.eventOf(step);
  }
  /// The steps between a decision and its join.
  std::vector<unsigned> regionOf(unsigned decision) const;
  SourceLocation locationOfBranch(unsigned step) const;
  /// False if the op is guarded by a test that could keep some of the threads
  /// away from it while others pass, such as a role read from memory.
  bool isSureToRun(const Event &op) const;

private:
  void findJoins();
  void assignKeys(ExpressionTable &expressions);
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_ROUTE_H
