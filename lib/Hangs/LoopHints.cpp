//===- LoopHints.cpp - Guesses at the invariants of loops -----------------===//

#include "Hangs/LoopHints.h"

using namespace kopt;
using namespace kopt::exec;
using namespace kopt::symbolic;
using namespace llvm;

namespace {

/// Collects the hints for one group of lanes.
class Suggester {
public:
  Suggester(const ProofContext &context, SlotTerms::Recomputation &values,
            Lanes lanes, Hints &hints)
      : loops(context.loops), terms(context.launch.terms), values(values),
        lanes(lanes), hints(hints) {}

  void suggestAt(const BasicBlock *block) {
    for (auto [condition, holds] : loops.conditionsAt(block))
      if (Term term = read(condition))
        hints.conditions.push_back(holds ? term : terms.negate(term));
    const Loop *innermost = loops.loops.getLoopFor(block);
    // Skip a wait loop, which is the only kind that is not counted.
    if (innermost && !loops.of(innermost))
      innermost = innermost->getParentLoop();
    for (const Loop *loop = innermost; loop; loop = loop->getParentLoop()) {
      suggestStarts(*loop);
      if (const CountedLoop *counted = loops.of(loop)) {
        suggestBound(*counted);
        suggestBothSides(counted->branch->getParent());
      }
    }
    if (innermost)
      for (const BasicBlock *inside : innermost->blocks())
        suggestBothSides(inside);
  }

private:
  Term read(const Value *value) { return values.read(value, lanes); }

  Term read(const Stride &stride) {
    return stride.with(stride.value ? read(stride.value) : Terms::kFalse,
                       terms);
  }

  void suggestOrder(Term one, Term other, bool rises, Int gap) {
    hints.conditions.push_back(
        rises ? terms.isAtMost(terms.add(one, gap), other)
              : terms.isAtMost(terms.add(other, gap), one));
  }

  /// A role that is ahead may have decided a condition that this one has yet to
  /// test.
  void suggestBothSides(const BasicBlock *block) {
    if (Term term = conditionOf(block) ? read(conditionOf(block)) : Term())
      hints.conditions.append({term, terms.negate(term)});
  }

  void suggestStarts(const Loop &loop) {
    for (const PHINode &phi : loop.getHeader()->phis()) {
      Term now = read(&phi),
           start = read(phi.getIncomingValueForBlock(loop.getLoopPreheader()));
      if (!start)
        continue;
      hints.values.push_back(start);
      if (std::optional<Stride> stride = loops.strideOf(phi); stride && now)
        suggestOrder(start, now,
                     stride->constant >= 0 && !stride->subtractsValue, 0);
    }
  }

  void suggestBound(const CountedLoop &loop) {
    Term counter = read(loop.counter), bound = read(loop.bound),
         step = read(loop.stride);
    if (bound)
      hints.values.push_back(hints.bounds.emplace_back(bound));
    if (!counter || !bound || !step)
      return;
    unsigned bits = loop.counter->getType()->getIntegerBitWidth();
    Term before = truncate(terms, terms.subtract(counter, step), bits);
    if (!ICmpInst::isEquality(loop.predicate))
      hints.conditions.push_back(
          compare(terms, loop.predicate, before, bound, bits));
    // Without wrapping, the counter has bounds, and costs the solver less.
    Int gap = CmpInst::isNonStrictPredicate(loop.predicate) ? 0 : 1;
    for (Term limit :
         {bound, asSigned(terms, bound, bits), asUnsigned(terms, bound, bits)})
      suggestOrder(before, limit, loop.countsUp, gap);
    if (!loop.mayOverflow)
      return;
    Range range = CmpInst::isSigned(loop.predicate) ? signedRange(bits)
                                                    : unsignedRange(bits);
    suggestOrder(counter,
                 terms.constant(loop.countsUp ? range.most : range.least),
                 loop.countsUp, 0);
  }

  const CountedLoops &loops;
  Terms &terms;
  SlotTerms::Recomputation &values;
  Lanes lanes;
  Hints &hints;
};

} // namespace

Hints exec::suggestInvariants(SymbolicRun &symbolic,
                              const Description &description,
                              ArrayRef<Term> values) {
  Hints hints;
  std::set<SmallVector<unsigned>> seen;
  for (Warp &warp : symbolic.run.warps) {
    SlotTerms::Recomputation again(symbolic.slots, warp);
    SmallVector<unsigned> likeness{warp.rank, warp.warpgroup()};
    for (auto [slot, term] : zip_first(description.slotsOfRegisters, values))
      if (slot.warp == warp.index) {
        again.bind(slot.ref, term);
        likeness.push_back(term.index);
      }
    for (const LaneGroup &group : warp.groups)
      likeness.push_back(group.at);
    if (!seen.insert(likeness).second)
      continue;
    for (const SlotLanes &slot : description.computed)
      if (Term term = slot.warp == warp.index ? again.read(slot.ref, slot.lanes)
                                              : Term())
        hints.values.push_back(term);
    for (const LaneGroup &group : warp.groups)
      if (const BasicBlock *block = blockOf(symbolic.run.program, group))
        Suggester(symbolic.context, again, group.lanes, hints).suggestAt(block);
  }
  return hints;
}
