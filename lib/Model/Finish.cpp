//===- Finish.cpp - Bringing a model into the form that the proofs read ---===//

#include "Model/ModelBuilder.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/CycleAnalysis.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/FixIrreducible.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace kopt;
using namespace llvm;

/// Redirects each trap to the other side of the branch that leads to it, so
/// that a bounds check does not look like divergence. This is sound because a
/// trap ends the whole launch, so no thread is left waiting for the one that
/// traps. The trap's event stays.
void ModelBuilder::bypassTraps() {
  for (BasicBlock &block : model.function()) {
    if (!isa<UnreachableInst>(block.getTerminator()))
      continue;
    BasicBlock *first = &block;
    while (BasicBlock *previous = first->getSinglePredecessor()) {
      if (!previous->getSingleSuccessor())
        break;
      first = previous;
    }
    BasicBlock *fork = first->getSinglePredecessor();
    if (!fork)
      continue;
    // A path that also changes registers or uses a named barrier is a role of
    // its own, and not a failed check.
    bool isRole = false;
    for (BasicBlock *step = first; step; step = step->getSingleSuccessor())
      if (EventSite site = model.eventIn(*step))
        isRole |= site->is<event::SetRegisters, event::NamedBarrier>();
    Instruction *branch = fork->getTerminator();
    if (!isRole)
      ReplaceInstWithInst(block.getTerminator(),
                          BranchInst::Create(branch->getSuccessor(
                              branch->getSuccessor(0) == first)));
  }
}

/// Whether the loop may end only when another thread changes something.
static bool spins(const Loop &loop, const DominatorTree &dominators) {
  SetVector<const Value *> slice;
  auto addConditions = [&](bool exitsOnly) {
    for (BasicBlock *block : loop.blocks())
      if (conditionOf(block) && (!exitsOnly || loop.isLoopExiting(block)))
        slice.insert(conditionOf(block));
  };
  addConditions(/*exitsOnly=*/true);
  // An exit that some iterations skip also depends on the loop's other tests.
  bool followsControl = any_of(loop.blocks(), [&](BasicBlock *block) {
    return loop.isLoopExiting(block) &&
           !dominators.dominates(block, loop.getLoopLatch());
  });
  if (followsControl)
    addConditions(/*exitsOnly=*/false);
  for (size_t i = 0; i < slice.size(); ++i) {
    const auto *instruction = dyn_cast<Instruction>(slice[i]);
    if (!instruction || !loop.contains(instruction))
      continue;
    std::optional<Marker> marker = Marker::of(instruction);
    if (marker && is_contained({Marker::Varying, Marker::Load, Marker::Event},
                               marker->kind))
      return true;
    if (isa<PHINode>(instruction) &&
        instruction->getParent() != loop.getHeader() &&
        !std::exchange(followsControl, true))
      addConditions(/*exitsOnly=*/false);
    slice.insert_range(inputsOf(*instruction));
  }
  return false;
}

void ModelBuilder::markSpinLoops(LoopInfo &loops, DominatorTree &dominators) {
  if (hasValues()) {
    SmallVector<Loop *, 4> outerFirst = loops.getLoopsInPreorder();
    for (Loop *loop : reverse(outerFirst)) {
      bool isSpin = spins(*loop, dominators);
      SmallVector<BasicBlock *> latches;
      loop->getLoopLatches(latches);
      SplitBlockPredecessors(loop->getHeader(), latches, "", &dominators,
                             &loops);
      markRounds(*loop, isSpin);
    }
    return;
  }
  SmallVector<std::pair<Loop *, SourceLocation>> found;
  for (Loop *loop : loops.getLoopsInPreorder()) {
    SmallVector<BasicBlock *> exiting;
    loop->getExitingBlocks(exiting);
    if (!exiting.empty() && spins(*loop, dominators))
      found.emplace_back(loop,
                         model.locationOf(exiting.front()->getTerminator()));
  }
  // A thread waits only if it has to repeat the loop.
  for (auto &[loop, location] : found) {
    BasicBlock *back = SplitBlockPredecessors(
        loop->getHeader(), loop->getLoopLatch(), "", &dominators, &loops);
    SetInsertPoint(back->getTerminator());
    mark({Marker::Event, unsigned(model.events.size())}, 1);
    model.events.push_back({event::Wait{}, location});
  }
}

/// LoopInfo does not see a cycle that has two entries.
static void makeReducible(Function &function, DominatorTree &dominators) {
  ReversePostOrderTraversal<const Function *> order(&function);
  LoopInfo loops(dominators);
  if (!containsIrreducibleCFG<const BasicBlock *>(order, loops))
    return;
  FunctionAnalysisManager analyses;
  analyses.registerPass([] { return PassInstrumentationAnalysis(); });
  analyses.registerPass([] { return DominatorTreeAnalysis(); });
  analyses.registerPass([] { return CycleAnalysis(); });
  analyses.registerPass([] { return LoopAnalysis(); });
  FixIrreduciblePass().run(function, analyses);
  dominators.recalculate(function);
}

void ModelBuilder::finish() {
  Function &function = model.function();
  for (BasicBlock &block : function)
    if (!block.getTerminator())
      ReturnInst::Create(model.context, &block);
  EliminateUnreachableBlocks(function);
  if (!hasValues())
    bypassTraps();
  DominatorTree dominators(function);
  makeReducible(function, dominators);

  SmallVector<AllocaInst *> variables;
  for (Instruction &instruction : function.getEntryBlock())
    if (auto *variable = dyn_cast<AllocaInst>(&instruction))
      variables.push_back(variable);
  PromoteMemToReg(variables, dominators);
  LoopInfo loops(dominators);
  for (Loop *loop : SmallVector<Loop *>(loops.begin(), loops.end()))
    simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, false);
  for (Loop *loop : loops)
    formLCSSARecursively(*loop, dominators, &loops, nullptr);
  markStableLoads(dominators);
  markSpinLoops(loops, dominators);
}
