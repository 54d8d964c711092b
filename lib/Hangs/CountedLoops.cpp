//===- CountedLoops.cpp - Loops that are sure to end ----------------------===//

#include "Hangs/CountedLoops.h"

#include "Symbolic/MachineIntegers.h"

#include "llvm/IR/PatternMatch.h"

using namespace kopt;
using namespace kopt::exec;
using namespace kopt::symbolic;
using namespace llvm;

/// Bounds the recursion over a chain of values.
static constexpr unsigned kDeepest = 64;

/// Gives terms to the values that are the same in all iterations of one loop,
/// for any thread.
class CountedLoops::Reader {
public:
  Reader(LaunchTerms &launch, const Loop &loop)
      : launch(launch), terms(launch.terms), loop(loop) {}

  /// Returns an empty term for a value that changes in the loop.
  Term read(const Value *value, unsigned depth = 0) {
    value = launch.setup.facts.origin(value);
    if (const auto *constant = dyn_cast<ConstantInt>(value))
      return truncate(terms, terms.constant(constant->getZExtValue()),
                      constant->getBitWidth());
    const auto *instruction = dyn_cast<Instruction>(value);
    if (!instruction || known.contains(value))
      return known.lookup(value);
    Term term = depth < kDeepest ? compute(*instruction, depth) : Term();
    if (!term && !loop.contains(instruction))
      term = truncate(terms, terms.variable(known.size()),
                      value->getType()->getIntegerBitWidth());
    return known[value] = term;
  }

private:
  Term compute(const Instruction &instruction, unsigned depth) {
    std::optional<Marker> marker = Marker::of(&instruction);
    auto anyBelow = [&](Int end) {
      return launch.addInput({0, end - 1}, &instruction);
    };
    if (isa<PHINode>(instruction) || Marker::is(&instruction, Marker::Event))
      return {};
    if (marker && marker->kind == Marker::BlockSize)
      return terms.add(anyBelow(kMaxThreadsPerBlock), 1);
    if (marker && marker->kind == Marker::BlockId)
      return anyBelow(largestGridAlong(marker->detail));
    if (marker &&
        is_contained({Marker::ThreadId, Marker::LinearThreadId}, marker->kind))
      return anyBelow(kMaxThreadsPerBlock);
    SmallVector<Term, 3> operands;
    for (const Value *input : inputsOf(instruction))
      operands.push_back(read(input, depth + 1));
    return launch.compute(instruction, operands, /*rank=*/0);
  }

  LaunchTerms &launch;
  Terms &terms;
  const Loop &loop;
  DenseMap<const Value *, Term> known;
};

CountedLoops::CountedLoops(LaunchTerms &launch, const Paths &paths)
    : dominators(launch.setup.model.function()), loops(dominators),
      launch(launch), paths(paths), facts(launch.setup.facts) {
  for (const Loop *loop : loops.getLoopsInPreorder()) {
    if (!paths.indexOf(loop->getHeader()) ||
        paths.waitLoops.contains(loop->getHeader()))
      continue;
    if (std::optional<CountedLoop> exit = findExit(*loop)) {
      assumesNoOverflow |= exit->mayOverflow;
      counted[loop] = *exit;
    } else {
      uncounted.push_back(loop);
    }
  }
}

const CountedLoop *CountedLoops::of(const Loop *loop) const {
  auto found = counted.find(loop);
  return found == counted.end() ? nullptr : &found->second;
}

SmallVector<std::pair<const Value *, bool>>
CountedLoops::conditionsAt(const BasicBlock *block) const {
  // Farther ones hardly help, and would take quadratic time in a long kernel.
  constexpr size_t kMostConditions = 128;
  SmallVector<std::pair<const Value *, bool>> found;
  for (const DomTreeNode *node = dominators[block];
       node && found.size() < kMostConditions; node = node->getIDom())
    if (const BasicBlock *before = node->getBlock()->getSinglePredecessor();
        before && conditionOf(before))
      found.emplace_back(conditionOf(before),
                         *succ_begin(before) == node->getBlock());
  return found;
}

std::optional<Stride> CountedLoops::distanceFrom(const PHINode &phi,
                                                 const Value *value,
                                                 unsigned depth) const {
  value = facts.origin(value);
  if (value == &phi)
    return Stride();
  const auto *instruction = dyn_cast<Instruction>(value);
  const Loop *loop = loops.getLoopFor(phi.getParent());
  if (!instruction || !loop->contains(instruction) || depth >= kDeepest)
    return std::nullopt;
  if (const auto *merge = dyn_cast<PHINode>(value)) {
    if (loops.isLoopHeader(merge->getParent()))
      return std::nullopt;
    // Each merge doubles the work, so it uses up more of the depth.
    std::optional<Stride> common;
    for (auto [source, from] : paths.incoming(*merge)) {
      std::optional<Stride> own =
          distanceFrom(phi, source, depth + kDeepest / 8);
      if (!own || (common && !(*own == *common)))
        return std::nullopt;
      common = own;
    }
    return common;
  }
  bool subtracts = instruction->getOpcode() == Instruction::Sub;
  if (!subtracts && instruction->getOpcode() != Instruction::Add)
    return std::nullopt;
  for (unsigned side = 0; side < (subtracts ? 1u : 2u); ++side) {
    std::optional<Stride> stride =
        distanceFrom(phi, instruction->getOperand(side), depth + 4);
    if (!stride)
      continue;
    const Value *added = facts.origin(instruction->getOperand(1 - side));
    if (const auto *constant = dyn_cast<ConstantInt>(added)) {
      uint64_t amount = constant->getZExtValue();
      stride->constant =
          SignExtend64(stride->constant + (subtracts ? -amount : amount),
                       constant->getBitWidth());
      return stride;
    }
    return stride->value
               ? std::nullopt
               : std::optional(Stride{stride->constant, added, subtracts});
  }
  return std::nullopt;
}

std::optional<Stride> CountedLoops::strideOf(const PHINode &phi) const {
  const Loop *loop = loops.getLoopFor(phi.getParent());
  if (!loop || loop->getHeader() != phi.getParent() || !loop->getLoopLatch())
    return std::nullopt;
  return distanceFrom(phi, phi.getIncomingValueForBlock(loop->getLoopLatch()),
                      0);
}

/// The comparisons that must hold for the condition to have that value.
static void
findTests(const ValueFacts &facts, const Value *condition, bool holds,
          unsigned depth,
          SmallVectorImpl<std::pair<const ICmpInst *, bool>> &tests) {
  using namespace PatternMatch;
  condition = facts.origin(condition);
  const Value *one = nullptr, *other = nullptr;
  if (const auto *test = dyn_cast<ICmpInst>(condition))
    tests.emplace_back(test, holds);
  else if (match(condition, m_Not(m_Value(one))))
    findTests(facts, one, !holds, depth, tests);
  else if (depth < 4 &&
           (holds
                ? match(condition, m_LogicalAnd(m_Value(one), m_Value(other)))
                : match(condition, m_LogicalOr(m_Value(one), m_Value(other)))))
    for (const Value *part : {one, other})
      findTests(facts, part, holds, depth + 1, tests);
}

std::optional<CountedLoop> CountedLoops::findExit(const Loop &loop) {
  SmallVector<BasicBlock *> exiting;
  loop.getExitingBlocks(exiting);
  for (const BasicBlock *block : exiting) {
    if (!conditionOf(block) || !loop.getLoopLatch() ||
        !dominators.dominates(block, loop.getLoopLatch()))
      continue;
    bool staysIf = loop.contains(*succ_begin(block));
    SmallVector<std::pair<const ICmpInst *, bool>> tests;
    findTests(facts, conditionOf(block), staysIf, 0, tests);
    for (auto [test, holds] : tests) {
      CmpInst::Predicate predicate =
          holds ? test->getPredicate() : test->getInversePredicate();
      for (unsigned side : {0, 1}) {
        CountedLoop candidate{block->getTerminator(), staysIf,
                              facts.origin(test->getOperand(side)),
                              facts.origin(test->getOperand(1 - side)),
                              side ? CmpInst::getSwappedPredicate(predicate)
                                   : predicate};
        if (provesEnd(loop, candidate))
          return candidate;
      }
    }
  }
  return std::nullopt;
}

bool CountedLoops::provesEnd(const Loop &loop, CountedLoop &exit) {
  Terms &terms = launch.terms;
  Reader reader(launch, loop);
  Term bound = reader.read(exit.bound);
  const Value *uncast = exit.counter;
  if (const auto *cast = dyn_cast<CastInst>(uncast))
    uncast = facts.origin(cast->getOperand(0));
  const PHINode *phi = nullptr;
  std::optional<Stride> lead, stride;
  for (const PHINode &next : loop.getHeader()->phis())
    if (!phi) {
      lead = distanceFrom(next, uncast, 0);
      stride = lead ? strideOf(next) : std::nullopt;
      phi = stride ? &next : nullptr;
    }
  if (!bound || !phi || !loop.getLoopPreheader())
    return false;
  auto termOf = [&](const Stride &some) {
    return some.with(some.value ? reader.read(some.value) : Terms::kFalse,
                     terms);
  };
  Term step = termOf(*stride), offset = termOf(*lead);
  const Value *start = phi->getIncomingValueForBlock(loop.getLoopPreheader());
  if (!step || !offset || !reader.read(start))
    return false;

  symbolic::Facts known = launch.givenFacts();
  auto assume = [&](const Value *condition, bool holds) {
    if (Term term = reader.read(condition); term && !terms.constantOf(term))
      known.add(holds ? term : terms.negate(term));
  };
  for (auto [condition, holds] : conditionsAt(loop.getHeader()))
    assume(condition, holds);
  for (const DomTreeNode *node = dominators[loop.getLoopPreheader()]; node;
       node = node->getIDom())
    for (const Instruction &instruction : *node->getBlock())
      if (EventSite site = launch.setup.model.siteOf(&instruction);
          site && site->is<event::Require>())
        assume(site[site->as<event::Require>()->condition], true);
  auto isFixed = [&](const Value *value) {
    return facts.of(value).isInvariant && !facts.of(value).byLaunch;
  };
  exit.stride = *stride;
  exit.isFixed = isFixed(start) && isFixed(exit.bound);
  bool isExtended = isa<ZExtInst, SExtInst>(exit.counter);
  unsigned bits = std::min(uncast->getType()->getIntegerBitWidth(),
                           exit.counter->getType()->getIntegerBitWidth());
  step = truncate(terms, step, bits);
  std::optional<Int> constantStep = terms.constantOf(step);

  Term distance = truncate(
      terms, terms.subtract(bound, terms.add(reader.read(start), offset)),
      bits);
  if (constantStep && !exit.isFixed)
    exit.isShort = launch.solver.implies(
        known,
        terms.isAtMost(
            asUnsigned(terms, terms.scale(distance, *constantStep < 0 ? -1 : 1),
                       bits),
            terms.constant(CountedLoop::kFewRounds *
                           magnitudeOf(*constantStep))));

  if (ICmpInst::isEquality(exit.predicate)) {
    if (!constantStep || !*constantStep || isExtended)
      return false;
    exit.countsUp = *constantStep > 0;
    // With an even step, the counter can pass its bound and never equal it.
    return exit.predicate == CmpInst::ICMP_EQ ||
           launch.solver.implies(
               known, terms.isZero(terms.remainder(
                          distance, *constantStep & -*constantStep)));
  }
  exit.countsUp =
      ICmpInst::isLT(exit.predicate) || ICmpInst::isLE(exit.predicate);
  exit.mayOverflow =
      !constantStep || isExtended ||
      ((magnitudeOf(*constantStep) > 1 ||
        !CmpInst::isStrictPredicate(exit.predicate)) &&
       !launch.solver.implies(
           known,
           compare(terms, CmpInst::getStrictPredicate(exit.predicate), bound,
                   truncate(terms, terms.add(bound, step), bits), bits)));
  return any_of(std::array{step, asSigned(terms, step, bits)}, [&](Term size) {
    return launch.solver.implies(
        known, terms.isAtMost(Terms::kTrue,
                              terms.scale(size, exit.countsUp ? 1 : -1)));
  });
}
