//===- GridWait.cpp - Keeping loads behind griddepcontrol.wait ------------===//

#include "Pipeline/GridWait.h"

#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Support/Regex.h"

using namespace kopt;
using namespace llvm;

static InlineAsm *assemblyOf(const Instruction &instruction) {
  const auto *call = dyn_cast<CallInst>(&instruction);
  return call ? dyn_cast<InlineAsm>(call->getCalledOperand()) : nullptr;
}

static Function *calleeOf(const Instruction &instruction) {
  const auto *call = dyn_cast<CallInst>(&instruction);
  return call ? call->getCalledFunction() : nullptr;
}

static bool isGridWait(const Instruction &instruction) {
  if (const InlineAsm *assembly = assemblyOf(instruction))
    return assembly->getAsmString().contains("griddepcontrol.wait");
  const Function *callee = calleeOf(instruction);
  return callee &&
         callee->getIntrinsicID() == Intrinsic::nvvm_griddepcontrol_wait;
}

static void addCallees(SetVector<Function *> &functions) {
  for (size_t i = 0; i < functions.size(); ++i)
    for (Instruction &instruction : instructions(*functions[i]))
      if (Function *callee = calleeOf(instruction))
        functions.insert(callee);
}

static std::string withOrdinaryLoads(StringRef assembly) {
  static const Regex readOnly("(ld(\\.[A-Za-z0-9_:]+)*)\\.nc([^A-Za-z0-9_])"),
      uniform("(^|[^A-Za-z0-9_.%$])ldu\\.");
  std::string text = assembly.str();
  while (readOnly.match(text))
    text = readOnly.sub("\\1\\3", text);
  while (uniform.match(text))
    text = uniform.sub("\\1ld.", text);
  return text;
}

static void makeOrdinary(Instruction &instruction) {
  instruction.setMetadata(LLVMContext::MD_invariant_load, nullptr);
  auto *call = dyn_cast<CallInst>(&instruction);
  if (!call)
    return;
  if (InlineAsm *assembly = assemblyOf(instruction)) {
    call->setCalledOperand(InlineAsm::get(
        assembly->getFunctionType(),
        withOrdinaryLoads(assembly->getAsmString()),
        assembly->getConstraintString(), assembly->hasSideEffects()));
  } else if (is_contained({Intrinsic::nvvm_ldu_global_i,
                           Intrinsic::nvvm_ldu_global_f,
                           Intrinsic::nvvm_ldu_global_p},
                          call->getIntrinsicID())) {
    call->replaceAllUsesWith(IRBuilder<>(call).CreateAlignedLoad(
        call->getType(), call->getArgOperand(0),
        cast<ConstantInt>(call->getArgOperand(1))->getMaybeAlignValue()));
    call->eraseFromParent();
  }
}

static void forgetAliasing(Function &function) {
  for (Argument &argument : function.args())
    argument.removeAttr(Attribute::NoAlias);
  for (Instruction &instruction : instructions(function)) {
    instruction.setMetadata(LLVMContext::MD_noalias, nullptr);
    if (auto *call = dyn_cast<CallInst>(&instruction))
      for (unsigned index = 0; index < call->arg_size(); ++index)
        call->removeParamAttr(index, Attribute::NoAlias);
  }
}

/// Finds the functions that contain a grid wait, or call a function that does.
static SetVector<Function *> findWaiters(Module &module) {
  SetVector<Function *> waiters;
  for (Function &function : module)
    if (any_of(instructions(function), isGridWait))
      waiters.insert(&function);
  for (size_t i = 0; i < waiters.size(); ++i)
    for (User *user : waiters[i]->users())
      if (auto *call = dyn_cast<CallInst>(user))
        waiters.insert(call->getFunction());
  return waiters;
}

void kopt::keepLoadsBehindGridWaits(Module &module) {
  SetVector<Function *> waiters = findWaiters(module), calledLater;
  SetVector<Instruction *> later;
  for (Function *function : waiters) {
    df_iterator_default_set<BasicBlock *> reached;
    for (Instruction &wait : instructions(*function)) {
      if (!isGridWait(wait) && !waiters.contains(calleeOf(wait)))
        continue;
      for (Instruction *next = &wait; (next = next->getNextNode());)
        later.insert(next);
      for (BasicBlock *successor : successors(wait.getParent()))
        for (BasicBlock *block : depth_first_ext(successor, reached))
          later.insert_range(make_pointer_range(*block));
    }
  }
  for (Instruction *instruction : later)
    if (Function *callee = calleeOf(*instruction))
      calledLater.insert(callee);
  addCallees(calledLater);
  for (Function *function : calledLater)
    later.insert_range(make_pointer_range(instructions(*function)));
  for (Instruction *instruction : later)
    makeOrdinary(*instruction);
  // `noalias` applies to a whole call, so it must be removed before the wait
  // too.
  addCallees(waiters);
  for (Function *function : waiters)
    forgetAliasing(*function);
}
