//===- Solver.h - Whether conditions can hold together --------------------===//
//
// Inequalities.h solves the linear part. Where its solution is not an integer,
// or breaks a disjunction, the search splits into cases. A call is
// uninterpreted: it may have any value in its range, but two calls of one
// function are equal if the facts make their operands equal. The search gives
// up after a number of cases, and then says that the conditions may hold.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_SYMBOLIC_SOLVER_H
#define KOPT_LIB_SYMBOLIC_SOLVER_H

#include "Symbolic/Terms.h"

#include <map>

namespace kopt::symbolic {

/// Conditions that all hold, in ascending order.
class Facts {
public:
  void add(Term condition);
  bool has(Term condition) const { return llvm::binary_search(all, condition); }
  const Term *begin() const { return all.begin(); }
  const Term *end() const { return all.end(); }

private:
  llvm::SmallVector<Term, 12> all;
};

/// A value for each of some atoms.
using Solution = std::map<unsigned, Int>;

class Solver {
public:
  explicit Solver(Terms &terms) : terms(terms) {}

  /// Returns false only if the condition is sure to contradict the facts.
  bool mayHold(const Facts &facts, Term condition);
  bool implies(const Facts &facts, Term condition) {
    return !mayHold(facts, terms.negate(condition));
  }
  /// Returns null if it finds no solution.
  std::optional<Solution> solve(llvm::ArrayRef<Term> conditions);

  Terms &terms;
  /// The work so far, in the units of `Outcome::work`.
  uint64_t work = 0;

private:
  bool maySolve(llvm::SmallVector<Term, 12> conditions);
  void equateCalls(Facts &facts, llvm::ArrayRef<Term> related);
  bool mayHoldAfresh(const Facts &facts, Term condition);

  /// Cached answers: `answers` for sets of related conditions, and
  /// `wholeAnswers` for all facts followed by a condition.
  std::map<llvm::SmallVector<Term, 12>, bool> answers, wholeAnswers;
};

} // namespace kopt::symbolic

#endif // KOPT_LIB_SYMBOLIC_SOLVER_H
