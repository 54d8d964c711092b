//===- SlotTerms.cpp - The terms of the values that a run does not know ---===//

#include "Hangs/SlotTerms.h"

using namespace kopt;
using namespace kopt::exec;
using namespace kopt::symbolic;
using namespace llvm;

/// Returns `nullopt` unless the run knows the value in all the lanes, and an
/// empty term if the lanes differ.
static std::optional<Term> readKnown(Terms &terms, const Slot &slot,
                                     Lanes lanes) {
  if (slot.unusable() & lanes)
    return std::nullopt;
  uint64_t first = slot[countr_zero(lanes)];
  for (unsigned lane : BitsOf{slot.differs ? lanes : 0})
    if (slot[lane] != first)
      return Term();
  return terms.constant(first);
}

std::optional<Term> exec::exchangeTerms(const Op &op, Term value,
                                        Term selector) {
  bool keepsValue =
      op.code == Op::Shuffle ||
      !is_contained({Reduction::Add, Reduction::Xor}, Reduction(op.detail));
  if (value && keepsValue)
    return value;
  return selector ? std::optional(Term()) : std::nullopt;
}

SlotTerms::SlotTerms(LaunchTerms &launch, const Program &program,
                     const SlotUses &uses)
    : launch(launch), program(program), uses(uses) {
  const ClusterShape &shape = launch.setup.shape;
  entries[Ref::OfWarp].resize(program.slots[Ref::OfWarp].size() *
                              shape.warps());
  entries[Ref::OfBlock].resize(program.slots[Ref::OfBlock].size() *
                               shape.blocks());
}

SlotTerms::Entry &SlotTerms::entryOf(const Warp &warp, Ref ref) {
  size_t owner = ref.file == Ref::OfWarp ? warp.index : warp.rank;
  return entries[ref.file][owner * program.slots[ref.file].size() + ref.index];
}

Term SlotTerms::apply(const Warp &warp, const Op &op,
                      function_ref<Term(Ref)> input) {
  const auto *instruction = cast_if_present<Instruction>(op.source);
  // The program drops the inputs of an instruction that has too many.
  if (!instruction || (!op.inputCount && !kopt::inputsOf(*instruction).empty()))
    return {};
  SmallVector<Term, 3> operands;
  for (Ref ref : inputsOf(op))
    operands.push_back(input(ref));
  return launch.compute(*instruction, operands, warp.rank);
}

Term SlotTerms::compute(Warp &warp, const Op &op, Lanes lanes) {
  return apply(warp, op, [&](Ref ref) { return read(warp, ref, lanes); });
}

Term SlotTerms::readInvariant(Warp &warp, Ref ref, Lanes lanes) {
  Entry &entry = entryOf(warp, ref);
  if (entry.lanes == lanes || (entry.term && !(lanes & ~entry.lanes)))
    return entry.term;
  const Op &op = *uses.invariantIn(ref);
  Term term;
  if (op.code != Op::Shuffle && op.code != Op::Reduce)
    term = compute(warp, op, lanes);
  else if (std::optional<Term> shared =
               exchangeTerms(op, read(warp, op.inputs[0], warp.values.existing),
                             read(warp, op.inputs[1], lanes)))
    term = *shared ? *shared
                   : truncate(launch.terms,
                              launch.addInput(signedRange(op.bits), op.source),
                              op.bits);
  entry = {term, lanes};
  return term;
}

Term SlotTerms::read(Warp &warp, Ref ref, Lanes lanes) {
  const Slot &slot = warp.values[ref];
  if (std::optional<Term> known = readKnown(launch.terms, slot, lanes))
    return *known;
  if (lanes & ~slot.unusable())
    return {};
  if (uses.invariantIn(ref))
    return readInvariant(warp, ref, lanes);
  const Entry &entry = entryOf(warp, ref);
  return entry.epoch == epoch && !(lanes & ~entry.lanes) ? entry.term : Term();
}

void SlotTerms::write(const Warp &warp, Ref ref, Term term, Lanes lanes) {
  Entry &entry = entryOf(warp, ref);
  if (entry.epoch == epoch && entry.term == term)
    entry.lanes |= lanes;
  else if (term || entry.epoch != epoch)
    entry = {term, lanes, epoch};
  else
    entry.lanes &= ~lanes;
}

Term SlotTerms::Recomputation::read(Ref ref, Lanes lanes) {
  if (slots.uses.invariantIn(ref) || !(warp.values[ref].unusable() & lanes))
    return slots.read(warp, ref, lanes);
  if (ref.file != Ref::OfWarp)
    return {};
  if (auto found = known.find(ref.index); found != known.end())
    return found->second;
  const SlotUses::Use &use = slots.uses[ref];
  Term term = use.isComputed()
                  ? slots.apply(warp, *use.definition,
                                [&](Ref input) { return read(input, lanes); })
                  : Term();
  return known[ref.index] = term;
}

Term SlotTerms::Recomputation::read(const Value *value, Lanes lanes) {
  value = slots.launch.setup.facts.origin(value);
  auto found = slots.program.refs.find(value);
  Term term =
      found == slots.program.refs.end() ? Term() : read(found->second, lanes);
  return term ? truncate(slots.launch.terms, term,
                         value->getType()->getIntegerBitWidth())
              : term;
}
