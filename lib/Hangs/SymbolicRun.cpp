//===- SymbolicRun.cpp - A run that represents many launches --------------===//

#include "Hangs/SymbolicRun.h"

using namespace kopt;
using namespace kopt::exec;
using namespace kopt::symbolic;
using namespace llvm;

SymbolicRun::SymbolicRun(const ProofContext &context, Run &run,
                         SteeringWords::Places &places)
    : context(context), run(run),
      slots(context.launch, context.program, context.uses), order(run),
      pacing(run, context.loops),
      words(run, context.launch, slots, order, places),
      terms(context.launch.terms), solver(context.launch.solver) {
  run.guide = this;
  run.observers.append({&order, &pacing, &words});
}

void SymbolicRun::restart(const State &state, ArrayRef<bool> given) {
  facts = state.facts;
  variables = state.variables;
  choices.assign(given);
  choicesMade = 0;
  decisions.clear();
  endlessLoop = nullptr;
  implied.clear();
  chosen.clear();
  order.restart();
  words.restart();
}

void SymbolicRun::assume(Term condition) {
  if (implied.contains(condition.index))
    return;
  if (!solver.mayHold(facts, condition))
    return run.stop(Outcome::Abandoned);
  if (!solver.implies(facts, condition))
    facts.add(condition);
  implied.insert(condition.index);
}

bool SymbolicRun::choose(Term condition) {
  Term opposite = terms.negate(condition);
  for (Term side : {condition, opposite})
    if (implied.contains(side.index))
      return side == condition;
  bool mayHold = solver.mayHold(facts, condition);
  if (!mayHold || !solver.mayHold(facts, opposite)) {
    implied.insert((mayHold ? condition : opposite).index);
    return mayHold;
  }
  if (choicesMade == choices.size())
    choices.push_back(true);
  bool holds = choices[choicesMade++];
  Term fact = holds ? condition : opposite;
  facts.add(fact);
  implied.insert(fact.index);
  chosen.insert(condition.index);
  // A counter that has just reached its bound equals it, which a join can use.
  if (auto [test, isTrue] = terms.testOf(fact); test.kind == Atom::NonNegative)
    if (Term isTight = terms.isZero(terms.add(test.operands[0], !isTrue));
        solver.implies(facts, isTight))
      facts.add(isTight);
  return holds;
}

/// Whether conditions alone decide the term's value.
bool SymbolicRun::isChoice(Term term) {
  return all_of(terms[term].summands, [&](const Summand &summand) {
    const Atom &atom = terms.atom(summand.atom);
    if (atom.kind == Atom::Select || atom.kind == Atom::Quotient)
      return all_of(atom.operands, [&](Term next) { return isChoice(next); });
    return atom.isCondition();
  });
}

Int SymbolicRun::resolveChoice(Term term) {
  Int total = terms[term].constant;
  for (auto [index, factor] : terms[term].summands) {
    const Atom &atom = terms.atom(index);
    ArrayRef<Term> operands = atom.operands;
    total +=
        factor * (atom.isCondition() ? choose(terms.termOfAtom(index))
                  : atom.kind == Atom::Select
                      ? resolveChoice(operands[choose(operands[0]) ? 1 : 2])
                      : floorDivide(resolveChoice(operands[0]), atom.detail));
  }
  return total;
}

/// Chooses one of the term's values. Null if the term has too many.
std::optional<Int> SymbolicRun::tryValues(Term term) {
  constexpr Int kMostValues = 32;
  if (isChoice(term))
    return resolveChoice(term);
  Int step = terms.commonFactorOf(term);
  Term index = terms.quotient(term, step);
  auto [value, last] = terms.rangeOf(index);
  if (last - value >= kMostValues) {
    // After a test for 0, LLVM may use the tested value instead of a 0.
    for (Int small : {0, 1})
      if (solver.implies(facts, terms.isEqual(term, terms.constant(small))))
        return small;
    return std::nullopt;
  }
  size_t before = choicesMade;
  while (value < last && !choose(terms.isEqual(index, terms.constant(value))))
    ++value;
  hasTriedValues |= choicesMade > before;
  Int offset = terms[term].constant;
  return value * step + (offset - floorDivide(offset, step) * step);
}

static Scalar scalarOf(Int value, unsigned bits) {
  return {uint64_t(value) & maskTrailingOnes<uint64_t>(bits)};
}

void SymbolicRun::afterCopy(Warp &warp, const Op &op, Lanes lanes) {
  const SlotUses::Use &use = context.uses[op.result];
  Lanes unknown = warp.values[op.result].unusable() & lanes;
  if (!unknown && !use.isSymbolic)
    return;
  lanes = unknown ? unknown : lanes;
  Term term = slots.read(warp, op.inputs[0], lanes);
  if (term && use.source) {
    unsigned bits = use.source->getType()->getIntegerBitWidth();
    term = truncate(terms, term, bits);
    if (std::optional<Int> value =
            !use.isSymbolic && (bits == 1 || use.steersBarrier)
                ? tryValues(term)
                : std::nullopt)
      return warp.values.set(op.result, scalarOf(*value, bits), lanes);
    warp.values.set(op.result, kUnknownTerm, lanes);
  }
  slots.write(warp, op.result, term, lanes);
}

void SymbolicRun::afterOp(Warp &warp, const Op &op, Lanes lanes) {
  if (op.code == Op::Copy)
    return afterCopy(warp, op, lanes);
  Lanes unknown = warp.values[op.result].unusable() & lanes;
  if (!unknown)
    return;
  Term term;
  if (context.uses[op.result].isComputed())
    term = slots.compute(warp, op, unknown);
  else if (std::optional<Term> shared =
               lanes == kAllLanes
                   ? exchangeTerms(op, slots.read(warp, op.inputs[0], lanes),
                                   slots.read(warp, op.inputs[1], lanes))
                   : std::nullopt)
    term = *shared ? *shared : truncate(terms, makeVariable(), op.bits);
  slots.write(warp, op.result, term, unknown);
}

void SymbolicRun::refuseWhatDependsOnTiming(const Step &step) {
  const Event &event = step.event();
  const auto *named = event.as<event::NamedBarrier>();
  if (event.is<event::MBarrierTest>() && !step.site.waits &&
      !step.site.results.empty())
    run.giveUp(&event, "what follows depends on whether this test of an "
                       "mbarrier comes early or late");
  if (!step.isCertain() && event.is<event::WarpSync, event::WarpExchange>())
    run.giveUp(&event, "a branch on data may keep some lanes away from this "
                       "instruction, which needs them all");
  if (((named && named->isAligned) || event.is<event::Wgmma>()) &&
      step.lanes != step.warp.values.live)
    run.giveUp(&event, "only some lanes of a warp may come to this "
                       "instruction, which needs them all");
}

void SymbolicRun::beforeEvent(const Step &step) {
  lastEvent = step.site.event;
  refuseWhatDependsOnTiming(step);
  if (!step.isCertain())
    return;
  if (const auto *require = step.as<event::Require>()) {
    if (Term condition = slots.read(
            step.warp, *step.site.inputs[require->condition.position],
            step.lanes))
      assume(condition);
    return;
  }
  if (!step.as<event::NamedBarrier>() && !memoryEffectsOf(step.event()).barrier)
    return;
  // All inputs are read before any is set. Otherwise an invariant slot could
  // cache the number that another input has been given.
  SmallVector<std::pair<Ref, Scalar>, 2> numbers;
  for (auto [input, operand] :
       zip(step.site.inputs, kopt::inputsOf(*step.site.call))) {
    if (!input || !(step.warp.values[*input].unusable() & step.lanes))
      continue;
    Term term = slots.read(step.warp, *input, step.lanes);
    if (const auto *test = step.as<event::MBarrierTest>();
        term && test && &input == &step.site.inputs[test->phase.position])
      term = terms.remainder(term, 2);
    if (std::optional<Int> value = term ? tryValues(term) : std::nullopt)
      numbers.emplace_back(
          *input, scalarOf(*value, operand->getType()->getIntegerBitWidth()));
  }
  for (auto [input, number] : numbers)
    step.warp.values.set(madeConcrete.emplace_back(input), number, step.lanes);
}

void SymbolicRun::afterEvent(const Step &step, bool isDone) {
  const Event &event = step.event();
  for (Ref input : std::exchange(madeConcrete, {}))
    step.warp.values.set(input, kUnknownTerm, step.lanes);
  step.warp.peeks.clear();
  for (std::optional<Ref> result : step.site.results) {
    if (!result || !isDone)
      continue;
    slots.write(step.warp, *result, {}, step.lanes);
    // The executor only guesses the results of other events, as when it takes a
    // lock to be free.
    if (!event.is<event::MBarrierTest, event::MBarrierArrive,
                  event::NamedBarrier>())
      step.warp.values.set(*result, kUnknownTerm, step.lanes);
  }
  words.afterEvent(step, [&] { return makeVariable(); });
  if (words.needsRestart)
    run.stop(Outcome::Abandoned);
  if (!run.outcome.followedAllAccesses)
    run.giveUp(&event, "this address in shared memory depends on the launch, "
                       "and the kernel's waits depend on what it reads there");
}

/// Assumes that a loop's counter, which has just passed its test, does not
/// overflow in its next step.
void SymbolicRun::assumeNoOverflow(Warp &warp, const Op &branch, bool holds,
                                   Lanes lanes) {
  const Instruction *terminator = context.program.forks[branch.detail].branch;
  const CountedLoop *loop =
      context.loops.of(context.loops.loops.getLoopFor(terminator->getParent()));
  if (!loop || loop->branch != terminator || !loop->mayOverflow ||
      holds != loop->staysIf)
    return;
  auto read = [&](const Value *value) {
    auto found = context.program.refs.find(value);
    return found == context.program.refs.end()
               ? Term()
               : slots.read(warp, found->second, lanes);
  };
  const Stride &stride = loop->stride;
  Term counter = read(loop->counter),
       step = stride.value ? read(stride.value) : Terms::kFalse;
  if (!counter || !step || isa<CastInst>(loop->counter))
    return;
  unsigned bits = loop->counter->getType()->getIntegerBitWidth();
  bool isSigned = CmpInst::isSigned(loop->predicate);
  step = stride.with(step, terms);
  Term next =
      terms.add((isSigned ? asSigned : asUnsigned)(terms, counter, bits),
                asSigned(terms, step, bits));
  Range range = isSigned ? signedRange(bits) : unsignedRange(bits);
  assume(loop->countsUp ? terms.isAtMost(next, terms.constant(range.most))
                        : terms.isAtMost(terms.constant(range.least), next));
}

std::optional<bool> SymbolicRun::decide(Warp &warp, const Op &op, Lanes lanes) {
  Term condition = slots.read(warp, op.inputs[0], lanes);
  if (!condition)
    return std::nullopt;
  // A launch that traps does not hang.
  if (op.code == Op::Check) {
    bool trapsIf = *context.program.forks[op.detail].trapsIf;
    Term passes = trapsIf ? terms.negate(condition) : condition;
    if (!solver.mayHold(facts, passes))
      return trapsIf;
    assume(passes);
    return !trapsIf;
  }
  bool holds = choose(condition);
  decisions.push_back({warp.index, unsigned(op.detail), condition, holds,
                       chosen.contains(condition.index)});
  if (decisions.back().isOpen && context.uses.invariantIn(op.inputs[0]))
    launchBranches.add(holds ? condition : terms.negate(condition));
  assumeNoOverflow(warp, op, holds, lanes);
  return holds;
}

void SymbolicRun::refuseUnlessCounted(const BasicBlock *header) {
  const Loop *loop = context.loops.loops.getLoopFor(header);
  if (!context.loops.of(loop) && !endlessLoop) {
    endlessLoop = loop;
    run.stop(Outcome::Endless);
  }
}

void SymbolicRun::afterBothSides(Warp &warp, const Op &op, Lanes lanes) {
  ArrayRef<Op> code = context.program.code;
  const Region &region = context.program.regionOf(op.detail);
  for (unsigned place : region.ops)
    if (code[place].code < Op::Jump)
      slots.write(warp, code[place].result, {}, lanes);
    else if (code[place].code == Op::Hold)
      refuseUnlessCounted(cast<BasicBlock>(code[place].source));
  // A ring's stage keeps its value through a branch that does not change it.
  for (unsigned place : region.commonCopies) {
    warp.values.execute(code[place], lanes);
    afterCopy(warp, code[place], lanes);
  }
}
