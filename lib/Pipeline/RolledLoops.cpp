//===- RolledLoops.cpp - Finding loops that LLVM failed to unroll ---------===//

#include "Pipeline/RolledLoops.h"

#include "Report/Catalogue.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Dominators.h"

using namespace kopt;
using namespace llvm;

/// The name of the tag. Its operand is the loop's source location.
static constexpr StringLiteral kTag = "kopt.unroll";

static MDNode *loopOption(const BasicBlock &block, StringRef name) {
  return findOptionMDForLoopID(
      block.getTerminator()->getMetadata(LLVMContext::MD_loop), name);
}

void kopt::tagLoopsToUnroll(Module &module) {
  LLVMContext &context = module.getContext();
  for (Function &function : module) {
    // All the back edges of a loop must keep one id.
    DenseMap<MDNode *, MDNode *> tagged;
    for (BasicBlock &block : function) {
      if (!loopOption(block, "llvm.loop.unroll.full"))
        continue;
      Instruction *branch = block.getTerminator();
      SourceLocation location;
      if (const DILocation *line = branch->getDebugLoc())
        location = {line->getFilename().str(), line->getLine(),
                    line->getColumn()};
      MDNode *old = branch->getMetadata(LLVMContext::MD_loop);
      MDNode *&id = tagged[old];
      if (!id)
        id = makePostTransformationMetadata(
            context, old, {},
            MDNode::get(context, {MDString::get(context, kTag),
                                  MDString::get(context, location.str())}));
      branch->setMetadata(LLVMContext::MD_loop, id);
    }
  }
}

std::vector<Finding> kopt::findRolledLoops(Module &module) {
  std::vector<Finding> findings;
  for (Function &function : module) {
    if (none_of(function,
                [](BasicBlock &block) { return loopOption(block, kTag); }))
      continue;
    DominatorTree dominators(function);
    LoopInfo loops(dominators);
    SmallPtrSet<MDNode *, 4> seen;
    for (Loop *loop : loops.getLoopsInPreorder()) {
      MDNode *tag = findOptionMDForLoop(loop, kTag);
      if (!tag || !seen.insert(tag).second)
        continue;
      findings.push_back(makeFinding(
          Rule::LoopNotUnrolled,
          SourceLocation::parse(
              cast<MDString>(tag->getOperand(1))->getString()),
          "this loop is marked for full unrolling, but LLVM did not fully "
          "unroll it",
          "give it a constant number of iterations that is small enough, or "
          "remove the mark"));
      if (function.getCallingConv() == CallingConv::PTX_Kernel)
        findings.back().kernel = function.getName().str();
    }
  }
  return findings;
}
