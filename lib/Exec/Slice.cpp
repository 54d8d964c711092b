//===- Slice.cpp - The part of a kernel that one kind of run needs --------===//

#include "Exec/Slice.h"

#include "llvm/Analysis/ValueTracking.h"

using namespace kopt;
using namespace kopt::event;
using namespace kopt::exec;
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
    for (const Instruction &instruction : *block.code) {
      EventSite site = model.siteOf(&instruction);
      if (!site)
        continue;
      if (Interest interest = interestIn(site); interest == Whole)
        addEvent(site);
      else if (interest == WhereItRuns)
        addBlock(index);
      if (memoryEffectsOf(*site.event).written)
        stores.push_back(site);
    }
  }
  for (const BasicBlock *block : purpose.keptBlocks)
    if (std::optional<unsigned> index = paths.indexOf(block))
      addBlock(*index);
  close();
  for (EventSite site : stores)
    if (keepsValue(site) || mayOverwriteWhatIsRead(site))
      addEvent(site);
  close();

  if (purpose.depth == Depth::Requirements)
    return;

  // Trap checks show which launches the kernel refuses. Keep only the cheap
  // ones, as they are not worth running a loop for.
  for (const PathBlock &block : paths.blocks)
    if (const Value *condition =
            block.trapsIf ? conditionOf(block.code) : nullptr;
        condition && isCheapToCompute(condition, 0) &&
        all_of(block.deciders, [&](unsigned other) { return branches[other]; }))
      add(condition);
  close();
}

/// Whether it can block a warp, end the launch, or let another warp go on.
static bool affectsProgress(const Event &event) {
  const auto *commit = event.as<GroupCommit>();
  const auto *wait = event.as<GroupWait>();
  const auto *alloc = event.as<TmemAlloc>();
  const auto *dealloc = event.as<TmemDealloc>();
  return memoryEffectsOf(event).barrier ||
         event.is<event::NamedBarrier, ClusterArrive, ClusterWait, WarpSync,
                  WarpExchange, Wgmma, Require, Trap, Unknown>() ||
         (commit && commit->queue == AsyncQueue::Wgmma) ||
         (wait && wait->queue == AsyncQueue::Wgmma) ||
         (alloc && alloc->isPair) || (dealloc && dealloc->isPair);
}

bool Slice::mayOverwriteWhatIsRead(EventSite site) const {
  return purpose.isGuided && readsShared &&
         facts.reachesShared(site, memoryEffectsOf(*site.event).written);
}

Slice::Interest Slice::interestIn(EventSite site) const {
  if (purpose.depth == Depth::Requirements)
    return site->is<Require>() ? Whole : None;
  if (purpose.depth == Depth::Values)
    return Whole;
  if (purpose.isGuided && purpose.depth == Depth::Barriers)
    return affectsProgress(*site.event) ? Whole : None;
  if (site->is<GlobalWrite, GlobalAcquire, ActiveLanes, Wait, SystemCall>())
    return None;
  EventEffects effects = memoryEffectsOf(*site.event);
  bool isOrdinary = site->asAccess() || site->is<SharedFill, FragmentAccess>();
  if (isOrdinary && effects.barrier)
    return Whole;
  bool checksAccesses = purpose.depth == Depth::Accesses;
  // Even in global memory, a wmma needs the whole warp.
  if (isOrdinary)
    return checksAccesses &&
                   (site->is<FragmentAccess>() ||
                    facts.reachesShared(site, effects.read ? effects.read
                                                           : effects.written))
               ? Whole
               : None;
  if (checksAccesses)
    return Whole;
  // A launch has to reach these, although no warp waits for them.
  if (site->is<TmemCopy, TmemAlloc, TmemDealloc, Wgmma, TmemMma, GroupCommit,
               GroupWait, ProxyFence>() ||
      (effects.queue == AsyncQueue::Bulk && !effects.usesTensorMap))
    return WhereItRuns;
  return site->is<ThreadCopy, TmemRelinquish, TmemTransfer, TmemWait, LoadsUsed,
                  WgmmaRegisterUse, WarpSync, WarpExchange, WholeWarpOp,
                  MemoryFence, MapFence, QueryCancel, SameInBlocks>()
             ? None
             : Whole;
}

static ArrayRef<Input> storedValuesOf(EventSite site) {
  if (const auto *store = site->as<MemoryStore>())
    return store->values;
  if (const auto *atomic = site->as<MemoryAtomic>())
    return atomic->values;
  return {};
}

bool Slice::keepsValue(EventSite site) const {
  ArrayRef<Input> stored = storedValuesOf(site);
  if (stored.empty() || !readsShared ||
      site->asAccess()->elementBytes > sizeof(uint64_t) ||
      !facts.reachesShared(site, site->asAccess()->at))
    return false;
  return any_of(stored, [&](Input input) {
    return isWorthKeeping(site[input], site->asAccess()->elements > 1);
  });
}

bool Slice::isWorthKeeping(const Value *value, bool isOfVector) const {
  // A vector that is copied straight from memory to memory is tile data.
  const Value *origin = facts.origin(value);
  const Meaning *meaning = facts.meaningOf(origin);
  bool isLoaded = Marker::is(origin, Marker::Event) ||
                  Marker::is(origin, Marker::Result) ||
                  (meaning && meaning->kind == Meaning::Load);
  return !facts.of(value).isData && !(isLoaded && isOfVector);
}

bool Slice::needs(EventSite site, Input input) const {
  if (purpose.depth == Depth::Values)
    return true;
  if (site->is<Wgmma>())
    return purpose.depth == Depth::Accesses;
  auto isInput = [&](Input other) { return other.position == input.position; };
  if (any_of(storedValuesOf(site), isInput))
    return purpose.comparedStores.contains(site.event) ||
           (keepsValue(site) &&
            isWorthKeeping(site[input], site->asAccess()->elements > 1));
  if (const auto *barrier = site->as<event::NamedBarrier>();
      barrier && isInput(barrier->predicate))
    return readsResult(site);
  if (const auto *exchange = site->as<WarpExchange>();
      exchange && isInput(exchange->value))
    return has(site[input]);
  if (const auto *copy = site->as<ThreadCopy>();
      copy && isInput(copy->sourceBytes))
    return computeConstantRange(facts.origin(site[input]), /*ForSigned=*/false)
        .getUnsignedMax()
        .ugt(copy->bytes);
  if (const auto *edit = site->as<MapEdit>(); edit && isInput(edit->value))
    return edit->changesBoxBytes();
  const auto *copy = site->as<BulkCopy>();
  if (copy && any_of(copy->coordinates, isInput))
    return purpose.depth == Depth::Accesses &&
           (copy->from || isInput(copy->coordinates.front()));
  return !copy || !isInput(copy->global) || copy->mode != BulkCopy::Plain;
}

ArrayRef<Use> Slice::inputsOf(const Instruction &instruction) const {
  ArrayRef<Use> inputs = kopt::inputsOf(instruction);
  const Meaning *meaning = facts.meaningOf(&instruction);
  if (meaning && meaning->kind == Meaning::Same)
    return inputs.take_front();
  if (meaning && meaning->kind == Meaning::Opaque &&
      purpose.comparedStores.empty() && !purpose.isGuided)
    return {};
  return inputs;
}

void Slice::add(const Value *value) {
  const auto *instruction = dyn_cast<Instruction>(facts.origin(value));
  if (!instruction)
    return;
  bool isEvent = Marker::is(instruction, Marker::Event);
  if (isEvent && purpose.depth == Depth::Requirements)
    return;
  if ((isEvent ? results : values).insert(instruction).second)
    pendingValues.push_back(instruction);
}

void Slice::addEvent(EventSite site) {
  values.insert(site.call);
  addBlock(*paths.indexOf(site.call->getParent()));
  for (uint16_t position = 0; position < kopt::inputsOf(*site.call).size();
       ++position)
    if (needs(site, {position}))
      add(site[{position}]);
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
      readsShared |=
          site->asAccess() && facts.reachesShared(site, site->asAccess()->at);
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

bool Slice::isCheapToCompute(const Value *value, unsigned depth) const {
  constexpr unsigned kDeepest = 6;
  value = facts.origin(value);
  if (facts.of(value).isInvariant || (has(value) && !model.siteOf(value)))
    return true;
  return depth < kDeepest && !isa<PHINode, CallInst>(value) &&
         all_of(
             inputsOf(*cast<Instruction>(value)),
             [&](const Value *input) {
               return isCheapToCompute(input, depth + 1);
             });
}
