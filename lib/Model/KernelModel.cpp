//===- KernelModel.cpp - A kernel's control flow, integers and events -----===//

#include "Model/KernelModel.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/LoopPeel.h"

using namespace kopt;
using namespace llvm;

/// A marker's call starts with its kind and its detail.
static constexpr unsigned kMarkerFields = 2;

std::optional<Marker> Marker::of(const Value *value) {
  const auto *call = dyn_cast<CallInst>(value);
  if (!call || isa<IntrinsicInst>(call))
    return std::nullopt;
  auto field = [&](unsigned index) {
    return unsigned(
        cast<ConstantInt>(call->getArgOperand(index))->getZExtValue());
  };
  return Marker{Kind(field(0)), field(1)};
}

ArrayRef<Use> kopt::inputsOf(const Instruction &instruction) {
  ArrayRef<Use> all(instruction.op_begin(), instruction.op_end());
  if (!isa<CallInst>(instruction))
    return all;
  if (const auto *intrinsic = dyn_cast<IntrinsicInst>(&instruction))
    return all.take_front(intrinsic->getIntrinsicID() == Intrinsic::ctlz
                              ? 1
                              : intrinsic->arg_size());
  return all.drop_front(kMarkerFields).drop_back();
}

const Value *kopt::conditionOf(const BasicBlock *block) {
  const auto *branch = dyn_cast<BranchInst>(block->getTerminator());
  return branch && branch->isConditional() ? branch->getCondition() : nullptr;
}

uint64_t kopt::combine(Reduction how, uint64_t a, uint64_t b, unsigned bits) {
  switch (how) {
  case Reduction::Add:
    return (a + b) & maskTrailingOnes<uint64_t>(bits);
  case Reduction::And:
    return a & b;
  case Reduction::Or:
    return a | b;
  case Reduction::Xor:
    return a ^ b;
  case Reduction::First:
    return a;
  case Reduction::UMin:
    return std::min(a, b);
  case Reduction::UMax:
    return std::max(a, b);
  case Reduction::SMin:
  case Reduction::SMax:
    return (SignExtend64(a, bits) < SignExtend64(b, bits)) ==
                   (how == Reduction::SMin)
               ? a
               : b;
  }
  llvm_unreachable("not a reduction");
}

const Value *EventSite::operator[](Input input) const {
  return input ? inputsOf(*call)[input.position].get() : nullptr;
}

KernelModel::KernelModel() : module("model", context) {
  context.setDiscardValueNames(true);
  kernel = Function::Create(FunctionType::get(Type::getVoidTy(context), false),
                            Function::ExternalLinkage, "kernel", module);
}

EventSite KernelModel::siteOf(const Value *value) const {
  std::optional<Marker> marker = Marker::of(value);
  if (!marker || marker->kind != Marker::Event)
    return {};
  return {&events[marker->detail], cast<CallInst>(value)};
}

EventSite KernelModel::eventIn(const BasicBlock &block) const {
  for (const Instruction &instruction : reverse(block))
    if (EventSite site = siteOf(&instruction); site && site->endsBlock())
      return site;
  return {};
}

static std::optional<uint64_t> indexIn(const Instruction &instruction,
                                       StringRef key) {
  MDNode *node = instruction.getMetadata(key);
  if (!node)
    return std::nullopt;
  return mdconst::extract<ConstantInt>(node->getOperand(0))->getZExtValue();
}

SourceLocation KernelModel::locationOf(const Instruction *branch) const {
  std::optional<uint64_t> index = indexIn(*branch, kLocationKey);
  return index ? branchLocations[*index] : SourceLocation();
}

const Event *KernelModel::narrowSourceOf(const Instruction &instruction) const {
  std::optional<uint64_t> index = indexIn(instruction, kNarrowKey);
  return index ? &narrowSources[*index] : nullptr;
}

bool KernelModel::readsBlockShape() const {
  return any_of(instructions(*kernel), [](const Instruction &instruction) {
    std::optional<Marker> marker = Marker::of(&instruction);
    return marker && marker->detail > 0 &&
           is_contained({Marker::ThreadId, Marker::BlockSize}, marker->kind);
  });
}

bool KernelModel::peelLoops() {
  constexpr unsigned kIterations = 8, kMostInstructions = 40'000;
  DominatorTree dominators(*kernel);
  LoopInfo loops(dominators);
  TargetLibraryInfoImpl libraryImpl{Triple()};
  TargetLibraryInfo library(libraryImpl);
  AssumptionCache assumptions(*kernel);
  ScalarEvolution evolution(*kernel, library, assumptions, dominators, loops);

  bool peeled = false;
  SmallVector<Loop *, 4> outerFirst = loops.getLoopsInPreorder();
  for (Loop *loop : reverse(outerFirst)) {
    size_t size = 0;
    bool matters = false;
    for (BasicBlock *block : loop->blocks()) {
      size += block->size();
      if (EventSite site = eventIn(*block))
        matters |= site->is<event::SetRegisters, event::NamedBarrier>();
    }
    if (!matters || !loop->isLoopSimplifyForm() ||
        kernel->getInstructionCount() + size * kIterations > kMostInstructions)
      continue;
    ValueToValueMapTy copies;
    peelLoop(loop, kIterations, /*PeelLast=*/false, &loops, &evolution,
             dominators, &assumptions, /*PreserveLCSSA=*/true, copies);
    peeled = true;
  }
  return peeled;
}
