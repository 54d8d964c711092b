//===- Route.h - A sketch as one group of threads runs it -----------------===//
//
// A route is the sketch's control-flow graph less the edges that the group
// never takes. A branch that is left is a decision. Decisions carry a key, so
// that two groups which test the same thing can be made to go the same way.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_ROUTE_H
#define KOPT_LIB_MODEL_ROUTE_H

#include "Model/ThreadFlow.h"

#include <map>

namespace kopt {

/// What a value depends on.
struct Provenance {
  /// One bit for each input. Inputs may share a bit.
  uint64_t inputs = 0;
  bool fromMemory = false;
  /// Whether it changes from one iteration of a loop to the next.
  bool repeats = false;
};

struct Decision {
  /// Equal keys mean equal outcomes: always, or if `repeats`, for the n-th
  /// evaluation in each group. 0 is equal to nothing.
  unsigned key = 0;
  Provenance provenance;
  /// Whether a warpgroup's threads may go both ways at once.
  bool diverges = false;
};

struct Step {
  /// Two for a decision, the way for a true key first. Empty if the group never
  /// gets here, and for the end.
  llvm::SmallVector<unsigned, 2> next;
  Decision decision;
  /// Where the two ways meet again.
  unsigned join = 0;
};

/// Gives equal expressions equal numbers across the routes of one kernel.
class ExpressionTable {
public:
  unsigned numberOf(std::vector<uint64_t> expression) {
    return numbers.try_emplace(std::move(expression), numbers.size() + 1)
        .first->second;
  }

private:
  std::map<std::vector<uint64_t>, unsigned> numbers;
};

/// A barrier's operands, where the group agrees on them.
struct BarrierUse {
  std::optional<uint64_t> id;
  /// The whole block's count if the op gives none.
  std::optional<uint64_t> threads;
  /// The op gives no count, so threads that have exited are not waited for.
  bool excusesExited = false;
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
  const Event *eventAt(unsigned step) const {
    return steps[step].next.empty() ? nullptr : flow.eventOf(step);
  }
  BarrierUse barrierAt(unsigned step) const;
  /// The steps between a decision and its join.
  std::vector<unsigned> regionOf(unsigned decision) const;
  SourceLocation locationOfBranch(unsigned step) const;

private:
  void findJoins();
  void assignKeys(ExpressionTable &expressions);
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_ROUTE_H
