//===- ThreadFlow.cpp - Which threads of a block reach each point ---------===//

#include "Model/ThreadFlow.h"

#include "Model/Arithmetic.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"

using namespace kopt;
using namespace llvm;

/// What one thread knows about one value.
struct ThreadFlow::Lane {
  enum State { Pending, Known, Unknown } state = Pending;
  uint64_t value = 0;

  static Lane of(std::optional<uint64_t> value) {
    return value ? Lane{Known, *value} : Lane{Unknown};
  }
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

/// An operand, looked up once for all threads.
class ThreadFlow::Input {
public:
  Input(const ThreadFlow &flow, const Value *value) {
    if (const auto *constant = dyn_cast<ConstantInt>(value))
      uniform = Lane::of(constant->getZExtValue());
    else if (auto found = flow.lanes.find(value); found != flow.lanes.end())
      lanes = &found->second;
  }
  Lane operator[](unsigned thread) const {
    if (!lanes || lanes->unknown[thread])
      return uniform;
    return lanes->known[thread] ? Lane::of(lanes->values[thread]) : Lane{};
  }
  unsigned changedAt() const { return lanes ? lanes->changedAt : 0; }

private:
  const Lanes *lanes = nullptr;
  Lane uniform{Lane::Unknown};
};

ThreadSet kopt::threadRange(unsigned begin, unsigned end) {
  assert(begin <= end && end <= kMaxThreadsPerBlock);
  return ~ThreadSet() >> (kMaxThreadsPerBlock - (end - begin)) << begin;
}

ThreadFlow::ThreadFlow(const KernelModel &model, std::optional<Dim3> block,
                       bool evaluatesAllEvents)
    : model(model), threadCount(block ? volume(*block) : 1),
      dominators(model.function()), postDominators(model.function()),
      loops(dominators), shape(block) {
  for (const BasicBlock *next :
       ReversePostOrderTraversal<const Function *>(&model.function())) {
    indices[next] = order.size();
    order.push_back(next);
    sites.push_back(model.eventIn(*next));
    assert(!(sites.back() && conditionOf(next)) && "an event ends its block");
  }
  findSlice(evaluatesAllEvents);
  findControlConditions();
  do {
    propagateConstants();
    propagateScopes();
  } while (forgetDivergentReductions());
}

void ThreadFlow::findSlice(bool evaluatesAllEvents) {
  SetVector<const Value *> needed;
  for (auto [block, site] : zip(order, sites)) {
    if (const Value *condition = conditionOf(block))
      needed.insert(condition);
    if (site && site->is<event::NamedBarrier>())
      needed.insert_range(inputsOf(*site.call));
    if (evaluatesAllEvents)
      for (const Instruction &instruction : *block)
        if (Marker::is(&instruction, Marker::Event))
          needed.insert_range(inputsOf(instruction));
  }
  for (size_t i = 0; i < needed.size(); ++i)
    if (const auto *instruction = dyn_cast<Instruction>(needed[i]))
      needed.insert_range(inputsOf(*instruction));
  slice.resize(order.size());
  lanes.reserve(needed.size());
  for (auto [block, instructions] : zip(order, slice))
    for (const Instruction &instruction : *block)
      if (needed.contains(&instruction)) {
        instructions.push_back(&instruction);
        lanes.try_emplace(&instruction);
      }
}

const Event *ThreadFlow::firstUnknown() const {
  for (auto [site, threads] : zip(sites, reached))
    if (site && site->is<event::Unknown>() && threads.any())
      return site.event;
  return nullptr;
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

ThreadFlow::Lane ThreadFlow::evaluateMarker(Marker marker,
                                            ArrayRef<Input> inputs,
                                            unsigned bits, unsigned block,
                                            unsigned thread) const {
  if (marker.kind == Marker::LinearThreadId)
    return Lane::of(thread);
  if (marker.kind == Marker::BlockSize)
    return Lane::of((*shape)[marker.detail]);
  if (marker.kind == Marker::ThreadId) {
    for (unsigned dimension = 0; dimension < marker.detail; ++dimension)
      thread /= (*shape)[dimension];
    return Lane::of(thread % (*shape)[marker.detail]);
  }
  Lane selector = inputs[1][thread];
  if (selector.state != Lane::Known)
    return selector;
  auto fromLane = [&](uint64_t lane) {
    unsigned source = alignDown(thread, kWarpSize) + lane % kWarpSize;
    return reached[block][source] ? inputs[0][source] : Lane{Lane::Unknown};
  };
  if (marker.kind == Marker::Shuffle)
    return fromLane(selector.value);
  std::optional<uint64_t> result;
  for (uint64_t mask = selector.value; mask; mask &= mask - 1) {
    Lane lane = fromLane(countr_zero(mask));
    if (lane.state != Lane::Known)
      return lane;
    result = result
                 ? combine(Reduction(marker.detail), *result, lane.value, bits)
                 : lane.value;
  }
  return Lane::of(selector.value >> thread % kWarpSize & 1 ? result
                                                           : std::nullopt);
}

bool ThreadFlow::update(const Instruction &instruction, unsigned block) {
  Lanes &result = lanes.find(&instruction)->second;
  if ((reached[block] & ~result.unknown).none())
    return false;
  SmallVector<Input, 3> inputs;
  unsigned newest = enteredAt[block];
  for (const Value *value : inputsOf(instruction))
    newest = std::max(newest, inputs.emplace_back(*this, value).changedAt());
  if (newest < std::exchange(result.updatedAt, ++clock))
    return false;

  bool changed = false;
  auto merge = [&](const ThreadSet &among, auto laneFor) {
    ThreadSet open = among & ~result.unknown;
    for (unsigned thread = 0; thread < threadCount; ++thread) {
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
  std::optional<Marker> marker = Marker::of(&instruction);
  if (const auto *phi = dyn_cast<PHINode>(&instruction)) {
    for (auto [input, from] : zip(inputs, phi->blocks()))
      merge(taking(from, order[block]),
            [input = input](unsigned thread) { return input[thread]; });
  } else if (isa<SelectInst>(instruction)) {
    merge(reached[block], [&](unsigned thread) {
      Lane condition = inputs[0][thread];
      if (condition.state == Lane::Unknown)
        return inputs[1][thread].meet(inputs[2][thread]);
      return condition.state == Lane::Known
                 ? inputs[condition.value ? 1 : 2][thread]
                 : condition;
    });
  } else if (std::optional<Arithmetic> op = Arithmetic::of(instruction)) {
    merge(reached[block], [&](unsigned thread) {
      Lane left = inputs.front()[thread], right = inputs.back()[thread];
      if (left.state == Lane::Known && right.state == Lane::Known)
        return Lane::of(op->apply({left.value, right.value}));
      if (left.state == Lane::Pending || right.state == Lane::Pending)
        return Lane{};
      Lane known = left.state == Lane::Known ? left : right;
      return Lane::of(known.state == Lane::Known ? op->absorb(known.value)
                                                 : std::nullopt);
    });
  } else if (shape && marker && !result.isOpaque &&
             is_contained({Marker::ThreadId, Marker::LinearThreadId,
                           Marker::BlockSize, Marker::Shuffle, Marker::Reduce},
                          marker->kind)) {
    unsigned bits = instruction.getType()->getIntegerBitWidth();
    merge(reached[block], [&](unsigned thread) {
      return evaluateMarker(*marker, inputs, bits, block, thread);
    });
  } else {
    result.unknown |= reached[block];
    result.known.reset();
    changed = true;
  }
  if (changed)
    result.changedAt = ++clock;
  return changed;
}

bool ThreadFlow::updateSuccessors(unsigned block) {
  std::array<ThreadSet, 2> ways{reached[block], {}};
  if (const Value *condition = conditionOf(order[block])) {
    Input input(*this, condition);
    for (unsigned thread = 0; thread < threadCount; ++thread) {
      Lane lane = reached[block][thread] ? input[thread] : Lane{};
      ways[0][thread] = lane.state == Lane::Unknown || lane.is(1);
      ways[1][thread] = lane.state == Lane::Unknown || lane.is(0);
    }
  }
  if (std::exchange(taken[block], ways) == ways)
    return false;
  for (auto [successor, threads] : zip_first(successors(order[block]), ways)) {
    reached[indexOf(successor)] |= threads;
    enteredAt[indexOf(successor)] = ++clock;
  }
  return true;
}

void ThreadFlow::propagateConstants() {
  reached.resize(order.size());
  enteredAt.resize(order.size(), clock);
  taken.resize(order.size());
  reached.front() = threadRange(0, threadCount);
  for (bool changed = true; std::exchange(changed, false);) {
    for (unsigned block = 0; block < order.size(); ++block) {
      for (const Instruction *instruction : slice[block])
        changed |= update(*instruction, block);
      changed |= updateSuccessors(block);
    }
  }
}

std::optional<uint64_t> ThreadFlow::valueFor(const Value *value,
                                             unsigned thread) const {
  Lane lane = Input(*this, value)[thread];
  return lane.state == Lane::Known ? std::optional(lane.value) : std::nullopt;
}

std::optional<uint64_t>
ThreadFlow::constantFor(const Value *value, const ThreadSet &threads) const {
  if (!isEvaluated(value, threads))
    return std::nullopt;
  if (const auto *constant = dyn_cast<ConstantInt>(value))
    return constant->getZExtValue();
  const Lanes &found = lanes.find(value)->second;
  ThreadSet computing = threads & found.known;
  std::optional<uint64_t> result;
  for (unsigned thread = 0; thread < threadCount; ++thread) {
    if (!computing[thread])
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
