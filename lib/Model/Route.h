//===- Route.h - A model as one group of threads runs it ------------------===//
//
// A route is the model's control-flow graph less the edges that the group never
// takes. A branch that is left is a decision. Decisions carry a key, so that
// two groups which test the same thing can be made to go the same way.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_ROUTE_H
#define KOPT_LIB_MODEL_ROUTE_H

#include "Model/Expressions.h"

namespace kopt {

struct Decision {
  /// Equal keys mean equal outcomes: always, or if `provenance.repeats`, for
  /// the n-th evaluation in each group. 0 is equal to nothing.
  unsigned key = 0;
  /// What is tested, if that can be said. It is never negated.
  ExpressionRef test;
  Provenance provenance;
  /// Within what the route's threads are sure to go the same way.
  Scope agreement = Scope::Block;
  /// The branch's own condition is the opposite of `test`.
  bool isInverted = false;
};

struct Step {
  /// Two for a decision, the way for a true test first. Empty if the group
  /// never gets here, and for the end.
  llvm::SmallVector<unsigned, 2> next;
  Decision decision;
  /// Where the two ways meet again.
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
  /// Null if the step has none, or is never reached.
  EventSite eventAt(unsigned step) const {
    return steps[step].next.empty() ? EventSite() : flow.eventOf(step);
  }
  /// The steps between a decision and its join.
  std::vector<unsigned> regionOf(unsigned decision) const;
  SourceLocation locationOfBranch(unsigned step) const;
  /// False if the op stands behind a test that could keep some of the threads
  /// away from it while others pass, such as a role read from memory.
  bool isSureToRun(const Event &op) const;

private:
  void findJoins();
  void assignKeys(ExpressionTable &expressions);
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_ROUTE_H
