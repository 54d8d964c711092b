//===- ThreadFlow.cpp - Which threads of a block reach each point ---------===//

#include "Model/ThreadFlow.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"

using namespace kopt;
using namespace llvm;

/// What one thread knows about one value.
struct ThreadFlow::Lane {
  enum State { Pending, Known, Unknown } state = Pending;
  uint64_t value = 0;

  static Lane of(uint64_t value) { return {Known, value}; }
  bool is(uint64_t constant) const {
    return state == Known && value == constant;
  }
  Lane meet(Lane other) const {
    if (state == Pending)
      return other;
    return other.state == Pending || (state == Known && other.is(value))
               ? *this
               : Lane{Unknown};
  }
};

ThreadSet kopt::threadRange(unsigned begin, unsigned end) {
  return ~ThreadSet() >> (kMaxThreadsPerBlock - (end - begin)) << begin;
}

const Value *kopt::conditionOf(const BasicBlock *block) {
  const auto *branch = dyn_cast<BranchInst>(block->getTerminator());
  return branch && branch->isConditional() ? branch->getCondition() : nullptr;
}

ThreadFlow::ThreadFlow(const Sketch &sketch, std::optional<Dim3> block)
    : sketch(sketch), threadCount(block ? volume(*block) : 1),
      dominators(sketch.function()), postDominators(sketch.function()),
      loops(dominators), shape(block) {
  for (const BasicBlock *next :
       ReversePostOrderTraversal<const Function *>(&sketch.function())) {
    indices[next] = order.size();
    order.push_back(next);
    eventCalls.push_back(eventIn(*next));
  }
  findGates();
  findSlice();
  propagateConstants();
  propagateScopes();
}

const Event *ThreadFlow::eventOf(unsigned block) const {
  const CallInst *call = eventCalls[block];
  return call ? &sketch.events()[Marker::of(call)->detail] : nullptr;
}

void ThreadFlow::findGates() {
  gates.resize(order.size());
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
      // Threads enter a loop together, and those that stay count alike.
      if (!isa<PHINode>(block->front()) || loops.isLoopHeader(block))
        continue;
      const Loop *left = loops.getLoopFor(*pred_begin(block));
      bool leavesLoop = left && !left->contains(block) && left->contains(fork);
      if (leavesLoop ||
          dominators.dominates(dominators.getNode(block)->getIDom()->getBlock(),
                               fork))
        gates[indexOf(block)].push_back(condition);
    }
  }
}

void ThreadFlow::findSlice() {
  SetVector<const Value *> needed;
  for (auto [block, call] : zip(order, eventCalls)) {
    if (const Value *condition = conditionOf(block))
      needed.insert(condition);
    if (call)
      needed.insert(call->arg_begin(), call->arg_end());
  }
  for (size_t i = 0; i < needed.size(); ++i)
    if (const auto *instruction = dyn_cast<Instruction>(needed[i]))
      needed.insert(instruction->op_begin(), instruction->op_end());
  slice.resize(order.size());
  for (auto [block, instructions] : zip(order, slice))
    for (const Instruction &instruction : *block)
      if (needed.contains(&instruction)) {
        instructions.push_back(&instruction);
        lanes.try_emplace(&instruction);
      }
}

ThreadSet ThreadFlow::taking(const BasicBlock *from,
                             const BasicBlock *to) const {
  ThreadSet threads;
  for (auto [successor, takers] :
       zip_first(successors(from), taken[indexOf(from)]))
    if (successor == to)
      threads |= takers;
  return threads;
}

ThreadFlow::Lane ThreadFlow::laneOf(const Value *value, unsigned thread) const {
  if (const auto *constant = dyn_cast<ConstantInt>(value))
    return Lane::of(constant->getZExtValue());
  auto found = lanes.find(value);
  if (found == lanes.end() || found->second.unknown[thread])
    return {Lane::Unknown};
  return found->second.known[thread] ? Lane::of(found->second.values[thread])
                                     : Lane{};
}

/// Null where the result is undefined.
static std::optional<APInt> fold(unsigned opcode, const APInt &left,
                                 const APInt &right) {
  if (Instruction::isIntDivRem(opcode) && right.isZero())
    return std::nullopt;
  switch (opcode) {
  case Instruction::Add:
    return left + right;
  case Instruction::Sub:
    return left - right;
  case Instruction::Mul:
    return left * right;
  case Instruction::UDiv:
    return left.udiv(right);
  case Instruction::SDiv:
    return left.sdiv(right);
  case Instruction::URem:
    return left.urem(right);
  case Instruction::SRem:
    return left.srem(right);
  // A shift by the width or more saturates, as in PTX.
  case Instruction::Shl:
    return left.shl(right);
  case Instruction::LShr:
    return left.lshr(right);
  case Instruction::AShr:
    return left.ashr(right);
  case Instruction::And:
    return left & right;
  case Instruction::Or:
    return left | right;
  case Instruction::Xor:
    return left ^ right;
  default:
    return std::nullopt;
  }
}

ThreadFlow::Lane ThreadFlow::evaluateMarker(const CallInst &call, Marker marker,
                                            unsigned thread) const {
  if (!shape)
    return {Lane::Unknown};
  if (marker.kind == Marker::BlockSize)
    return Lane::of((*shape)[marker.detail]);
  if (marker.kind == Marker::ThreadId) {
    for (unsigned dimension = 0; dimension < marker.detail; ++dimension)
      thread /= (*shape)[dimension];
    return Lane::of(thread % (*shape)[marker.detail]);
  }
  if (marker.kind != Marker::Shuffle)
    return {Lane::Unknown};
  Lane lane = laneOf(call.getArgOperand(3), thread);
  if (lane.state != Lane::Known)
    return lane;
  unsigned source = alignDown(thread, kWarpSize) + lane.value % kWarpSize;
  if (!reached[indexOf(call.getParent())][source])
    return {Lane::Unknown};
  return laneOf(call.getArgOperand(2), source);
}

ThreadFlow::Lane ThreadFlow::evaluate(const Instruction &instruction,
                                      unsigned thread) const {
  auto operand = [&](unsigned index) {
    return laneOf(instruction.getOperand(index), thread);
  };
  if (std::optional<Marker> marker = Marker::of(&instruction))
    return evaluateMarker(cast<CallInst>(instruction), *marker, thread);
  if (isa<SelectInst>(instruction)) {
    Lane condition = operand(0);
    if (condition.state == Lane::Unknown)
      return operand(1).meet(operand(2));
    return condition.state == Lane::Known ? operand(condition.value ? 1 : 2)
                                          : condition;
  }
  if (!isa<CastInst, BinaryOperator, ICmpInst>(instruction))
    return {Lane::Unknown};

  unsigned bits = instruction.getOperand(0)->getType()->getIntegerBitWidth();
  unsigned opcode = instruction.getOpcode();
  Lane left = operand(0);
  if (isa<CastInst>(instruction)) {
    uint64_t wide = opcode == Instruction::SExt ? SignExtend64(left.value, bits)
                                                : left.value;
    return {left.state,
            wide & maskTrailingOnes<uint64_t>(
                       instruction.getType()->getIntegerBitWidth())};
  }
  Lane right = operand(1);
  if (is_contained({Instruction::And, Instruction::Mul, Instruction::Or},
                   opcode)) {
    uint64_t absorbing =
        opcode == Instruction::Or ? maskTrailingOnes<uint64_t>(bits) : 0;
    if (left.is(absorbing) || right.is(absorbing))
      return Lane::of(absorbing);
  }
  if (left.state == Lane::Pending || right.state == Lane::Pending)
    return {};
  if (left.state == Lane::Unknown || right.state == Lane::Unknown)
    return {Lane::Unknown};
  APInt a(bits, left.value), b(bits, right.value);
  if (const auto *comparison = dyn_cast<ICmpInst>(&instruction))
    return Lane::of(ICmpInst::compare(a, b, comparison->getPredicate()));
  std::optional<APInt> result = fold(opcode, a, b);
  return result ? Lane::of(result->getZExtValue()) : Lane{Lane::Unknown};
}

bool ThreadFlow::update(const Instruction &instruction,
                        const ThreadSet &threads) {
  Lanes &result = lanes.find(&instruction)->second;
  bool changed = false;
  auto merge = [&](const ThreadSet &among, auto laneFor) {
    ThreadSet open = among & ~result.unknown;
    for (unsigned thread = open.none() ? threadCount : 0; thread < threadCount;
         ++thread) {
      Lane lane = open[thread] ? laneFor(thread) : Lane{};
      bool wasKnown = result.known[thread];
      if (lane.state == Lane::Pending ||
          (wasKnown && lane.is(result.values[thread])))
        continue;
      changed = true;
      result.known[thread] = lane.state == Lane::Known && !wasKnown;
      result.unknown[thread] = !result.known[thread];
      if (result.known[thread]) {
        result.values.resize(threadCount);
        result.values[thread] = lane.value;
      }
    }
  };
  const auto *phi = dyn_cast<PHINode>(&instruction);
  if (!phi) {
    merge(threads,
          [&](unsigned thread) { return evaluate(instruction, thread); });
    return changed;
  }
  for (const Use &incoming : phi->incoming_values())
    merge(taking(phi->getIncomingBlock(incoming), phi->getParent()),
          [&](unsigned thread) { return laneOf(incoming, thread); });
  return changed;
}

bool ThreadFlow::updateSuccessors(unsigned block) {
  std::array<ThreadSet, 2> ways{reached[block], {}};
  if (const Value *condition = conditionOf(order[block])) {
    for (unsigned thread = 0; thread < threadCount; ++thread) {
      Lane lane = reached[block][thread] ? laneOf(condition, thread) : Lane{};
      ways[0][thread] = lane.state == Lane::Unknown || lane.is(1);
      ways[1][thread] = lane.state == Lane::Unknown || lane.is(0);
    }
  }
  for (auto [successor, threads] : zip_first(successors(order[block]), ways))
    reached[indexOf(successor)] |= threads;
  return std::exchange(taken[block], ways) != ways;
}

void ThreadFlow::propagateConstants() {
  reached.resize(order.size());
  taken.resize(order.size());
  reached.front() = threadRange(0, threadCount);
  for (bool changed = true; std::exchange(changed, false);) {
    for (unsigned block = 0; block < order.size(); ++block) {
      for (const Instruction *instruction : slice[block])
        changed |= update(*instruction, reached[block]);
      changed |= updateSuccessors(block);
    }
  }
}

std::optional<uint64_t>
ThreadFlow::constantFor(const Value *value, const ThreadSet &threads) const {
  if (!isEvaluated(value, threads))
    return std::nullopt;
  if (const auto *constant = dyn_cast<ConstantInt>(value))
    return constant->getZExtValue();
  const Lanes &found = lanes.find(value)->second;
  std::optional<uint64_t> result;
  for (unsigned thread = 0; thread < threadCount; ++thread) {
    if (!threads[thread] || !found.known[thread])
      continue;
    if (result && result != found.values[thread])
      return std::nullopt;
    result = found.values[thread];
  }
  return result;
}

bool ThreadFlow::isEvaluated(const Value *value,
                             const ThreadSet &threads) const {
  auto found = lanes.find(value);
  return found == lanes.end() ? isa<ConstantInt>(value)
                              : (found->second.unknown & threads).none();
}

Scope ThreadFlow::scopeOf(const Value *value) const {
  return scopes.lookup(value);
}

Scope ThreadFlow::deriveScope(const Instruction &instruction) const {
  const Lanes &computed = lanes.find(&instruction)->second;
  if (shape && computed.unknown.none()) {
    Scope scope = Scope::Block;
    std::optional<unsigned> previous;
    for (unsigned thread = 0; thread < threadCount; ++thread) {
      if (!computed.known[thread])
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

  if (std::optional<Marker> marker = Marker::of(&instruction)) {
    if (marker->kind == Marker::ThreadId)
      return Scope::Thread;
    if (marker->kind == Marker::Varying)
      return Scope(marker->detail);
    if (marker->kind == Marker::Shuffle) {
      Scope value = scopeOf(instruction.getOperand(2));
      return scopeOf(instruction.getOperand(3)) <= Scope::Warp
                 ? std::min(value, Scope::Warp)
                 : value;
    }
  }
  Scope scope = Scope::Block;
  for (const Value *operand : instruction.operands())
    scope = std::max(scope, scopeOf(operand));
  if (isa<PHINode>(instruction))
    for (const Value *gate : gatesOf(instruction.getParent()))
      scope = std::max(scope, scopeOf(gate));
  return scope;
}

void ThreadFlow::propagateScopes() {
  for (bool changed = true; std::exchange(changed, false);) {
    for (const auto &instructions : slice) {
      for (const Instruction *instruction : instructions) {
        Scope scope = deriveScope(*instruction);
        changed |= std::exchange(scopes[instruction], scope) != scope;
      }
    }
  }
}
