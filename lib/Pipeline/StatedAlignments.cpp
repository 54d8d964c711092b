//===- StatedAlignments.cpp - The alignments that a kernel relies on ------===//

#include "Pipeline/StatedAlignments.h"

#include "llvm/Analysis/AssumeBundleQueries.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

using namespace kopt;
using namespace llvm;

static const Argument *argumentBehind(const Value *pointer) {
  const auto *argument =
      dyn_cast<Argument>(getUnderlyingObject(pointer, /*MaxLookup=*/0));
  return argument && !argument->hasByValAttr() ? argument : nullptr;
}

std::vector<unsigned> kopt::findStatedAlignments(Function &kernel) {
  TargetLibraryInfoImpl library(kernel.getParent()->getTargetTriple());
  TargetLibraryInfo calls(library);
  AssumptionCache assumptions(kernel);
  DominatorTree dominators(kernel);
  LoopInfo loops(dominators);
  ScalarEvolution evolution(kernel, calls, assumptions, dominators, loops);

  DenseSet<const Argument *> inspected;
  for (Instruction &instruction : instructions(kernel))
    if (isa<PtrToIntInst>(instruction))
      inspected.insert(argumentBehind(instruction.getOperand(0)));

  std::vector<unsigned> alignments(kernel.arg_size(), 1);
  auto recordAlignment = [&](Value *pointer, uint64_t alignment,
                             const BasicBlock *block) {
    while (alignment > 1) {
      const SCEV *address = evolution.getSCEV(pointer);
      const auto *base =
          dyn_cast<SCEVUnknown>(evolution.getPointerBase(address));
      if (!base || evolution.getMinTrailingZeros(evolution.removePointerBase(
                       address)) < Log2_64(alignment))
        return;
      auto *cast = dyn_cast<AddrSpaceCastInst>(base->getValue());
      if (cast) {
        pointer = cast->getPointerOperand();
        continue;
      }
      const Argument *argument = argumentBehind(base->getValue());
      if (argument == base->getValue() &&
          (block->isEntryBlock() || !inspected.contains(argument)))
        alignments[argument->getArgNo()] =
            std::max<unsigned>(alignments[argument->getArgNo()], alignment);
      return;
    }
  };
  for (Instruction &instruction : instructions(kernel)) {
    const BasicBlock *block = instruction.getParent();
    if (Value *pointer = getLoadStorePointerOperand(&instruction);
        pointer && pointer->getType()->getPointerAddressSpace() <= 1)
      recordAlignment(pointer, getLoadStoreAlignment(&instruction).value(),
                      block);
    if (auto *assume = dyn_cast<AssumeInst>(&instruction))
      for (const CallBase::BundleOpInfo &bundle : assume->bundle_op_infos())
        if (RetainedKnowledge fact = getKnowledgeFromBundle(*assume, bundle);
            fact.AttrKind == Attribute::Alignment)
          recordAlignment(fact.WasOn, fact.ArgValue, block);
  }
  return alignments;
}
