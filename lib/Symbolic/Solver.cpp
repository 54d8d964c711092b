//===- Solver.cpp - Whether conditions can hold together ------------------===//

#include "Symbolic/Solver.h"

#include "Symbolic/Inequalities.h"
#include "Symbolic/MachineIntegers.h"

using namespace kopt;
using namespace kopt::symbolic;
using namespace llvm;

static constexpr Range kNegative{-kUnbounded, -1};

namespace {

class Search {
public:
  enum Answer { No, Yes, Unsure };

  Search(Terms &terms, ArrayRef<Term> conditions)
      : terms(terms), atoms(atomsIn(terms, conditions)) {
    for (unsigned index : atoms) {
      const Atom &atom = terms.atom(index);
      ranges.push_back(atom.range);
      if (atom.kind != Atom::Quotient)
        continue;
      // The operand has only earlier atoms, so the summands stay in order.
      requireWithin(atom.operands[0], {0, atom.detail - 1});
      inequalities.back().summands.push_back({columnOf(index), -atom.detail});
    }
    for (Term condition : conditions)
      require(condition);
  }

  Answer run() {
    constexpr unsigned kMostCases = 64;
    if (++cases > kMostCases)
      return Unsure;
    Elimination result = eliminate(inequalities, ranges, made);
    values = std::move(result.values);
    if (result.kind == Elimination::Solved)
      return splitBrokenCondition();
    if (result.kind != Elimination::Fraction)
      return result.kind == Elimination::Empty ? No : Unsure;
    Term atom = terms.termOfAtom(atoms[result.unknown]);
    Int below = values[result.unknown];
    return tryEither([&] { requireWithin(atom, {-kUnbounded, below}); },
                     [&] { requireWithin(atom, {below + 1, kUnbounded}); });
  }

  Solution solution() const {
    Solution all;
    for (auto [atom, value] : zip(atoms, values))
      all[atom] = value;
    return all;
  }

  uint64_t work() const {
    constexpr uint64_t kWorkPerInequality = 20;
    return kWorkPerInequality * made;
  }

private:
  /// A condition gets a column only where it is used as a number.
  static std::vector<unsigned> atomsIn(Terms &terms,
                                       ArrayRef<Term> conditions) {
    std::set<unsigned> found;
    auto addNumber = [&](Term term) {
      for (const Summand &summand : terms[term].summands)
        found.insert(summand.atom);
    };
    for (Term condition : conditions)
      for (unsigned index : terms.atomsOf(condition)) {
        const Atom &atom = terms.atom(index);
        if (atom.kind == Atom::And || atom.kind == Atom::Call)
          continue;
        for (Term operand :
             drop_begin(atom.operands, atom.kind == Atom::Select))
          addNumber(operand);
      }
    return {found.begin(), found.end()};
  }

  unsigned columnOf(unsigned atom) const {
    return lower_bound(atoms, atom) - atoms.begin();
  }

  void requireWithin(Term term, Range range) {
    Int constant = terms[term].constant;
    Inequality &added = inequalities.emplace_back();
    added.range = rangeOfSum(range, {constant, constant}, -1);
    for (auto [atom, factor] : terms[term].summands)
      added.summands.push_back({columnOf(atom), factor});
  }

  void require(Term condition) {
    if (terms.constantOf(condition))
      return requireWithin(condition, {1, 1});
    auto [test, holds] = terms.testOf(condition);
    if (test.kind == Atom::NonNegative)
      requireWithin(test.operands[0], holds ? Range{0} : kNegative);
    else if (!holds)
      disjunctions.push_back(condition);
    else if (test.kind == Atom::Zero)
      requireWithin(test.operands[0], {0, 0});
    else
      for (Term part : test.operands)
        require(part);
  }

  Int valueOf(Term term) {
    Int total = terms[term].constant;
    for (const Summand &summand : terms[term].summands) {
      Int product = 0;
      hasOverflowed |= __builtin_mul_overflow(values[columnOf(summand.atom)],
                                              summand.factor, &product) ||
                       __builtin_add_overflow(total, product, &total);
    }
    return total;
  }

  bool holds(Term condition) {
    if (std::optional<Int> constant = terms.constantOf(condition))
      return *constant;
    auto [test, wanted] = terms.testOf(condition);
    Term first = test.operands.front();
    return wanted == (test.kind == Atom::NonNegative ? valueOf(first) >= 0
                      : test.kind == Atom::Zero
                          ? valueOf(first) == 0
                          : holds(first) && holds(test.operands.back()));
  }

  Answer tryEither(function_ref<void()> first, function_ref<void()> second) {
    Answer answer = No;
    for (function_ref<void()> assume : {first, second}) {
      size_t open = disjunctions.size(), known = inequalities.size();
      assume();
      answer = run();
      disjunctions.truncate(open);
      inequalities.truncate(known);
      if (answer != No)
        break;
    }
    return answer;
  }

  /// Splits into cases for an atom that is `ifTrue` or `ifFalse`.
  Answer splitChoice(Term atom, Term condition, Term ifTrue, Term ifFalse) {
    if (!holds(condition))
      return splitChoice(atom, terms.negate(condition), ifFalse, ifTrue);
    auto choose = [&](Term reason, Term value) {
      require(reason);
      requireWithin(terms.subtract(atom, value), {0, 0});
    };
    return tryEither([&] { choose(condition, ifTrue); },
                     [&] { choose(terms.negate(condition), ifFalse); });
  }

  Answer splitBrokenCondition() {
    for (Term condition : disjunctions) {
      if (holds(condition))
        continue;
      const Atom &test = terms.testOf(condition).first;
      Term first = test.operands.front(), last = test.operands.back();
      if (hasOverflowed)
        return Unsure;
      if (test.kind == Atom::Zero)
        return tryEither([&] { requireWithin(first, {1}); },
                         [&] { requireWithin(first, kNegative); });
      return tryEither([&] { require(terms.negate(first)); },
                       [&] { require(terms.negate(last)); });
    }
    for (auto [index, value] : zip(atoms, values)) {
      const Atom &atom = terms.atom(index);
      if (atom.kind != Atom::Select && !atom.isCondition())
        continue;
      Term own = terms.termOfAtom(index);
      auto [condition, ifTrue, ifFalse] =
          atom.isCondition() ? std::tuple(own, Terms::kTrue, Terms::kFalse)
                             : std::tuple(atom.operands[0], atom.operands[1],
                                          atom.operands[2]);
      if (value != valueOf(holds(condition) ? ifTrue : ifFalse))
        return hasOverflowed ? Unsure
                             : splitChoice(own, condition, ifTrue, ifFalse);
    }
    return hasOverflowed ? Unsure : Yes;
  }

  Terms &terms;
  /// The atom of each column, in ascending order.
  std::vector<unsigned> atoms;
  SmallVector<Range> ranges;
  SmallVector<Inequality, 16> inequalities;
  /// The last solution of the inequalities.
  std::vector<Int> values;
  /// The conditions that are not inequalities.
  SmallVector<Term> disjunctions;
  uint64_t cases = 0, made = 0;
  bool hasOverflowed = false;
};

} // namespace

void Facts::add(Term condition) {
  const Term *place = lower_bound(all, condition);
  if (condition != Terms::kTrue && (place == end() || *place != condition))
    all.insert(all.begin() + (place - begin()), condition);
}

/// The condition, and the facts that a chain of shared atoms ties to it.
static SmallVector<Term, 12> findRelated(Terms &terms, const Facts &facts,
                                         Term condition) {
  SmallVector<Term, 12> related{condition}, rest(facts.begin(), facts.end());
  SmallDenseSet<unsigned, 32> atoms;
  for (size_t done = 0; done < related.size();) {
    for (; done < related.size(); ++done)
      atoms.insert_range(terms.atomsOf(related[done]));
    erase_if(rest, [&](Term fact) {
      bool isRelated = any_of(terms.atomsOf(fact), [&](unsigned atom) {
        return atoms.contains(atom);
      });
      if (isRelated)
        related.push_back(fact);
      return isRelated;
    });
  }
  sort(related);
  return related;
}

bool Solver::maySolve(SmallVector<Term, 12> conditions) {
  constexpr uint64_t kLookupWork = 50;
  work += kLookupWork;
  auto [entry, isNew] = answers.try_emplace(std::move(conditions));
  if (isNew) {
    Search search(terms, entry->first);
    entry->second = search.run() != Search::No;
    work += search.work();
  }
  return entry->second;
}

static SmallSetVector<unsigned, 8> callsIn(Terms &terms,
                                           ArrayRef<Term> conditions) {
  SmallSetVector<unsigned, 8> calls;
  for (Term condition : conditions)
    for (unsigned index : terms.atomsOf(condition))
      if (terms.atom(index).kind == Atom::Call)
        calls.insert(index);
  return calls;
}

/// Adds to the facts that calls with equal operands are equal, for the calls
/// that occur in `related`.
void Solver::equateCalls(Facts &facts, ArrayRef<Term> related) {
  auto wanted = callsIn(terms, related), all = wanted;
  if (!wanted.empty())
    all.insert_range(callsIn(terms, {facts.begin(), facts.end()}));
  for (auto [place, first] : enumerate(wanted))
    for (unsigned second : drop_begin(all, place + 1)) {
      const Atom &one = terms.atom(first), &other = terms.atom(second);
      auto functionOf = [](const Atom &call) {
        return std::tie(call.detail, call.bits, call.operandBits,
                        call.arithmetic.opcode, call.arithmetic.variant);
      };
      if (functionOf(one) == functionOf(other) &&
          all_of(zip(one.operands, other.operands, one.operandBits),
                 [&](auto operands) {
                   auto [left, right, bits] = operands;
                   Term differ =
                       terms.negate(haveEqualBits(terms, left, right, bits));
                   return differ == Terms::kFalse ||
                          !maySolve(findRelated(terms, facts, differ));
                 }))
        facts.add(
            terms.isEqual(terms.termOfAtom(first), terms.termOfAtom(second)));
    }
}

bool Solver::mayHold(const Facts &facts, Term condition) {
  if (std::optional<Int> holds = terms.constantOf(condition))
    return *holds;
  if (facts.has(condition) || facts.has(terms.negate(condition)))
    return facts.has(condition);
  SmallVector<Term, 12> question(facts.begin(), facts.end());
  question.push_back(condition);
  auto [entry, isNew] = wholeAnswers.try_emplace(std::move(question));
  if (isNew)
    entry->second = mayHoldAfresh(facts, condition);
  return entry->second;
}

bool Solver::mayHoldAfresh(const Facts &facts, Term condition) {
  SmallVector<Term, 12> related = findRelated(terms, facts, condition);
  if (!maySolve(related))
    return false;
  Facts more = facts;
  equateCalls(more, related);
  return size(more) == size(facts) ||
         maySolve(findRelated(terms, more, condition));
}

std::optional<Solution> Solver::solve(ArrayRef<Term> conditions) {
  Search search(terms, conditions);
  bool isSolved = search.run() == Search::Yes;
  work += search.work();
  return isSolved ? std::optional(search.solution()) : std::nullopt;
}
