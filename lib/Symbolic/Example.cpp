//===- Example.cpp - Small numbers that meet some conditions --------------===//

#include "Symbolic/Example.h"

#include "Symbolic/MachineIntegers.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace kopt;
using namespace kopt::symbolic;
using namespace llvm;

namespace {

class Narrower {
public:
  Narrower(Solver &solver, ArrayRef<Term> needed)
      : solver(solver), terms(solver.terms), conditions(needed) {
    if (!tryAdd(Terms::kTrue))
      tryEachValue();
  }

  /// Returns false, and changes nothing, if the condition leaves no solution.
  bool tryAdd(Term condition) {
    conditions.push_back(condition);
    std::optional<Solution> found = solver.solve(conditions);
    if (found)
      solution = std::move(*found);
    else
      conditions.pop_back();
    return found.has_value();
  }

  /// The solver lets a call have any value. Fixing one operand makes the call
  /// linear, so that its value is exact.
  void makeLinear(unsigned index) {
    const Atom &call = terms.atom(index);
    for (Int value : {1, 2, 3, 4, 8, 0}) {
      for (size_t side : reverse(seq(call.operands.size()))) {
        SmallVector<Term, 3> operands = call.operands;
        Term fixed = std::exchange(operands[side], terms.constant(value));
        Term result = compute(terms, call.arithmetic, operands);
        if (tryAdd(terms.both(haveEqualBits(terms, fixed, operands[side],
                                            call.arithmetic.operandBits),
                              haveEqualBits(terms, terms.termOfAtom(index),
                                            result, call.bits))))
          return;
      }
    }
  }

  void makeSmall(unsigned index) {
    Term atom = terms.termOfAtom(index);
    auto tryRange = [&](Int least, Int most) {
      return tryAdd(terms.both(terms.isAtMost(terms.constant(least), atom),
                               terms.isAtMost(atom, terms.constant(most))));
    };
    Range range = terms.atom(index).range;
    // A size of 0 is the least likely, but an index starts at 0.
    Int least = range.least == 0 ? 0 : 1;
    if (tryRange(least, least) || !tryRange(least, range.most)) {
      if (solution[index] < 0 && !tryRange(0, 0))
        tryRange(-1, -1);
      return;
    }
    for (Int most = least + 1;
         most < solution[index] && !tryRange(least, most);)
      least = std::exchange(most, 4 * most) + 1;
  }

  /// Tries small values one by one, since the solver can give up on a hash, or
  /// on a remainder by an odd number.
  void tryEachValue() {
    constexpr Int kMostValue = 8192;
    std::map<unsigned, SmallVector<Term>> byInput;
    for (Term condition : conditions) {
      auto leaves =
          filter_to_vector(terms.atomsOf(condition), [&](unsigned at) {
            return terms.atom(at).kind <= Atom::Call;
          });
      if (leaves.size() == 1 && terms.atom(leaves[0]).kind != Atom::Variable)
        byInput[leaves[0]].push_back(condition);
    }
    for (auto &[input, own] : byInput) {
      if (solver.solve(own))
        continue;
      own.emplace_back();
      for (Int value = 0; value <= kMostValue; ++value) {
        own.back() =
            terms.isEqual(terms.termOfAtom(input), terms.constant(value));
        if (solver.solve(own)) {
          conditions.push_back(own.back());
          break;
        }
      }
    }
    tryAdd(Terms::kTrue);
  }

  Solver &solver;
  Terms &terms;
  SmallVector<Term> conditions;
  Solution solution;
};

} // namespace

Solution symbolic::findExample(Solver &solver, ArrayRef<Term> needed,
                               ArrayRef<Term> wanted) {
  Narrower narrower(solver, needed);
  for (Term condition : wanted)
    if (!is_contained(narrower.conditions, condition))
      narrower.tryAdd(condition);
  // Calls are visited from last to first. A call's operands have lower indices,
  // and join the solution only once it is linear.
  for (unsigned end = UINT_MAX;;) {
    auto next = narrower.solution.lower_bound(end);
    if (next == narrower.solution.begin())
      break;
    end = std::prev(next)->first;
    if (solver.terms.atom(end).arithmetic.opcode)
      narrower.makeLinear(end);
  }
  for (unsigned index : to_vector(make_first_range(narrower.solution)))
    if (const Atom &atom = solver.terms.atom(index);
        atom.kind == Atom::Input ||
        (atom.kind == Atom::Call && !atom.arithmetic.opcode))
      narrower.makeSmall(index);
  return std::move(narrower.solution);
}
