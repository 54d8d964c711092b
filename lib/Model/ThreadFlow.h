//===- ThreadFlow.h - Which threads of a block reach each point -----------===//
//
// Constant propagation over a sketch, run for every thread of the block at
// once. Whatever follows from the thread id is evaluated; for the rest, the
// analysis tells how many threads are sure to agree.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_THREADFLOW_H
#define KOPT_LIB_MODEL_THREADFLOW_H

#include "Model/Sketch.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/IR/Dominators.h"

#include <bitset>

namespace kopt {

/// Indexed by linear thread id.
using ThreadSet = std::bitset<kMaxThreadsPerBlock>;

/// The threads in [begin, end).
ThreadSet threadRange(unsigned begin, unsigned end);

class ThreadFlow {
public:
  /// Without a block shape, nothing is known about any thread's id.
  ThreadFlow(const Sketch &sketch, std::optional<Dim3> block);

  const Sketch &sketch;
  const unsigned threadCount;
  llvm::DominatorTree dominators;
  llvm::PostDominatorTree postDominators;
  llvm::LoopInfo loops;

  bool knowsThreads() const { return shape.has_value(); }
  /// In reverse post-order.
  llvm::ArrayRef<const llvm::BasicBlock *> blocks() const { return order; }
  unsigned indexOf(const llvm::BasicBlock *block) const {
    return indices.lookup(block);
  }
  /// Null if the block has none.
  const Event *eventOf(unsigned block) const;
  const llvm::CallInst *eventCallOf(unsigned block) const {
    return eventCalls[block];
  }

  /// The threads that may get there.
  const ThreadSet &reaching(unsigned block) const { return reached[block]; }
  ThreadSet taking(const llvm::BasicBlock *from,
                   const llvm::BasicBlock *to) const;

  /// The value, if all of `threads` that compute it get the same constant.
  std::optional<uint64_t> constantFor(const llvm::Value *value,
                                      const ThreadSet &threads) const;
  /// Whether each of `threads` that computes it gets some constant.
  bool isEvaluated(const llvm::Value *value, const ThreadSet &threads) const;
  Scope scopeOf(const llvm::Value *value) const;
  /// The conditions that select among the inputs of the block's phis.
  llvm::ArrayRef<const llvm::Value *>
  gatesOf(const llvm::BasicBlock *block) const {
    return gates[indexOf(block)];
  }

private:
  /// A thread in neither set has not computed the value.
  struct Lanes {
    ThreadSet known, unknown;
    std::vector<uint64_t> values;
  };
  struct Lane;

  void findGates();
  void findSlice();
  void propagateConstants();
  bool update(const llvm::Instruction &instruction, const ThreadSet &threads);
  bool updateSuccessors(unsigned block);
  Lane laneOf(const llvm::Value *value, unsigned thread) const;
  Lane evaluate(const llvm::Instruction &instruction, unsigned thread) const;
  Lane evaluateMarker(const llvm::CallInst &call, Marker marker,
                      unsigned thread) const;
  void propagateScopes();
  Scope deriveScope(const llvm::Instruction &instruction) const;

  std::optional<Dim3> shape;
  std::vector<const llvm::BasicBlock *> order;
  llvm::DenseMap<const llvm::BasicBlock *, unsigned> indices;
  std::vector<const llvm::CallInst *> eventCalls;
  std::vector<llvm::SmallVector<const llvm::Value *, 1>> gates;
  /// For each block, the instructions that a branch or an event depends on.
  std::vector<llvm::SmallVector<const llvm::Instruction *>> slice;
  std::vector<ThreadSet> reached;
  std::vector<std::array<ThreadSet, 2>> taken;
  llvm::DenseMap<const llvm::Value *, Lanes> lanes;
  llvm::DenseMap<const llvm::Value *, Scope> scopes;
};

/// Null unless the block ends in a two-way branch.
const llvm::Value *conditionOf(const llvm::BasicBlock *block);

} // namespace kopt

#endif // KOPT_LIB_MODEL_THREADFLOW_H
