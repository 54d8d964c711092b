//===- Inequalities.cpp - Linear bounds on integers -----------------------===//

#include "Symbolic/Inequalities.h"

using namespace kopt;
using namespace kopt::symbolic;
using namespace llvm;

static Int factorOf(const Inequality &inequality, unsigned unknown) {
  for (const Summand &summand : inequality.summands)
    if (summand.atom == unknown)
      return summand.factor;
  return 0;
}

/// A linear combination of the two that lacks the unknown. Null if a factor is
/// too large.
static std::optional<Inequality>
combine(const Inequality &one, const Inequality &other, unsigned unknown) {
  Int second = -factorOf(one, unknown), first = factorOf(other, unknown);
  if (Int common = gcdOf(first, second); common > 1) {
    first /= common;
    second /= common;
  }
  Inequality sum{
      {},
      rangeOfSum(rangeOfSum({0, 0}, one.range, first), other.range, second)};
  const Summand *left = one.summands.begin(), *right = other.summands.begin();
  while (left != one.summands.end() || right != other.summands.end()) {
    unsigned atom =
        std::min(left == one.summands.end() ? UINT_MAX : left->atom,
                 right == other.summands.end() ? UINT_MAX : right->atom);
    Int own = left != one.summands.end() && left->atom == atom
                  ? scaleBound(left++->factor, first)
                  : 0,
        theirs = right != other.summands.end() && right->atom == atom
                     ? scaleBound(right++->factor, second)
                     : 0;
    if (std::max(magnitudeOf(own), magnitudeOf(theirs)) >= kUnbounded)
      return std::nullopt;
    if (own + theirs)
      sum.summands.push_back({atom, own + theirs});
  }
  return sum;
}

namespace {

class Eliminator {
public:
  Eliminator(ArrayRef<Range> ranges, uint64_t &count)
      : ranges(ranges), count(count) {}

  Elimination run(ArrayRef<Inequality> given) {
    constexpr size_t kMostInequalities = 200;
    for (const Inequality &inequality : given)
      add(inequality);
    while (!isEmpty && !open.empty()) {
      if (open.size() > kMostInequalities)
        return {Elimination::GaveUp};
      remove(chooseUnknown());
    }
    return isEmpty ? Elimination{Elimination::Empty} : findValues();
  }

private:
  struct Removal {
    unsigned unknown;
    SmallVector<Inequality, 0> inequalities;
  };

  void add(Inequality next) {
    ++count;
    if (next.summands.empty()) {
      isEmpty |= !next.range.contains({0, 0});
      return;
    }
    Int common = 0;
    for (const Summand &summand : next.summands)
      common = gcdOf(summand.factor, common);
    bool flips = next.summands.front().factor < 0;
    if (flips)
      next.range = {-next.range.most, -next.range.least};
    if (common > 1)
      next.range = rangeBeforeScaling(next.range, common);
    Range reach{0, 0};
    for (auto &[atom, factor] : next.summands) {
      factor = common > 1 ? factor / common : factor;
      factor = flips ? -factor : factor;
      reach = rangeOfSum(reach, ranges[atom], factor);
    }
    Range within = next.range.intersect(reach);
    isEmpty |= within.isEmpty();
    if (next.summands.size() == 1) {
      ranges[next.summands.front().atom] = within;
      return;
    }
    if (next.range.contains(reach))
      return;
    // A bound that the ranges already imply would only cause more inequalities.
    if (within.least < within.most)
      within = {within.least == reach.least ? -kUnbounded : within.least,
                within.most == reach.most ? kUnbounded : within.most};
    for (Inequality &known : open)
      if (known.summands == next.summands) {
        known.range = known.range.intersect(within);
        isEmpty |= known.range.isEmpty();
        return;
      }
    next.range = within;
    open.push_back(std::move(next));
  }

  /// Prefers an unknown that is fixed or that an equation gives, and then the
  /// cheapest to eliminate.
  unsigned chooseUnknown() const {
    struct Uses {
      unsigned below = 0, above = 0, scaled = 0;
      bool hasEquation = false;
    };
    SmallVector<Uses, 32> all(ranges.size());
    for (const auto &[summands, range] : open)
      for (auto [atom, factor] : summands) {
        Uses &uses = all[atom];
        (factor > 0 ? uses.below : uses.above) += range.least > -kUnbounded;
        (factor > 0 ? uses.above : uses.below) += range.most < kUnbounded;
        uses.scaled += magnitudeOf(factor) != 1;
        uses.hasEquation |=
            magnitudeOf(factor) == 1 && range.least == range.most;
      }
    auto costOf = [&](unsigned atom) {
      const Uses &uses = all[atom];
      Range range = ranges[atom];
      return std::tuple(uses.below + uses.above == 0, range.least != range.most,
                        !uses.hasEquation, uses.scaled > 0,
                        (uses.below + (range.least > -kUnbounded)) *
                            (uses.above + (range.most < kUnbounded)));
    };
    unsigned best = 0;
    for (unsigned atom = 1; atom < all.size(); ++atom)
      best = costOf(atom) < costOf(best) ? atom : best;
    return best;
  }

  void remove(unsigned unknown) {
    SmallVector<Inequality, 0> own{{{{unknown, 1}}, ranges[unknown]}};
    erase_if(open, [&](const Inequality &next) {
      if (factorOf(next, unknown))
        own.push_back(next);
      return factorOf(next, unknown) != 0;
    });
    const Inequality *equation = find_if(own, [&](const Inequality &next) {
      return next.range.least == next.range.most &&
             magnitudeOf(factorOf(next, unknown)) == 1;
    });
    for (const Inequality &one : own)
      for (const Inequality &other : own)
        if (equation == own.end() ? &one < &other
                                  : &one == equation && &other != equation)
          if (std::optional<Inequality> sum = combine(one, other, unknown);
              sum && !sum->range.isWhole())
            add(std::move(*sum));
    removals.push_back({unknown, std::move(own)});
  }

  Elimination findValues() const {
    Elimination result{Elimination::Solved};
    auto nearZero = [](Range range) {
      return std::min(std::max<Int>(0, range.least), range.most);
    };
    for (Range range : ranges)
      result.values.push_back(nearZero(range));
    for (const auto &[unknown, inequalities] : reverse(removals)) {
      Range allowed;
      for (const Inequality &inequality : inequalities) {
        Range rest = inequality.range;
        for (auto [atom, factor] : inequality.summands)
          if (atom != unknown)
            rest = rangeOfSum(rest, {result.values[atom], result.values[atom]},
                              -factor);
        Int factor = factorOf(inequality, unknown);
        allowed = allowed.intersect(rangeBeforeScaling(
            factor < 0 ? Range{-rest.most, -rest.least} : rest,
            magnitudeOf(factor)));
      }
      result.values[unknown] = nearZero(allowed);
      if (allowed.isEmpty())
        return {Elimination::Fraction, std::move(result.values), unknown};
    }
    return result;
  }

  SmallVector<Range, 32> ranges;
  uint64_t &count;
  /// The inequalities with several unknowns. The first factor of each is
  /// positive.
  SmallVector<Inequality, 16> open;
  SmallVector<Removal> removals;
  bool isEmpty = false;
};

} // namespace

Elimination symbolic::eliminate(ArrayRef<Inequality> inequalities,
                                ArrayRef<Range> ranges, uint64_t &count) {
  return Eliminator(ranges, count).run(inequalities);
}
