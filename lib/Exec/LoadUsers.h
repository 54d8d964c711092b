//===- LoadUsers.h - What a kernel does with the values that it loads -----===//

#ifndef KOPT_LIB_EXEC_LOADUSERS_H
#define KOPT_LIB_EXEC_LOADUSERS_H

#include "Exec/ValueFacts.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/Dominators.h"

namespace kopt::exec {

class LoadUsers {
public:
  /// Conditions that depend on the thread alone, each with the value that it
  /// must have.
  using Guard = llvm::SmallVector<std::pair<const llvm::Value *, bool>, 1>;

  LoadUsers(const KernelModel &model, const ValueFacts &facts);

  struct Uses {
    /// The events and branches that the loaded value can reach.
    llvm::SmallVector<const llvm::Instruction *> users;
    /// The value passes through a shuffle or a warp reduction.
    bool crossesLanes = false;
  };
  /// Null if the value has too many uses to follow.
  std::optional<Uses> usesOf(EventSite load) const;
  /// The guards of the load's uses: a thread uses the value only if it
  /// satisfies one of them. Null if any thread may use it. This matters because
  /// Triton lets all threads load values that only some of them store.
  std::optional<std::vector<Guard>> guardsOf(EventSite load, const Uses &uses);
  /// Whether the value can only end in stores to global memory.
  bool isOnlyStored(const Uses &uses) const;
  /// Whether the load only guesses a value for an atomic on the same address
  /// that follows it, as the first load of a compare-and-swap loop does.
  bool isGuessForAtomic(EventSite load) const;

private:
  /// If the branch only chooses between values, adds those and returns true.
  bool addChoices(const llvm::BranchInst &branch,
                  llvm::SetVector<const llvm::Value *> &values) const;
  const Guard &guardOf(const llvm::BasicBlock *block);
  void addConditions(const llvm::Value *condition, bool holds, Guard &guard,
                     unsigned depth = 0) const;

  const KernelModel &model;
  const ValueFacts &facts;
  llvm::DominatorTree dominators;
  llvm::PostDomTreeBase<llvm::BasicBlock> postDominators;
  std::map<const llvm::BasicBlock *, Guard> guards;
  std::vector<EventSite> atomics;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_LOADUSERS_H
