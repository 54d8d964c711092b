//===- Invariant.cpp - One description of many states ---------------------===//

#include "Symbolic/Invariant.h"

using namespace kopt;
using namespace kopt::symbolic;
using namespace llvm;

static constexpr unsigned kWordBits = 32;

namespace {

/// A term of the joined state, and its value in each of the two states.
struct Row {
  std::array<Term, 2> sides;
  Term joined = Terms::kFalse;
};

/// Rows in echelon form, for Gaussian elimination over the integers.
class Basis {
public:
  /// With `onlySide`, the basis looks at that state alone.
  Basis(Terms &terms, std::optional<unsigned> onlySide = {})
      : terms(terms), onlySide(onlySide) {}

  /// Subtracts multiples of the basis's rows from `row`.
  Row reduce(Row row) const {
    if (onlySide)
      row.sides[1 - *onlySide] = Terms::kFalse;
    // The part that depends only on the launch needs no row.
    Sum fixed = terms[row.sides[onlySide.value_or(0)]];
    erase_if(fixed.summands, [&](const Summand &summand) {
      return terms.atom(summand.atom).hasVariables;
    });
    Term shared = terms.make(fixed);
    subtract(row, {{shared, shared}, shared}, 1);
    for (const auto &[other, pivot] : rows)
      if (Int own = factorAt(row, pivot), unit = factorAt(other, pivot);
          own % unit == 0)
        subtract(row, other, own / unit);
    return row;
  }

  void add(Row row) {
    row = reduce(row);
    std::optional<Place> best;
    auto offer = [&](Place place) {
      if (Int size = magnitudeOf(factorAt(row, place));
          size && (!best || size < magnitudeOf(factorAt(row, *best))))
        best = place;
    };
    for (bool hasVariables : {true, false})
      for (unsigned side : {0, 1})
        for (const Summand &summand : terms[row.sides[side]].summands)
          if (terms.atom(summand.atom).hasVariables == hasVariables)
            offer({side, summand.atom});
    offer({1, std::nullopt});
    if (best)
      rows.emplace_back(row, *best);
  }

  /// The joined term whose values are `sides`. Empty if no combination of the
  /// rows gives them.
  Term express(std::array<Term, 2> sides) const {
    Row rest = reduce({sides});
    return rest.sides == std::array{Terms::kFalse, Terms::kFalse}
               ? terms.scale(rest.joined, -1)
               : Term();
  }

private:
  struct Place {
    unsigned side;
    /// Null for the constant.
    std::optional<unsigned> atom;
  };

  Int factorAt(const Row &row, Place place) const {
    const Sum &sum = terms[row.sides[place.side]];
    for (const Summand &summand : sum.summands)
      if (summand.atom == place.atom)
        return summand.factor;
    return place.atom ? 0 : sum.constant;
  }

  void subtract(Row &row, const Row &other, Int times) const {
    for (unsigned side : {0, 1})
      if (onlySide.value_or(side) == side)
        row.sides[side] = terms.add(row.sides[side], other.sides[side], -times);
    row.joined = terms.add(row.joined, other.joined, -times);
  }

  Terms &terms;
  std::optional<unsigned> onlySide;
  SmallVector<std::pair<Row, Place>> rows;
};

} // namespace

class Invariant::Join {
public:
  Join(Solver &solver, const State &first, const State &second,
       ArrayRef<Register> registers, HintSource hints)
      : solver(solver), terms(solver.terms), states{&first, &second},
        registers(registers), hints(hints),
        bindings{Substitution(terms), Substitution(terms)} {}

  /// Taking new facts from the second state might never converge. So without
  /// `triesNewFacts`, the join takes them only when the result has more
  /// variables.
  Invariant run(bool triesNewFacts) {
    SmallVector<Term> &values = joined.own.values;
    values.resize(registers.size());
    std::set<unsigned> depths;
    for (const Register &next : registers)
      depths.insert(next.depth);
    for (unsigned depth : depths) {
      Hints known = hints(values);
      addRowsFor(known.values);
      bounds = {known.bounds.begin(), known.bounds.end()};
      std::map<std::tuple<Term, Term, unsigned>, Term> fitted;
      for (auto [index, next] : enumerate(registers)) {
        Term one = states[0]->values[index], other = states[1]->values[index];
        if (next.depth != depth || !one || !other)
          continue;
        Term &value = fitted[{one, other, next.bits}];
        values[index] = value = value ? value : fit(index, {one, other});
      }
    }
    for (unsigned index = 0; index < joined.variables.size(); ++index) {
      keepIfTrue(terms.isNonNegative(terms.variable(index)));
      keepIfTrue(terms.isAtMost(terms.variable(index), Terms::kFalse));
    }
    carryFactsOver(0);
    if (triesNewFacts ||
        joined.variables.size() > states[0]->variables.size()) {
      carryFactsOver(1);
      interpolateFacts();
    }
    for (Term condition : hints(values).conditions)
      keepIfNew(condition);
    return std::move(joined);
  }

private:
  void addRowsFor(ArrayRef<Term> values) {
    for (Term value : values)
      for (const Summand &summand : terms[value].summands) {
        Term atom = terms.termOfAtom(summand.atom);
        if (terms.hasVariables(atom) &&
            none_of(rows, [&](const Row &row) { return row.joined == atom; }))
          rows.push_back({{bindings[0](atom), bindings[1](atom)}, atom});
      }
  }

  /// With `equalBits`, the basis also includes the states' equalities,
  /// truncated to that many bits. Its results are then only guesses, since it
  /// ignores overflow.
  Basis basisFor(std::optional<unsigned> onlySide, unsigned equalBits) {
    Basis basis(terms, onlySide);
    for (const Row &row : rows)
      basis.add(row);
    for (unsigned side = 0; equalBits && side < 2; ++side)
      for (Term fact : states[side]->facts)
        if (auto [test, holds] = terms.testOf(fact);
            holds && test.kind == Atom::Zero) {
          Row row{{Terms::kFalse, Terms::kFalse}};
          row.sides[side] = truncate(terms, test.operands[0], equalBits);
          basis.add(row);
        }
    return basis;
  }

  /// Guesses the value of a counter that is a few iterations from its bound, as
  /// in an epilogue.
  Term guessDistanceFrom(Term bound, std::array<Term, 2> sides) {
    constexpr Int kFarthest = 8;
    Term distance = terms.subtract(bindings[1](bound), sides[1]);
    auto isAtMost = [&](Term term, Int most) {
      return solver.implies(states[1]->facts,
                            terms.isAtMost(term, terms.constant(most)));
    };
    if (terms.constantOf(bound) || !isAtMost(distance, kFarthest))
      return {};
    Int most = kFarthest;
    while (most > -kFarthest && isAtMost(distance, most - 1))
      --most;
    return terms.add(bound, -most);
  }

  /// Guesses the value of a register that is tied to the earlier ones only by
  /// the facts, if at all.
  SmallVector<Term> guessesFor(size_t index, std::array<Term, 2> sides) {
    unsigned bits = std::max(registers[index].bits, kWordBits);
    SmallVector<Term> guesses;
    for (Term bound : bounds)
      guesses.push_back(guessDistanceFrom(bound, sides));
    for (std::optional<unsigned> only : {std::optional<unsigned>(), {1}, {0}})
      guesses.push_back(basisFor(only, bits).express(sides));
    // A state that has only constants fits any multiple of a variable.
    for (const Definition &variable : joined.variables)
      for (unsigned side : {0, 1})
        for (Int sign : {1, -1})
          if (Term offset =
                  terms.add(sides[side],
                            states[side]->values[variable.ofRegister], -sign);
              !terms.hasVariables(offset))
            guesses.push_back(terms.add(
                offset, joined.own.values[variable.ofRegister], sign));
    return guesses;
  }

  Term fit(size_t index, std::array<Term, 2> sides) {
    unsigned bits = registers[index].bits;
    Basis exact = basisFor({}, /*equalBits=*/0);
    if (Term value = exact.express(sides))
      return truncate(terms, value, bits);
    for (Term guess : guessesFor(index, sides))
      if (guess && all_of(seq(2u), [&](unsigned side) {
            return solver.implies(
                states[side]->facts,
                haveEqualBits(terms, bindings[side](guess), sides[side], bits));
          }))
        return truncate(terms, guess, bits);

    Row rest = exact.reduce({sides});
    Int scale = 0;
    for (Term side : rest.sides)
      scale =
          gcdOf(scale, gcdOf(terms.commonFactorOf(side), terms[side].constant));
    Row row{{}, terms.variable(joined.variables.size())};
    for (unsigned side : {0, 1}) {
      row.sides[side] = terms.quotient(rest.sides[side], scale);
      bindings[side].bindNext(row.sides[side]);
    }
    rows.push_back(row);
    joined.own.variables.push_back(row.joined);
    joined.variables.push_back({index, scale, terms.scale(rest.joined, -1)});
    return truncate(terms,
                    terms.add(joined.variables.back().rest, row.joined, scale),
                    bits);
  }

  /// Also returns false for a condition that has been tried before.
  bool holdsInBoth(Term condition) {
    return condition && !terms.constantOf(condition) &&
           tried.insert(condition.index).second &&
           all_of(std::array{1, 0}, [&](unsigned side) {
             return solver.implies(states[side]->facts,
                                   bindings[side](condition));
           });
  }

  /// Keeps a guess that holds and is not yet implied. One that adds nothing now
  /// can be guessed again at the next join.
  void keepIfNew(Term condition) {
    if (holdsInBoth(condition) && !solver.implies(joined.own.facts, condition))
      joined.own.facts.add(condition);
  }

  void keepIfTrue(Term condition) {
    if (holdsInBoth(condition))
      joined.own.facts.add(condition);
  }

  /// Terms that the facts show to be at least 0, if overflow is ignored.
  SmallVector<Term> boundsIn(const Facts &facts) {
    SmallVector<Term> bounds;
    for (Term fact : facts) {
      auto [test, holds] = terms.testOf(fact);
      if (test.kind == Atom::And || (test.kind == Atom::Zero && !holds))
        continue;
      Sum sum = terms[test.operands[0]];
      erase_if(sum.summands, [&](const Summand &summand) {
        return terms.atom(summand.atom).hasVariables &&
               summand.factor % powerOfTwo(kWordBits) == 0;
      });
      if (holds)
        bounds.push_back(terms.make(sum));
      if (!holds || test.kind == Atom::Zero)
        bounds.push_back(terms.add(terms.scale(terms.make(sum), -1), -!holds));
    }
    return bounds;
  }

  /// Guesses a bound that moves with a counter, such as from `n <= 6` where the
  /// counter is 3 and `n <= 18` where it is 15.
  void interpolateFacts() {
    Basis basis = basisFor({}, /*equalBits=*/0);
    SmallVector<Term> others = boundsIn(states[1]->facts);
    for (Term one : boundsIn(states[0]->facts))
      for (Term other : others)
        if (Term bound = basis.express({one, other}))
          keepIfNew(terms.isNonNegative(bound));
  }

  /// Expresses a variable of one state in the joined variables. Returns an
  /// empty term if that is not possible.
  Term translate(unsigned side, Term variable, ArrayRef<Basis> bases) {
    SmallSetVector<int64_t, 2> factors;
    factors.insert(1);
    for (Term value : states[side]->values)
      for (auto [atom, factor] : terms[value].summands)
        if (terms.termOfAtom(atom) == variable && factor == int32_t(factor))
          factors.insert(int64_t(magnitudeOf(factor)));
    for (Int factor : factors)
      for (const Basis &basis : bases)
        if (Term scaled = terms.scale(variable, factor);
            Term found = basis.express({scaled, scaled}))
          return terms.quotient(found, factor);
    return {};
  }

  void carryFactsOver(unsigned side) {
    std::array bases{basisFor(side, /*equalBits=*/0), basisFor(side, kWordBits),
                     basisFor(side, 2 * kWordBits)};
    Substitution rename(terms);
    for (Term variable : states[side]->variables) {
      Term value = translate(side, variable, bases);
      rename.bindNext(value);
      // A range that starts or ends at 0 is a fact too.
      for (Int sign : {1, -1})
        if (value && terms.rangeOf(terms.scale(variable, sign)).least == 0)
          keepIfTrue(terms.isNonNegative(terms.scale(value, sign)));
    }
    for (Term fact : states[side]->facts) {
      Term renamed = rename(fact);
      keepIfTrue(renamed);
      if (!renamed || terms.constantOf(renamed) ||
          joined.own.facts.has(renamed))
        continue;
      // Half of an equality may still hold.
      if (auto [test, holds] = terms.testOf(renamed);
          holds && test.kind == Atom::Zero)
        for (Int sign : {1, -1})
          keepIfTrue(terms.isNonNegative(terms.scale(test.operands[0], sign)));
    }
  }

  Solver &solver;
  Terms &terms;
  std::array<const State *, 2> states;
  ArrayRef<Register> registers;
  HintSource hints;
  /// What the new variables are in each state.
  std::array<Substitution, 2> bindings;
  SmallVector<Row> rows;
  std::set<Term> bounds;
  DenseSet<unsigned> tried;
  Invariant joined;
};

bool Invariant::covers(Solver &solver, const State &other,
                       ArrayRef<Register> registers) const {
  Terms &terms = solver.terms;
  for (auto [mine, theirs] : zip_equal(own.values, other.values))
    if (mine && !theirs)
      return false;
  Substitution binding(terms);
  for (const Definition &variable : variables)
    binding.bindNext(
        terms.quotient(terms.subtract(other.values[variable.ofRegister],
                                      binding(variable.rest)),
                       variable.scale));
  SmallDenseSet<std::tuple<unsigned, unsigned, unsigned>, 16> compared;
  for (auto [mine, theirs, next] : zip(own.values, other.values, registers))
    if (mine && compared.insert({mine.index, theirs.index, next.bits}).second &&
        !solver.implies(other.facts,
                        haveEqualBits(terms, binding(mine), theirs, next.bits)))
      return false;
  return all_of(own.facts, [&](Term fact) {
    return solver.implies(other.facts, binding(fact));
  });
}

void Invariant::boundVariables(Solver &solver) {
  Terms &terms = solver.terms;
  auto boundOf = [&](Term term) {
    for (Int bound : {Int(0), powerOfTwo(kWordBits + 1)})
      if (solver.implies(own.facts,
                         terms.isAtMost(term, terms.constant(bound))))
        return bound;
    return kUnbounded;
  };
  bounded = {};
  Substitution narrow(terms);
  for (auto [index, variable] : enumerate(own.variables)) {
    Range range{-boundOf(terms.scale(variable, -1)), boundOf(variable)};
    bounded.variables.push_back(terms.variable(index, range));
    narrow.bindNext(range.least == range.most ? Terms::kFalse
                                              : bounded.variables.back());
  }
  for (Term value : own.values)
    bounded.values.push_back(narrow(value));
  for (Term fact : own.facts)
    if (Term narrowed = narrow(fact); !terms.constantOf(narrowed))
      bounded.facts.add(narrowed);
}

bool Invariant::widen(Solver &solver, const State &other,
                      ArrayRef<Register> registers, HintSource hints) {
  constexpr unsigned kJoinsWithNewFacts = 3;
  if (joins && covers(solver, other, registers))
    return false;
  Invariant joined =
      Join(solver, joins ? bounded : other, other, registers, hints)
          .run(joins && joins < kJoinsWithNewFacts);
  joined.joins = joins + 1;
  *this = std::move(joined);
  boundVariables(solver);
  return true;
}
