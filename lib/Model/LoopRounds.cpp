//===- LoopRounds.cpp - Recording the state that shows an endless loop ----===//
//
// A loop that returns to an earlier state, while no memory has changed, repeats
// forever unless another thread acts. The state consists of the loop variables
// that a branch or an event depends on.
//
//===----------------------------------------------------------------------===//

#include "Model/ModelBuilder.h"

#include "llvm/Analysis/LoopInfo.h"

using namespace kopt;
using namespace llvm;

/// Whether all paths from the block end in a trap.
static bool leadsToTrap(const BasicBlock *block) {
  constexpr size_t kMostBlocks = 64;
  SetVector<const BasicBlock *> reached;
  reached.insert(block);
  for (size_t i = 0; i < reached.size(); ++i) {
    if (i == kMostBlocks || isa<ReturnInst>(reached[i]->getTerminator()))
      return false;
    reached.insert_range(successors(reached[i]));
  }
  return any_of(reached, [](const BasicBlock *next) {
    return isa<UnreachableInst>(next->getTerminator());
  });
}

/// Whether the event's result can show what another thread has just done.
static bool polls(EventSite site) {
  const event::Access *access = site->asAccess();
  return !site.call->use_empty() &&
         (site->is<event::MemoryAtomic, event::MBarrierTest,
                   event::ReadClock>() ||
          (access && access->isStrong));
}

void ModelBuilder::markRounds(Loop &loop, bool spins) {
  event::LoopRound round;
  SetVector<const Value *> slice;
  for (const BasicBlock *block : loop.blocks()) {
    for (const Instruction &instruction : *block) {
      EventSite site = model.siteOf(&instruction);
      round.polls |= spins && site && polls(site);
      if (site)
        slice.insert_range(inputsOf(instruction));
    }
  }
  // Leave out the test of a timeout that traps. Its counter would keep the
  // state of a polling loop from ever repeating.
  for (const BasicBlock *block : loop.blocks())
    if (conditionOf(block) &&
        !(round.polls && any_of(successors(block), [&](const BasicBlock *next) {
            return !loop.contains(next) && leadsToTrap(next);
          })))
      slice.insert(conditionOf(block));
  for (size_t i = 0; i < slice.size(); ++i) {
    const auto *instruction = dyn_cast<Instruction>(slice[i]);
    if (!instruction || !loop.contains(instruction))
      continue;
    if (EventSite site = model.siteOf(instruction))
      (site->is<event::ReadClock>() ? round.readsClock : round.readsMemory) =
          true;
    slice.insert_range(inputsOf(*instruction));
  }
  // A loop with no exit never ends, whatever it computes.
  if (loop.hasNoExitBlocks()) {
    round = {};
    slice.clear();
  }

  BasicBlock *header = loop.getHeader(), *latch = loop.getLoopLatch();
  for (PHINode &phi : header->phis())
    if (slice.contains(&phi))
      round.state.push_back(input(&phi));
  SetInsertPoint(header->begin());
  PHINode *count = CreatePHI(getInt64Ty(), 2);
  SetInsertPoint(latch->getTerminator());
  round.round = input(count);
  for (BasicBlock *before : predecessors(header))
    count->addIncoming(
        before == latch ? CreateAdd(count, getInt64(1)) : getInt64(0), before);
  mark({Marker::Event, unsigned(model.events.size())}, 1,
       std::exchange(inputsOfNextEvent, {}));

  SmallVector<BasicBlock *> deciding;
  loop.getExitingBlocks(deciding);
  const Instruction *branch =
      deciding.empty() ? nullptr : deciding.front()->getTerminator();
  model.events.push_back(
      {std::move(round), branch ? model.locationOf(branch) : SourceLocation()});
  // Any location in the loop is better than none.
  for (const BasicBlock *block : loop.blocks())
    if (SourceLocation &location = model.events.back().location;
        location.file.empty())
      location = model.locationOf(block->getTerminator());
}
