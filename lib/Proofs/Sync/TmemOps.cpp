//===- TmemOps.cpp - The instructions that act on tensor memory -----------===//

#include "Hardware/TensorMemory.h"
#include "Proofs/Sync/Machine.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

static constexpr unsigned kLanesPerBit = 16;

static unsigned columnOf(uint64_t address) { return uint16_t(address); }

/// Whether the address is in the upper 16 of a warp's 32 lanes.
static bool isUpperHalf(uint64_t address) {
  return address >> kTmemLaneShift & kLanesPerBit;
}

void Machine::breakTmemRule(Actor actor, const TmemFault &fault, Taint taint) {
  if (journal.isNew(fault.rule, actor.event))
    journal.add(actor.warp,
                {fault.rule, actor.event, fault.message, fault.fix, {}, taint});
  journal.stop(Outcome::Stuck);
}

std::optional<uint64_t>
Machine::readTmemOperand(const Step &step, Operand operand, Taint &taint) {
  const Slot &slot = step.warp.values[step.site[operand]];
  taint |= slot.taint & kWords;
  outcome.used |= slot.taint & kWords;
  if (!(slot.unusable() & step.lanes))
    return uint32_t(slot[countr_zero(step.lanes)]);
  journal.doubt(step.site.place.event,
                "an address in tensor memory depends on data that kopt cannot "
                "follow");
  return std::nullopt;
}

/// The first block of a pair to come allocates for both.
void Machine::allocateTmem(const Step &step, unsigned count, Taint taint) {
  BlockTmem &own = blocks[step.warp.rank].tmem;
  if (own.lacksPermit)
    return breakTmemRule(step.actor(), TmemFault::afterPermit(), taint);
  auto mine = find_if(own.allocations, [](const TmemAllocation &allocation) {
    return !allocation.isClaimed;
  });
  if (mine != own.allocations.end() && mine->count != count)
    return breakTmemRule(
        step.actor(),
        {Rule::TmemMisuse,
         formatv("both blocks of a pair must allocate the same count, got {0} "
                 "and {1}",
                 mine->count, count),
         "use one count"},
        taint);
  if (mine == own.allocations.end()) {
    unsigned first = 0, held = 0;
    for (const TmemAllocation &allocation : own.allocations)
      held += allocation.count;
    if (held + count > kTmemColumns)
      return breakTmemRule(step.actor(), TmemFault::overCapacity(held, count),
                           taint);
    if (count > own.lastCount)
      return breakTmemRule(step.actor(),
                           TmemFault::growing(own.lastCount, count), taint);
    while (any_of(own.allocations, [&](const TmemAllocation &allocation) {
      return first < allocation.first + allocation.count &&
             allocation.first < first + count;
    }))
      first += count;
    if (step->has(Trait::Pair))
      blocks[step.warp.rank ^ 1].tmem.allocations.push_back(
          {step.actor(), first, count});
    own.allocations.push_back({step.actor(), first, count});
    mine = std::prev(own.allocations.end());
  }
  mine->actor = step.actor();
  mine->isClaimed = true;
  own.lastCount = count;
  Scalar address{mine->first};
  access(step);
  if (const Slot &slots = step.warp.values[step.site[Operand::Destination]];
      !(slots.unusable() & step.lanes))
    if (std::optional<Target> slot =
            locate(step, slots[countr_zero(step.lanes)], {4, 4}))
      memory.store(slot->place, 4, address);
}

void Machine::freeTmem(const Step &step, unsigned count, Taint taint) {
  std::optional<uint64_t> address = readTmemOperand(step, Operand::Tmem, taint);
  if (!address)
    return journal.stop(Outcome::Lost);
  auto &allocations = blocks[step.warp.rank].tmem.allocations;
  auto *found = find_if(allocations, [&](const TmemAllocation &allocation) {
    return allocation.first == columnOf(*address);
  });
  if (found == allocations.end() || found->count != count)
    return breakTmemRule(
        step.actor(),
        {Rule::TmemMisuse,
         formatv("{0} frees {1} columns, but the allocation at that address "
                 "has {2}",
                 journal.nameOf(step.warp.index), count,
                 found == allocations.end() ? "been freed, or was never made"
                                            : utostr(found->count)),
         "free each allocation once, with its own address and count"},
        taint);
  tmem.touch({step.actor(),
              {step.warp.rank, UINT8_MAX, found->first, found->first + count},
              /*writes=*/true,
              0,
              taint});
  allocations.erase(found);
}

void Machine::manageTmem(const Step &step) {
  BlockTmem &own = blocks[step.warp.rank].tmem;
  if (step.lanes != kAllLanes)
    return breakTmemRule(step.actor(),
                         TmemFault::partOfWarp(popcount(step.lanes)));
  if (step->has(Trait::Pair) && (step.warp.rank ^ 1) >= setting.blocks())
    return breakTmemRule(
        step.actor(),
        {Rule::TmemMisuse,
         formatv("cta_group::2 needs pairs of blocks, but the cluster has {0}",
                 setting.blocks()),
         "launch clusters of an even size"});
  if (step->kind == Event::TmemRelinquish) {
    own.lacksPermit = true;
    return;
  }
  unsigned runner =
      own.runners.try_emplace(step.site.place.event, step.warp.index)
          .first->second;
  if (runner != step.warp.index)
    return breakTmemRule(step.actor(), TmemFault::severalWarps(journal.nameOf(
                                           {runner, step.warp.index})));
  const Slot *counts = require(step, Operand::Count);
  if (!counts)
    return;
  auto count = uint32_t((*counts)[0]);
  if (!isTmemAllocation(count))
    breakTmemRule(step.actor(), TmemFault::badCount(count), counts->taint);
  else if (step->kind == Event::TmemAlloc)
    allocateTmem(step, count, counts->taint);
  else
    freeTmem(step, count, counts->taint);
}

void Machine::findTmemLeaks() {
  for (const Block &block : blocks)
    for (const TmemAllocation &allocation : block.tmem.allocations)
      breakTmemRule(
          allocation.actor,
          allocation.isClaimed
              ? TmemFault::leak(allocation.count)
              : TmemFault{Rule::TmemMisuse,
                          "only one block of the pair runs this alloc",
                          "run it in one warp of each"});
}

void Machine::touchTmem(const Step &step, uint64_t address, TmemAccess access) {
  access.cells.first += columnOf(address);
  access.cells.end += columnOf(address);
  for (unsigned rank : {step.warp.rank, step.warp.rank ^ 1}) {
    if (rank >= setting.blocks() ||
        (rank != step.warp.rank && !step->has(Trait::Pair)))
      return;
    access.cells.block = rank;
    if (any_of(blocks[rank].tmem.allocations, [&](const TmemAllocation &held) {
          return held.first <= access.cells.first &&
                 access.cells.end <= held.first + held.count;
        }))
      tmem.touch(access);
    else if (access.isMaybe)
      journal.doubt(step.site.place.event, "an access may be out of bounds");
    else
      breakTmemRule(
          step.actor(),
          {Rule::TmemMisuse,
           formatv("{0} can reach {1} while no allocation holds them "
                   "all",
                   journal.nameOf(step.warp.index), tmem.nameOf(access.cells)),
           "allocate enough columns, and free them only after a "
           "barrier that follows the last use"},
          access.taint);
  }
}

/// The hardware gives each warp its own quarter of the lanes.
void Machine::transferTmem(const Step &step) {
  Warp &warp = step.warp;
  bool writes = step->kind == Event::TmemStore;
  Taint taint = 0;
  std::optional<uint64_t> address = readTmemOperand(step, Operand::Tmem, taint);
  if (!address)
    return;
  auto constantOf = [&](Operand operand) {
    return unsigned(warp.values[step.site[operand]].uniform);
  };
  unsigned halves =
      constantOf(Operand::Lanes) == kWarpSize ? 3 : 1 << isUpperHalf(*address);
  TmemAccess access{step.actor(),
                    {0, uint8_t(halves << warp.inBlock % 4 * 2), 0,
                     constantOf(Operand::Count)},
                    writes,
                    order.start(),
                    taint,
                    /*isMaybe=*/!step.group};
  (writes ? warp.tmemStores : warp.tmemLoads).push_back(access);
  touchTmem(step, *address, access);
  if (step.site.has(Operand::Width))
    touchTmem(step, *address + constantOf(Operand::Width), access);
}

void Machine::waitForTmem(const Step &step) {
  auto &pending = step->kind == Event::TmemStoreWait ? step.warp.tmemStores
                                                     : step.warp.tmemLoads;
  auto end = pending.end();
  if (step.site.has(Operand::Id))
    end =
        find_if(reverse(pending),
                [&, origin = step.warp.values[step.site[Operand::Id]].uniform](
                    const TmemAccess &load) {
                  return load.actor.event->origin == origin;
                })
            .base();
  // A wait that may be skipped stands only for what may be skipped with it.
  auto ends = [&](const TmemAccess &access) {
    if (step.group || access.isMaybe)
      order.witness(access.ending, step.warp.index);
    return step.group || access.isMaybe;
  };
  pending.erase(std::remove_if(pending.begin(), end, ends), end);
}

/// By the PTX ISA's "Data Path Layout Organization".
void Machine::multiplyInTmem(const Step &step, unsigned rows, unsigned columns,
                             Completion ending) {
  constexpr unsigned kDepthColumns = 8, kLowerHalves = 0x55;
  bool isSparse = step.site.has(Operand::Metadata);
  // Fewer rows than lanes either fold their columns, or leave lanes idle.
  bool folds = step->has(Trait::WeightStationary) ||
               (step->has(Trait::Pair) && !isSparse);
  auto touch = [&](Operand operand, unsigned count, bool isMatrix) {
    Taint taint = 0;
    std::optional<uint64_t> address =
        step.site.has(operand) ? readTmemOperand(step, operand, taint)
                               : std::nullopt;
    if (!address)
      return;
    uint8_t lanes = isMatrix && rows < kTmemLanes && !folds
                        ? kLowerHalves << isUpperHalf(*address)
                        : UINT8_MAX;
    touchTmem(step, *address,
              {step.actor(),
               {0, lanes, 0, count},
               operand == Operand::Tmem,
               ending,
               taint});
  };
  touch(Operand::Tmem, folds ? columns * rows / kTmemLanes : columns, true);
  touch(Operand::TmemSource, kDepthColumns, true);
  for (Operand operand :
       {Operand::Metadata, Operand::Scales, Operand::SecondScales})
    touch(operand, 1, false);
  if (isSparse || step.site.has(Operand::Scales))
    outcome.assumptions.insert("an MMA's scales or metadata are used as their "
                               "first column of tensor memory is");
}
