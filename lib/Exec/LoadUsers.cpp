//===- LoadUsers.cpp - What a kernel does with the values that it loads ---===//

#include "Exec/LoadUsers.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

LoadUsers::LoadUsers(const KernelModel &model, const ValueFacts &facts)
    : model(model), facts(facts), dominators(model.function()) {
  postDominators.recalculate(model.function());
  for (const Instruction &instruction : instructions(model.function())) {
    EventSite site = model.siteOf(&instruction);
    const auto *atomic = site ? site->as<event::MemoryAtomic>() : nullptr;
    if (atomic && atomic->op >= AtomicOp::CompareAndSwap &&
        !is_contained({AtomicOp::Xor, AtomicOp::FloatAdd}, atomic->op))
      atomics.push_back(site);
  }
}

void LoadUsers::addConditions(const Value *condition, bool holds, Guard &guard,
                              unsigned depth) const {
  using namespace PatternMatch;
  constexpr unsigned kDeepest = 8;
  condition = facts.origin(condition);
  const Value *left = nullptr, *right = nullptr;
  if (Facts own = facts.of(condition); own.isInvariant) {
    if (own.byThread)
      guard.emplace_back(condition, holds);
  } else if (depth == kDeepest) {
    return;
  } else if (match(condition, m_Not(m_Value(left)))) {
    addConditions(left, !holds, guard, depth + 1);
  } else if (holds ? match(condition, m_And(m_Value(left), m_Value(right)))
                   : match(condition, m_Or(m_Value(left), m_Value(right)))) {
    addConditions(left, holds, guard, depth + 1);
    addConditions(right, holds, guard, depth + 1);
  }
}

const LoadUsers::Guard &LoadUsers::guardOf(const BasicBlock *block) {
  SmallVector<const BasicBlock *> chain;
  const DomTreeNode *node = dominators[block];
  for (; node && !guards.count(node->getBlock()); node = node->getIDom())
    chain.push_back(node->getBlock());
  Guard guard = node ? guards[node->getBlock()] : Guard();
  for (const BasicBlock *next : reverse(chain)) {
    constexpr size_t kMostConditions = 16;
    if (const BasicBlock *before = next->getSinglePredecessor();
        before && conditionOf(before))
      addConditions(conditionOf(before),
                    before->getTerminator()->getSuccessor(0) == next, guard);
    if (guard.size() > kMostConditions)
      guard.erase(guard.begin(), guard.end() - kMostConditions);
    guards[next] = guard;
  }
  return guards[block];
}

bool LoadUsers::addChoices(const BranchInst &branch,
                           SetVector<const Value *> &values) const {
  constexpr size_t kMostBlocks = 32;
  const DomTreeNode *node = postDominators[branch.getParent()];
  const BasicBlock *join =
      node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
  if (!join)
    return false;
  SetVector<const BasicBlock *> between(from_range, successors(&branch));
  for (size_t index = 0; index < between.size(); ++index) {
    if (between[index] == join)
      continue;
    if (index == kMostBlocks ||
        any_of(*between[index], [](const Instruction &next) {
          return Marker::is(&next, Marker::Event);
        }))
      return false;
    between.insert_range(successors(between[index]));
  }
  for (const BasicBlock *block : between)
    values.insert_range(make_pointer_range(block->phis()));
  return true;
}

/// Whether the event really uses its inputs. The executor reads a loop's state
/// only to see whether it repeats, and a full-warp exchange only passes its
/// value on to the shuffle or reduction after it.
static bool usesItsInputs(EventSite site) {
  const auto *exchange = site->as<event::WarpExchange>();
  const auto *mask =
      exchange ? dyn_cast<ConstantInt>(site[exchange->mask]) : nullptr;
  return !site->is<event::LoopRound>() && !(mask && mask->isMinusOne());
}

std::optional<LoadUsers::Uses> LoadUsers::usesOf(EventSite load) const {
  constexpr size_t kMostValues = 2048;
  SetVector<const Value *> values;
  values.insert(load.call);
  Uses found;
  for (size_t i = 0; i < values.size(); ++i) {
    if (i == kMostValues)
      return std::nullopt;
    for (const User *user : values[i]->users()) {
      found.crossesLanes |=
          Marker::is(user, Marker::Shuffle) || Marker::is(user, Marker::Reduce);
      const auto *branch = dyn_cast<BranchInst>(user);
      if (!branch && !Marker::is(user, Marker::Event))
        values.insert(user);
      else if (branch ? !addChoices(*branch, values)
                      : usesItsInputs(model.siteOf(user)))
        found.users.push_back(cast<Instruction>(user));
    }
  }
  return found;
}

std::optional<std::vector<LoadUsers::Guard>>
LoadUsers::guardsOf(EventSite load, const Uses &uses) {
  if (uses.crossesLanes)
    return std::nullopt;
  const Guard &own = guardOf(load.call->getParent());
  std::vector<Guard> found;
  for (const Instruction *user : uses.users) {
    const Guard &guard = guardOf(user->getParent());
    if (guard.empty() || guard == own)
      return std::nullopt;
    if (!is_contained(found, guard))
      found.push_back(guard);
  }
  return found;
}

bool LoadUsers::isOnlyStored(const Uses &uses) const {
  // An access to local memory also has the global window, so give up if the
  // kernel has any.
  return !model.localBytes && all_of(uses.users, [&](const Instruction *user) {
    EventSite site = model.siteOf(user);
    return site && site->is<event::MemoryStore, event::MemoryAtomic>() &&
           site->asAccess()->at.window == Window::Global;
  });
}

bool LoadUsers::isGuessForAtomic(EventSite load) const {
  const Value *address = facts.origin(load[load->asAccess()->at.address]);
  return any_of(atomics, [&](EventSite atomic) {
    const Value *theirs = facts.origin(atomic[atomic->asAccess()->at.address]);
    return (theirs == address ||
            (isa<BinaryOperator>(theirs) && isa<BinaryOperator>(address) &&
             cast<Instruction>(theirs)->isIdenticalTo(
                 cast<Instruction>(address)))) &&
           dominators.dominates(load.call, atomic.call);
  });
}
