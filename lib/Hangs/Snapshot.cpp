//===- Snapshot.cpp - The state of a symbolic run, at a pause -------------===//

#include "Hangs/Snapshot.h"

using namespace kopt;
using namespace kopt::exec;
using namespace kopt::symbolic;
using namespace llvm;

static SmallVector<uint64_t, 1> valuesIn(const Slot &slot, Lanes lanes) {
  uint64_t first = slot[countr_zero(lanes)];
  for (unsigned lane : BitsOf{slot.differs ? lanes : 0}) {
    if (slot[lane] == first)
      continue;
    SmallVector<uint64_t, 1> all(kWarpSize);
    for (unsigned next : BitsOf{lanes})
      all[next] = slot[next];
    return all;
  }
  return {first};
}

static void describeControl(const Warp &warp, StateWords &words) {
  words.insert(words.end(), {warp.groups.size(), warp.haveMet,
                             uint64_t(warp.isHeld) << 1 | warp.isAtBarrier,
                             uint64_t(warp.uncertainLanes) << kWarpSize |
                                 warp.arrival.lanes});
  for (const LaneGroup &group : warp.groups)
    words.push_back(uint64_t(group.lanes) << kWarpSize | group.at << 2 |
                    group.hasTried << 1 | group.isReady());
  if (warp.arrival.lanes)
    words.insert(words.end(),
                 {warp.arrival.id, warp.arrival.threads.value_or(0),
                  warp.arrival.votes.value.value_or(UINT64_MAX)});
}

/// Describes the live slots, and the slots that their terms are computed from.
static void describeSlots(SymbolicRun &symbolic, Warp &warp,
                          Description &description) {
  const SlotUses &uses = symbolic.context.uses;
  SmallMapVector<unsigned, Lanes, 16> needed;
  SmallVector<std::pair<unsigned, Lanes>, 16> pending;
  for (const LaneGroup &group : warp.groups)
    for (unsigned index : uses.liveAt(group.at).set_bits())
      pending.emplace_back(index, group.lanes);
  while (!pending.empty()) {
    auto [index, lanes] = pending.pop_back_val();
    Ref ref{index, Ref::OfWarp};
    lanes &= ~std::exchange(needed[index], needed.lookup(index) | lanes);
    lanes &= warp.values[ref].unusable();
    if (lanes && uses[ref].isComputed())
      for (Ref input : inputsOf(*uses[ref].definition))
        if (input.file == Ref::OfWarp && !uses.invariantIn(input))
          pending.emplace_back(unsigned(input.index), lanes);
  }
  auto inOrder = needed.takeVector();
  sort(inOrder, [&](auto one, auto other) {
    auto placeOf = [&](unsigned index) {
      return std::pair(uses[{index, Ref::OfWarp}].writtenAt, index);
    };
    return placeOf(one.first) < placeOf(other.first);
  });

  for (auto [index, lanes] : inOrder) {
    Ref ref{index, Ref::OfWarp};
    const SlotUses::Use &use = uses[ref];
    const Slot &slot = warp.values[ref];
    Lanes unknown = lanes & slot.unusable();
    if (Lanes known = lanes & ~unknown) {
      StateWords &words =
          use.separatesStates ? description.position : description.numbers;
      SmallVector<uint64_t, 1> values = valuesIn(slot, known);
      words.insert(words.end(),
                   {uint64_t(index) << kWarpSize | known, values.size()});
      append_range(words, values);
      description.known.push_back({warp.index, ref, known});
    }
    if (unknown && use.isComputed())
      description.computed.push_back({warp.index, ref, unknown});
    if (!unknown || use.isComputed() || !use.source)
      continue;
    unsigned bits = use.source->getType()->getIntegerBitWidth();
    Term term = symbolic.slots.read(warp, ref, unknown);
    description.position.push_back(uint64_t(index) << kWarpSize | unknown);
    description.slotsOfRegisters.push_back({warp.index, ref, unknown});
    description.registers.push_back(
        {bits,
         symbolic.context.loops.loops.getLoopDepth(use.source->getParent())});
    description.state.values.push_back(
        term ? truncate(symbolic.context.launch.terms, term, bits) : term);
  }
  description.position.push_back(UINT64_MAX);
  description.numbers.push_back(UINT64_MAX);
}

/// Whether a word of shared memory is one of the registers.
static bool holdsTerm(const Terms &terms, Term word) {
  return word && !terms.constantOf(word);
}

Description::Description(SymbolicRun &symbolic) {
  Run &run = symbolic.run;
  const Terms &terms = symbolic.context.launch.terms;
  state.facts = symbolic.facts;
  state.variables = symbolic.variables;
  for (Warp &warp : run.warps) {
    describeControl(warp, position);
    describeSlots(symbolic, warp, *this);
  }
  for (const Block &block : run.device.blocks) {
    for (const NamedBarrier &barrier : block.barriers)
      barrier.describe(position);
    for (const WgmmaQueue &queue : block.warpgroups)
      queue.describe(position);
    block.tmem.describe(position);
  }
  run.device.clusterBarrier.describe(position);
  symbolic.pacing.describe(position);
  for (auto [word, place] :
       zip(symbolic.words.values, symbolic.words.places())) {
    position.push_back(holdsTerm(terms, word));
    numbers.push_back(holdsTerm(terms, word) ? 0 : word.index);
    if (!holdsTerm(terms, word))
      continue;
    // A register that was read from the word comes later, and follows from it.
    registers.push_back({8 * place.second.bytes, 0});
    state.values.push_back(word);
  }
  for (const MBarrier &barrier : run.device.mbarriers)
    if (barrier.isValid())
      barrier.describe(numbers);
}

Snapshot::Snapshot(SymbolicRun &symbolic, const Description &description)
    : controls(symbolic.run.warps.begin(), symbolic.run.warps.end()),
      blocks(symbolic.run.device.blocks),
      clusterBarrier(symbolic.run.device.clusterBarrier),
      mbarriers(symbolic.run.device.mbarriers.begin(),
                symbolic.run.device.mbarriers.end()),
      stages(symbolic.pacing.stages), rounds(symbolic.pacing.rounds),
      words(symbolic.words.values), launchBranches(symbolic.launchBranches),
      slotsOfRegisters(description.slotsOfRegisters),
      computed(description.computed) {
  for (const Warp &warp : symbolic.run.warps)
    liveLanes.push_back(warp.values.live);
  for (const SlotLanes &slot : description.known)
    known.push_back(
        {slot,
         valuesIn(symbolic.run.warps[slot.warp].values[slot.ref], slot.lanes)});
}

void Snapshot::restore(SymbolicRun &symbolic, ArrayRef<Term> values) const {
  Run &run = symbolic.run;
  run.outcome.end = Outcome::Finished;
  run.outcome.unproven.reset();
  run.outcome.failedRequirement = nullptr;
  run.outcome.followedAllAccesses = true;
  // Everything is assigned in place, since a blocked group points at what it
  // waits for.
  for (auto [warp, control, live] : zip(run.warps, controls, liveLanes)) {
    static_cast<WarpControl &>(warp) = control;
    warp.values.live = live;
  }
  copy(blocks, run.device.blocks.begin());
  run.device.clusterBarrier = clusterBarrier;
  copy(mbarriers, run.device.mbarriers.begin());
  for (MBarrier &later : drop_begin(run.device.mbarriers, mbarriers.size()))
    later.invalidate();
  symbolic.pacing.stages = stages;
  symbolic.pacing.rounds = rounds;
  symbolic.launchBranches = launchBranches;

  // A new run number makes every slot unknown.
  ++run.files.run;
  for (const auto &[slot, numbers] : known) {
    LaneValues lanes;
    if (numbers.size() == 1)
      lanes.fill(numbers.front());
    else
      copy(numbers, lanes.begin());
    run.warps[slot.warp].values.set(slot.ref, lanes, ~slot.lanes, 0, kAllLanes);
  }
  restoreTerms(symbolic, values);
}

void Snapshot::restoreTerms(SymbolicRun &symbolic,
                            ArrayRef<Term> values) const {
  symbolic.slots.forgetAll();
  auto own = slotsOfRegisters.begin(), next = computed.begin();
  for (Warp &warp : symbolic.run.warps) {
    SlotTerms::Recomputation again(symbolic.slots, warp);
    for (; own != slotsOfRegisters.end() && own->warp == warp.index; ++own) {
      again.bind(own->ref, values.front());
      symbolic.slots.write(warp, own->ref, values.consume_front(), own->lanes);
    }
    for (; next != computed.end() && next->warp == warp.index; ++next)
      symbolic.slots.write(warp, next->ref, again.read(next->ref, next->lanes),
                           next->lanes);
  }
  for (auto [word, saved] : zip(symbolic.words.values, words))
    word = holdsTerm(symbolic.context.launch.terms, saved)
               ? values.consume_front()
               : saved;
}
