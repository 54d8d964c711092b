//===- Uniformity.cpp - How many threads are sure to agree on a value -----===//

#include "Model/ThreadFlow.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"

using namespace kopt;
using namespace llvm;

void ThreadFlow::findControlConditions() {
  phiConditions.resize(order.size());
  reductionGuards.resize(order.size());
  auto isReduction = [](const Instruction *instruction) {
    return Marker::is(instruction, Marker::Reduce);
  };
  for (const BasicBlock *fork : order) {
    const Value *condition = conditionOf(fork);
    if (!condition)
      continue;
    const BasicBlock *join =
        postDominators.getNode(fork)->getIDom()->getBlock();
    SetVector<const BasicBlock *> region(succ_begin(fork), succ_end(fork));
    for (size_t i = 0; i < region.size(); ++i) {
      const BasicBlock *block = region[i];
      if (block != join)
        region.insert(succ_begin(block), succ_end(block));
      if (block != join && any_of(slice[indexOf(block)], isReduction))
        reductionGuards[indexOf(block)].push_back(condition);
      // Threads enter a loop together, and those that stay agree on its
      // counters.
      if (!isa<PHINode>(block->front()) || loops.isLoopHeader(block))
        continue;
      bool leavesLoop =
          any_of(predecessors(block), [&](const BasicBlock *from) {
            const Loop *left = loops.getLoopFor(from);
            while (left && left->getParentLoop() &&
                   !left->getParentLoop()->contains(block))
              left = left->getParentLoop();
            return left && !left->contains(block) && left->contains(fork);
          });
      if (leavesLoop ||
          dominators.dominates(dominators.getNode(block)->getIDom()->getBlock(),
                               fork))
        phiConditions[indexOf(block)].push_back(condition);
    }
  }
}

Scope ThreadFlow::scopeOfConstants(const Lanes &computed,
                                   const ThreadSet &threads) const {
  Scope scope = Scope::Block;
  ThreadSet known = computed.known & threads;
  std::optional<unsigned> previous;
  for (unsigned thread = 0; thread < threadCount; ++thread) {
    if (!known[thread])
      continue;
    if (previous && computed.values[*previous] != computed.values[thread])
      scope = std::max(
          scope, *previous / kWarpSize == thread / kWarpSize ? Scope::Thread
                 : *previous / kWarpgroupSize == thread / kWarpgroupSize
                     ? Scope::Warp
                     : Scope::Warpgroup);
    previous = thread;
  }
  return scope;
}

Scope ThreadFlow::scopeOf(const Value *value, const ThreadSet &threads) const {
  auto found = lanes.find(value);
  if (found == lanes.end())
    return isa<Constant>(value) ? Scope::Block : Scope::Thread;
  const Lanes &computed = found->second;
  if (computed.scope == Scope::Block || threads.all() ||
      (computed.unknown & threads).any())
    return computed.scope;
  return scopeOfConstants(computed, threads);
}

Scope ThreadFlow::deriveScope(const Instruction &instruction) const {
  const Lanes &computed = lanes.find(&instruction)->second;
  if (computed.unknown.none())
    return scopeOfConstants(computed, computed.known);
  ArrayRef<Use> inputs = inputsOf(instruction);
  Scope scope = Scope::Block;
  for (const Value *input : inputs)
    scope = std::max(scope, scopeOf(input));
  if (isa<PHINode>(instruction))
    for (const Value *phiCondition : phiConditionsOf(instruction.getParent()))
      scope = std::max(scope, scopeOf(phiCondition));
  std::optional<Marker> marker = Marker::of(&instruction);
  if (!marker)
    return scope;
  switch (marker->kind) {
  case Marker::ThreadId:
  case Marker::LinearThreadId:
    return Scope::Thread;
  case Marker::Varying:
    return Scope(marker->detail);
  case Marker::Shuffle:
    return scopeOf(inputs[1]) <= Scope::Warp
               ? std::min(scopeOf(inputs[0]), Scope::Warp)
               : scopeOf(inputs[0]);
  case Marker::Reduce:
    return std::max(scopeOf(inputs[1]), Scope::Warp);
  // A warp reads at one time, and another warp at another.
  case Marker::Load:
    return std::max(scope, Scope::Warp);
  case Marker::Event:
    if (const auto *barrier =
            model.siteOf(&instruction)->as<event::NamedBarrier>())
      return barrier->threads ? Scope::Warp : Scope::Block;
    return model.siteOf(&instruction)
                   ->is<event::MemoryLoad, event::MBarrierTest>()
               ? std::max(scope, Scope::Warp)
               : Scope::Thread;
  default:
    return scope;
  }
}

void ThreadFlow::propagateScopes() {
  for (bool changed = true, isFirst = true; std::exchange(changed, false);
       isFirst = false) {
    for (const auto &instructions : slice) {
      for (const Instruction *instruction : instructions) {
        Lanes &computed = lanes.find(instruction)->second;
        if (!isFirst && computed.unknown.none())
          continue;
        Scope scope = std::max(computed.scope, deriveScope(*instruction));
        changed |= std::exchange(computed.scope, scope) != scope;
      }
    }
  }
}

/// Makes a reduction's value unknown if it is guarded by a test on which a warp
/// may diverge, because a reduction leaves out lanes that have exited. Returns
/// true if any known value became unknown.
bool ThreadFlow::forgetDivergentReductions() {
  bool changed = false;
  for (auto [block, conditions] : enumerate(reductionGuards)) {
    if (none_of(conditions, [&, block = block](const Value *condition) {
          return !isEvaluated(condition, reached[block]) &&
                 scopeOf(condition) == Scope::Thread;
        }))
      continue;
    for (const Instruction *instruction : slice[block]) {
      Lanes &computed = lanes.find(instruction)->second;
      if (!Marker::is(instruction, Marker::Reduce) || computed.known.none())
        continue;
      computed.isOpaque = changed = true;
      computed.updatedAt = 0;
    }
  }
  return changed;
}
