//===- Terms.cpp - Integers that depend on a launch -----------------------===//

#include "Symbolic/Terms.h"

using namespace kopt;
using namespace kopt::symbolic;
using namespace llvm;

static void append(SmallVectorImpl<uint64_t> &words, Int value) {
  words.append({uint64_t(value), uint64_t(value >> 64)});
}

Terms::Terms() : entries(1) {
  make(Sum{0});
  make(Sum{1});
}

std::optional<Int> Terms::constantOf(Term term) const {
  const Sum &sum = (*this)[term];
  return term && sum.summands.empty() ? std::optional(sum.constant)
                                      : std::nullopt;
}

bool Terms::hasVariables(Term term) const {
  return any_of((*this)[term].summands, [&](const Summand &summand) {
    return atoms[summand.atom].hasVariables;
  });
}

ArrayRef<unsigned> Terms::atomsOf(Term term) {
  std::optional<std::vector<unsigned>> &known = entries[term.index].atoms;
  if (known)
    return *known;
  std::vector<unsigned> all;
  for (const Summand &summand : (*this)[term].summands) {
    all.push_back(summand.atom);
    if (atoms[summand.atom].kind != Atom::Call)
      for (Term operand : atoms[summand.atom].operands)
        append_range(all, atomsOf(operand));
  }
  sort(all);
  all.erase(unique(all), all.end());
  return known.emplace(std::move(all));
}

Int Terms::commonFactorOf(Term term) const {
  Int common = 0;
  for (const Summand &summand : (*this)[term].summands)
    common = gcdOf(common, summand.factor);
  return common;
}

Term Terms::make(const Sum &sum) {
  Words words;
  append(words, sum.constant);
  for (const Summand &summand : sum.summands) {
    words.push_back(summand.atom);
    append(words, summand.factor);
  }
  if (unsigned known = sumIndices.lookup(words))
    return {known};
  Range range{sum.constant, sum.constant};
  for (const Summand &summand : sum.summands)
    range = rangeOfSum(range, atoms[summand.atom].range, summand.factor);
  entries.push_back({sum, range});
  return {sumIndices[ArrayRef(words).copy(keys)] = entries.size() - 1};
}

Term Terms::make(Atom atom) {
  Words words{atom.kind, atom.bits, atom.arithmetic.opcode,
              atom.arithmetic.variant};
  append(words, atom.detail);
  if (atom.kind == Atom::Variable)
    for (Int bound : {atom.range.least, atom.range.most})
      append(words, bound);
  for (Term operand : atom.operands) {
    words.push_back(operand.index);
    atom.hasVariables |= hasVariables(operand);
  }
  if (unsigned known = atomIndices.lookup(words))
    return {known};
  atom.hasVariables |= atom.kind == Atom::Variable;
  if (atom.isCondition())
    atom.range = {0, 1};
  atoms.push_back(std::move(atom));
  Term term =
      atomTerms.emplace_back(make(Sum{0, {{unsigned(atoms.size() - 1), 1}}}));
  atomIndices[ArrayRef(words).copy(keys)] = term.index;
  return term;
}

Term Terms::variable(unsigned index, Range range) {
  return make(Atom{Atom::Variable, index, {}, range});
}

Int Terms::multiply(Int one, Int other) {
  Int product = scaleBound(one, other);
  bool overflows = magnitudeOf(product) >= kUnbounded;
  hasOverflowed |= overflows;
  return overflows ? 1 : product;
}

/// Tightens a term's range. The way in which a term was made can bound it
/// better than its summands do, as for `n - 4 * (n / 4)`.
Term Terms::narrow(Term term, Range range) {
  Range &own = entries[term.index].range;
  own = own.intersect(range);
  return term;
}

Term Terms::add(Term one, Term other, Int factor) {
  if (!factor || other == kFalse)
    return one;
  Addition &cached = recent[(one.index * 31 + other.index * 7 +
                             uint64_t(factor) * 61 + uint64_t(factor >> 32)) %
                            recent.size()];
  if (cached.one == one && cached.other == other && cached.factor == factor)
    return cached.sum;
  const Sum &left = (*this)[one], &right = (*this)[other];
  Sum sum{left.constant + multiply(right.constant, factor)};
  const Summand *own = left.summands.begin();
  for (const Summand &added : right.summands) {
    for (; own != left.summands.end() && own->atom < added.atom; ++own)
      sum.summands.push_back(*own);
    Int total = multiply(added.factor, factor);
    if (own != left.summands.end() && own->atom == added.atom)
      total += own++->factor;
    if (total)
      sum.summands.push_back({added.atom, total});
  }
  sum.summands.append(own, left.summands.end());
  cached = {one, other,
            narrow(make(sum), rangeOfSum(rangeOf(one), rangeOf(other), factor)),
            factor};
  return cached.sum;
}

/// The divisor must divide all the term's factors. The constant is rounded
/// down.
Term Terms::divideExactly(Term term, Int divisor) {
  if (divisor == 1)
    return term;
  Sum sum = (*this)[term];
  sum.constant = floorDivide(sum.constant, divisor);
  for (Summand &summand : sum.summands)
    summand.factor /= divisor;
  return narrow(make(sum), rangeOfQuotient(rangeOf(term), divisor));
}

Term Terms::quotient(Term term, Int divisor) {
  Range range = rangeOfQuotient(rangeOf(term), divisor);
  if (range.least == range.most)
    return constant(range.least);
  if (commonFactorOf(term) % divisor == 0)
    return divideExactly(term, divisor);
  if (const Entry &entry = entries[term.index];
      entry.dividend && scaleBound(entry.divisor, divisor) < kUnbounded)
    return narrow(quotient(entry.dividend, entry.divisor * divisor), range);

  // A compiler divides by a constant with a product and a shift.
  if (Int magic = gcdOf(commonFactorOf(term), (*this)[term].constant);
      magic > 1) {
    Term dividend = divideExactly(term, magic);
    Int meant = (divisor + magic - 1) / magic;
    Range within = rangeOf(dividend);
    if (within.least >= 0 &&
        scaleBound(within.most, meant * magic - divisor) < divisor)
      return quotient(dividend, meant);
  }

  Sum whole{floorDivide((*this)[term].constant, divisor)},
      rest{(*this)[term].constant - whole.constant * divisor};
  for (auto [atom, factor] : (*this)[term].summands)
    if (factor % divisor)
      rest.summands.push_back({atom, factor});
    else
      whole.summands.push_back({atom, factor / divisor});
  Int common = gcdOf(commonFactorOf(make(rest)), divisor);
  Term dividend = divideExactly(make(rest), common);
  Range own = rangeOfQuotient(rangeOf(dividend), divisor / common);
  Term part =
      own.least == own.most
          ? constant(own.least)
          : make(Atom{Atom::Quotient, divisor / common, {dividend}, own});
  Term result = narrow(add(make(whole), part), range);
  if (Entry &entry = entries[result.index];
      !entry.dividend && own.least != own.most)
    std::tie(entry.dividend, entry.divisor) = {term, divisor};
  return result;
}

Term Terms::remainder(Term term, Int divisor) {
  return narrow(add(term, quotient(term, divisor), -divisor), {0, divisor - 1});
}

Term Terms::select(Term condition, Term ifTrue, Term ifFalse) {
  if (std::optional<Int> holds = constantOf(condition))
    return *holds ? ifTrue : ifFalse;
  if (std::optional<Int> distance = constantOf(subtract(ifTrue, ifFalse)))
    return add(ifFalse, condition, *distance);
  if (!testOf(condition).second)
    return select(negate(condition), ifFalse, ifTrue);
  Range one = rangeOf(ifTrue), other = rangeOf(ifFalse);
  return make(
      Atom{Atom::Select,
           0,
           {condition, ifTrue, ifFalse},
           {std::min(one.least, other.least), std::max(one.most, other.most)}});
}

bool Terms::isCondition(Term term) const {
  const Sum &sum = (*this)[term];
  return Range{0, 1}.contains(rangeOf(term)) &&
         (sum.summands.empty() || (sum.summands.size() == 1 &&
                                   atoms[sum.summands[0].atom].isCondition()));
}

std::pair<const Atom &, bool> Terms::testOf(Term condition) const {
  const Summand &only = (*this)[condition].summands.front();
  return {atoms[only.atom], only.factor > 0};
}

Term Terms::isNonNegative(Term term) {
  if (Range range = rangeOf(term); range.least >= 0 || range.most < 0)
    return constant(range.least >= 0);
  // A test and its opposite share an atom.
  if ((*this)[term].summands.front().factor < 0)
    return negate(isNonNegative(add(scale(term, -1), -1)));
  term = divideExactly(term, commonFactorOf(term));
  const Sum &sum = (*this)[term];
  if (sum.summands.size() == 1 && atoms[sum.summands[0].atom].isCondition())
    return termOfAtom(sum.summands[0].atom);
  return make(Atom{Atom::NonNegative, 0, {term}});
}

Term Terms::isZero(Term term) {
  Range range = rangeOf(term);
  if (!range.contains({0, 0}) || range.least == range.most)
    return constant(range.contains({0, 0}));
  if ((*this)[term].summands.front().factor < 0)
    return isZero(scale(term, -1));
  Int common = commonFactorOf(term);
  if ((*this)[term].constant % common)
    return kFalse;
  term = divideExactly(term, common);
  const Sum &sum = (*this)[term];
  if (sum.summands.size() == 1 && atoms[sum.summands[0].atom].isCondition()) {
    Term condition = termOfAtom(sum.summands[0].atom);
    return sum.constant ? condition : negate(condition);
  }
  return make(Atom{Atom::Zero, 0, {term}});
}

Term Terms::both(Term one, Term other) {
  if (other < one)
    std::swap(one, other);
  if (one == kFalse || one == negate(other))
    return kFalse;
  if (one == kTrue || one == other)
    return other;
  return make(Atom{Atom::And, 0, {one, other}});
}
