//===- Sketch.cpp - A kernel, reduced to what decides who runs what -------===//

#include "Model/Sketch.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopPeel.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace kopt;
using namespace llvm;

static constexpr StringLiteral kLocationKey = "location";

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

const CallInst *kopt::eventIn(const BasicBlock &block) {
  for (const Instruction &instruction : block)
    if (auto marker = Marker::of(&instruction);
        marker && marker->kind == Marker::Event)
      return cast<CallInst>(&instruction);
  return nullptr;
}

Sketch::Sketch() : module("sketch", context), builder(context) {
  context.setDiscardValueNames(true);
  kernel = Function::Create(FunctionType::get(builder.getVoidTy(), false),
                            Function::ExternalLinkage, "kernel", module);
  // The entry block is kept for variables.
  builder.SetInsertPoint(addBlock());
  BasicBlock *start = addBlock();
  builder.CreateBr(start);
  builder.SetInsertPoint(start);
}

BasicBlock *Sketch::addBlock() {
  ++blockCount;
  return BasicBlock::Create(context, "", kernel);
}

AllocaInst *Sketch::addVariable(unsigned bits) {
  IRBuilder<> atEntry(kernel->getEntryBlock().getTerminator());
  return atEntry.CreateAlloca(atEntry.getIntNTy(bits));
}

Value *Sketch::read(AllocaInst *variable) {
  return builder.CreateLoad(variable->getAllocatedType(), variable);
}

void Sketch::write(AllocaInst *variable, Value *value) {
  builder.CreateStore(
      resize(value, variable->getAllocatedType()->getIntegerBitWidth()),
      variable);
}

Value *Sketch::resize(Value *value, unsigned bits, bool isSigned) {
  return builder.CreateIntCast(value, builder.getIntNTy(bits), isSigned);
}

Value *Sketch::mark(Marker marker, unsigned bits, ArrayRef<Value *> operands) {
  ++markerCount;
  FunctionCallee callee = module.getOrInsertFunction(
      "marker" + std::to_string(bits),
      FunctionType::get(builder.getIntNTy(bits), true));
  SmallVector<Value *> arguments{builder.getInt32(marker.kind),
                                 builder.getInt32(marker.detail)};
  append_range(arguments, operands);
  return builder.CreateCall(callee, arguments);
}

unsigned Sketch::numberOf(const Twine &name) {
  return names.try_emplace(name.str(), names.size()).first->second;
}

Value *Sketch::linearThreadId() {
  Value *id = threadId(2);
  for (unsigned dimension : {1, 0}) {
    Value *scaled = builder.CreateMul(id, blockSize(dimension));
    id = builder.CreateAdd(scaled, threadId(dimension));
  }
  return id;
}

Value *Sketch::laneId() {
  return builder.CreateAnd(linearThreadId(), kWarpSize - 1);
}

Value *Sketch::input(const Twine &name, unsigned bits) {
  return mark({Marker::Input, numberOf(name)}, bits);
}

Value *Sketch::pure(const Twine &name, unsigned bits,
                    ArrayRef<Value *> operands) {
  return mark({Marker::Pure, numberOf(name)}, bits, operands);
}

Value *Sketch::load(unsigned bits, ArrayRef<Value *> address) {
  return mark({Marker::Load, 0}, bits, address);
}

Value *Sketch::varying(unsigned bits, Scope scope) {
  return mark({Marker::Varying, unsigned(scope)}, bits);
}

Value *Sketch::shuffle(StringRef mode, Value *value, Value *lane,
                       Value *clamp) {
  // The PTX ISA's rule for the source lane.
  IRBuilder<> &b = builder;
  Value *self = laneId();
  lane = b.CreateAnd(resize(lane, 32), kWarpSize - 1);
  clamp = resize(clamp, 32);
  Value *segmentMask = b.CreateAnd(b.CreateLShr(clamp, 8), kWarpSize - 1);
  Value *withinSegment = b.CreateXor(segmentMask, kWarpSize - 1);
  Value *first = b.CreateAnd(self, segmentMask);
  Value *limit = b.CreateOr(first, b.CreateAnd(clamp, withinSegment));
  Value *source = mode == "up"     ? b.CreateSub(self, lane)
                  : mode == "down" ? b.CreateAdd(self, lane)
                  : mode == "bfly"
                      ? b.CreateXor(self, lane)
                      : b.CreateOr(first, b.CreateAnd(lane, withinSegment));
  Value *inRange = mode == "up" ? b.CreateICmpSGE(source, limit)
                                : b.CreateICmpSLE(source, limit);
  return mark({Marker::Shuffle, 0}, value->getType()->getIntegerBitWidth(),
              {value, b.CreateSelect(inRange, source, self)});
}

void Sketch::addEvent(Event event, ArrayRef<Value *> operands) {
  mark({Marker::Event, unsigned(eventTable.size())}, 1, operands);
  eventTable.push_back(std::move(event));
  BasicBlock *next = addBlock();
  builder.CreateBr(next);
  builder.SetInsertPoint(next);
}

void Sketch::addBarrier(Event::Kind kind, SourceLocation location, Value *id,
                        Value *threads) {
  Value *zero = builder.getInt32(0);
  addEvent({kind, std::move(location)},
           {id ? id : zero, threads ? threads : zero});
}

void Sketch::branch(Value *condition, BasicBlock *taken, BasicBlock *otherwise,
                    SourceLocation location) {
  Metadata *index =
      ConstantAsMetadata::get(builder.getInt32(branchLocations.size()));
  branchLocations.push_back(std::move(location));
  builder.CreateCondBr(resize(condition, 1), taken, otherwise)
      ->setMetadata(kLocationKey, MDNode::get(context, index));
  builder.SetInsertPoint(addBlock());
}

void Sketch::when(Value *condition, const SourceLocation &location,
                  function_ref<void()> body) {
  BasicBlock *inside = addBlock(), *after = addBlock();
  branch(condition, inside, after, location);
  builder.SetInsertPoint(inside);
  body();
  builder.CreateBr(after);
  builder.SetInsertPoint(after);
}

SourceLocation Sketch::locationOf(const Instruction *branch) const {
  MDNode *node = branch->getMetadata(kLocationKey);
  if (!node)
    return {};
  return branchLocations[mdconst::extract<ConstantInt>(node->getOperand(0))
                             ->getZExtValue()];
}

void Sketch::jump(BasicBlock *target) {
  builder.CreateBr(target);
  builder.SetInsertPoint(addBlock());
}

void Sketch::exit() {
  builder.CreateRetVoid();
  builder.SetInsertPoint(addBlock());
}

void Sketch::trap() {
  builder.CreateUnreachable();
  builder.SetInsertPoint(addBlock());
}

bool Sketch::isTooLarge() const {
  constexpr uint64_t kMostNodes = 1'000'000;
  return markerCount + blockCount > kMostNodes;
}

/// A trap ends the whole kernel, so the other threads never miss the one that
/// takes it. Sending it back to the path that it left keeps a bounds check from
/// looking like divergence.
void Sketch::bypassTraps() {
  for (BasicBlock &block : *kernel) {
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
    Instruction *branch = fork->getTerminator();
    BasicBlock *sibling =
        branch->getSuccessor(branch->getSuccessor(0) == first);
    // A path that changes registers is a role of its own, not a failed check.
    bool isRole = false;
    for (BasicBlock *step = first; step; step = step->getSingleSuccessor())
      if (const CallInst *call = eventIn(*step))
        isRole |=
            eventTable[Marker::of(call)->detail].kind != Event::SystemCall;
    if (!isRole)
      ReplaceInstWithInst(block.getTerminator(), BranchInst::Create(sibling));
  }
}

/// Whether the loop ends only when another thread changes something.
static bool spins(const Loop &loop) {
  SetVector<const Value *> slice;
  auto addConditions = [&](bool exitsOnly) {
    for (BasicBlock *block : loop.blocks()) {
      auto *branch = dyn_cast<BranchInst>(block->getTerminator());
      if (branch && branch->isConditional() &&
          (!exitsOnly || loop.isLoopExiting(block)))
        slice.insert(branch->getCondition());
    }
  };
  addConditions(/*exitsOnly=*/true);
  bool followsControl = false;
  for (size_t i = 0; i < slice.size(); ++i) {
    const auto *instruction = dyn_cast<Instruction>(slice[i]);
    if (!instruction || !loop.contains(instruction))
      continue;
    std::optional<Marker> marker = Marker::of(instruction);
    if (marker &&
        (marker->kind == Marker::Varying || marker->kind == Marker::Load))
      return true;
    if (isa<PHINode>(instruction) &&
        instruction->getParent() != loop.getHeader() &&
        !std::exchange(followsControl, true))
      addConditions(/*exitsOnly=*/false);
    slice.insert(instruction->op_begin(), instruction->op_end());
  }
  return false;
}

void Sketch::markSpinLoops() {
  DominatorTree dominators(*kernel);
  LoopInfo loops(dominators);
  SmallVector<std::pair<BasicBlock *, SourceLocation>> found;
  for (Loop *loop : loops.getLoopsInPreorder()) {
    SmallVector<BasicBlock *> exiting;
    loop->getExitingBlocks(exiting);
    if (!exiting.empty() && spins(*loop))
      found.emplace_back(loop->getHeader(),
                         locationOf(exiting.front()->getTerminator()));
  }
  for (auto &[header, location] : found) {
    header->splitBasicBlock(header->getFirstNonPHIIt());
    builder.SetInsertPoint(header->getTerminator());
    mark({Marker::Event, unsigned(eventTable.size())}, 1);
    eventTable.push_back({Event::Wait, location});
  }
}

static void canonicalizeLoops(LoopInfo &loops, DominatorTree &dominators) {
  for (Loop *loop : SmallVector<Loop *>(loops.begin(), loops.end()))
    simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, false);
  for (Loop *loop : loops)
    formLCSSARecursively(*loop, dominators, &loops, nullptr);
}

void Sketch::finish() {
  for (BasicBlock &block : *kernel)
    if (!block.getTerminator())
      ReturnInst::Create(context, &block);
  EliminateUnreachableBlocks(*kernel);
  bypassTraps();

  SmallVector<AllocaInst *> variables;
  for (Instruction &instruction : kernel->getEntryBlock())
    if (auto *variable = dyn_cast<AllocaInst>(&instruction))
      variables.push_back(variable);
  DominatorTree dominators(*kernel);
  PromoteMemToReg(variables, dominators);
  LoopInfo loops(dominators);
  canonicalizeLoops(loops, dominators);
  markSpinLoops();
}

bool Sketch::peelLoops() {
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
      if (const CallInst *call = eventIn(*block))
        matters |=
            eventTable[Marker::of(call)->detail].kind <= Event::BarrierArrive;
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
