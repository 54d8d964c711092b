//===- Slice.cpp - The part of a kernel that one kind of run needs --------===//

#include "Proofs/Sync/Slice.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

Slice::Slice(const KernelModel &model, const Paths &paths,
             const ValueFacts &facts, const Purpose &purpose)
    : model(model), paths(paths), facts(facts), purpose(purpose),
      blocks(paths.blocks.size()), branches(paths.blocks.size()) {
  SmallVector<EventSite> stores;
  for (auto [index, block] : enumerate(drop_end(paths.blocks))) {
    if (block.next.size() == 2 && !block.join) {
      branches.set(index);
      add(conditionOf(block.code));
      addBlock(index);
    }
    EventSite site = model.eventIn(*block.code);
    if (!site)
      continue;
    if (Interest interest = interestIn(site); interest == Whole)
      addEvent(site);
    else if (interest == WhereItRuns)
      addBlock(index);
    if (isAccess(*site.event) && site.operand(Operand::Value))
      stores.push_back(site);
  }
  close();
  for (EventSite site : stores)
    if (keepsValue(site))
      addEvent(site);
  close();

  // A check tells which launches the kernel refuses. It is not worth a loop.
  for (const PathBlock &block : paths.blocks)
    if (const Value *condition =
            block.trapsIf ? conditionOf(block.code) : nullptr;
        condition && isFree(condition, 0) &&
        all_of(block.deciders, [&](unsigned other) { return branches[other]; }))
      add(condition);
  close();
}

Slice::Interest Slice::interestIn(EventSite site) const {
  Interest ifChecked = purpose.checksAccesses ? Whole : None;
  // A launch has to reach these, although no warp waits for them.
  Interest asynchronous = purpose.checksAccesses ? Whole : WhereItRuns;
  switch (site->kind) {
  case Event::SharedLoad:
  case Event::SharedStore:
  case Event::SharedAtomic:
    if (site->has(Trait::LaterElement) &&
        !purpose.comparedStores.contains(site.event))
      return None;
    if (site.operand(Operand::Barrier) || site->mapField != MapField::Other)
      return Whole;
    return facts.reachesShared(site) ? ifChecked : None;
  case Event::GlobalWrite:
    return site.operand(Operand::Source) ? Whole : None;
  case Event::AsyncCopy:
    return !site->queue || site->has(Trait::Tensor) ? Whole
           : site->queue == AsyncQueue::Copy        ? ifChecked
                                                    : asynchronous;
  case Event::TmemStore:
    return site->queue ? asynchronous : ifChecked;
  case Event::TmemAlloc:
  case Event::TmemDealloc:
  case Event::Mma:
  case Event::GroupCommit:
  case Event::GroupWait:
  case Event::ProxyFence:
    return asynchronous;
  case Event::TmemRelinquish:
  case Event::TmemLoad:
  case Event::TmemLoadWait:
  case Event::TmemStoreWait:
  case Event::WarpSync:
    return ifChecked;
  case Event::GlobalAcquire:
  case Event::Wait:
  case Event::SystemCall:
    return None;
  default:
    return Whole;
  }
}

bool Slice::keepsValue(EventSite site) const {
  const Value *value = site.operand(Operand::Value);
  if (!value || !readsShared || !isAccess(*site.event) ||
      !facts.reachesShared(site))
    return false;
  // A vector that goes straight from memory to memory is a piece of a tile.
  const Meaning *meaning = facts.meaningOf(facts.origin(value));
  bool isLoaded = model.siteOf(facts.origin(value)) ||
                  (meaning && meaning->kind == Meaning::Load);
  bool isVector =
      site.operand(Operand::Width) || site->has(Trait::LaterElement);
  return !facts.of(value).isData && !(isLoaded && isVector);
}

bool Slice::needs(EventSite site, Operand operand) const {
  switch (operand) {
  case Operand::Value:
    return site->kind == Event::GlobalWrite || keepsValue(site) ||
           purpose.comparedStores.contains(site.event);
  case Operand::Global:
    return site->kind == Event::GlobalWrite || site->has(Trait::Tensor);
  case Operand::Count:
    return !isAccess(*site.event) || site->mapField != MapField::Other;
  default:
    return true;
  }
}

ArrayRef<Use> Slice::inputsOf(const Instruction &instruction) const {
  ArrayRef<Use> inputs = kopt::inputsOf(instruction);
  const Meaning *meaning = facts.meaningOf(&instruction);
  if (meaning && meaning->kind == Meaning::Same)
    return inputs.take_front();
  if (meaning && meaning->kind == Meaning::Opaque &&
      purpose.comparedStores.empty())
    return {};
  return inputs;
}

void Slice::add(const Value *value) {
  const auto *instruction = dyn_cast<Instruction>(facts.origin(value));
  if (instruction && (Marker::is(instruction, Marker::Event) ? results : values)
                         .insert(instruction)
                         .second)
    pendingValues.push_back(instruction);
}

void Slice::addEvent(EventSite site) {
  values.insert(site.call);
  addBlock(*paths.indexOf(site.call->getParent()));
  for (Operand operand : site->operands)
    if (needs(site, operand))
      add(site.operand(operand));
}

void Slice::addBlock(unsigned block) {
  if (!blocks[block])
    pendingBlocks.push_back(block);
  blocks.set(block);
}

void Slice::close() {
  while (!pendingValues.empty() || !pendingBlocks.empty()) {
    if (!pendingBlocks.empty()) {
      const PathBlock &block = paths.blocks[pendingBlocks.back()];
      pendingBlocks.pop_back();
      for (unsigned decider : block.deciders) {
        branches.set(decider);
        add(conditionOf(paths.blocks[decider].code));
        addBlock(decider);
      }
      continue;
    }
    const Instruction *instruction = pendingValues.back();
    pendingValues.pop_back();
    if (EventSite site = model.siteOf(instruction)) {
      readsShared |= isAccess(*site.event) && facts.reachesShared(site);
      addEvent(site);
      continue;
    }
    if (!facts.of(instruction).isInvariant)
      addBlock(*paths.indexOf(instruction->getParent()));
    const auto *phi = dyn_cast<PHINode>(instruction);
    if (!phi) {
      for (const Value *input : inputsOf(*instruction))
        add(input);
      continue;
    }
    for (auto [value, from] : paths.incoming(*phi)) {
      add(value);
      addBlock(from);
      if (paths.blocks[from].next.size() == 2) {
        branches.set(from);
        add(conditionOf(paths.blocks[from].code));
      }
    }
  }
}

bool Slice::isFree(const Value *value, unsigned depth) const {
  constexpr unsigned kDeepest = 6;
  value = facts.origin(value);
  if (facts.of(value).isInvariant || (has(value) && !model.siteOf(value)))
    return true;
  return depth < kDeepest && !isa<PHINode, CallInst>(value) &&
         all_of(
             inputsOf(*cast<Instruction>(value)),
             [&](const Value *input) { return isFree(input, depth + 1); });
}
