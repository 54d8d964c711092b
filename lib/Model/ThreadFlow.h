//===- ThreadFlow.h - Which threads of a block reach each point -----------===//
//
// Constant propagation over a model, run for every thread of the block at once.
// Whatever follows from the thread id is evaluated; for any other value, the
// analysis finds the scope within which threads are sure to agree. A set of
// threads may be too large but is never too small, and a constant holds for
// every launch with this block.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_THREADFLOW_H
#define KOPT_LIB_MODEL_THREADFLOW_H

#include "Model/KernelModel.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/IR/Dominators.h"

#include <bitset>

namespace kopt {

/// Indexed by linear thread id.
using ThreadSet = std::bitset<kMaxThreadsPerBlock>;

/// The threads in [begin, end).
ThreadSet threadRange(unsigned begin, unsigned end);

/// An address in shared memory, as far as it is known.
struct SharedAddress {
  /// Indexes the model's names.
  std::optional<unsigned> variable;
  std::optional<uint32_t> offset;
};

class ThreadFlow {
public:
  /// Without a block shape, nothing is known about any thread's id. The
  /// analysis evaluates branch conditions and the operands of named barriers,
  /// and with `evaluatesAllEvents` the operands of all events.
  ThreadFlow(const KernelModel &model, std::optional<Dim3> block,
             bool evaluatesAllEvents = false);

  const KernelModel &model;
  const unsigned threadCount;
  llvm::DominatorTree dominators;
  llvm::PostDominatorTree postDominators;
  llvm::LoopInfo loops;

  bool knowsThreads() const { return shape.has_value(); }
  unsigned warpCount() const {
    return llvm::divideCeil(threadCount, kWarpSize);
  }
  /// The threads of `count` warps, without those that the block does not have.
  ThreadSet warps(unsigned first, unsigned count = 1) const {
    return threadRange(first * kWarpSize,
                       std::min((first + count) * kWarpSize, threadCount));
  }

  /// In reverse post-order.
  llvm::ArrayRef<const llvm::BasicBlock *> blocks() const { return order; }
  unsigned indexOf(const llvm::BasicBlock *block) const {
    return indices.lookup(block);
  }
  EventSite eventOf(unsigned block) const { return sites[block]; }
  /// The block's instructions that a condition or an event depends on.
  llvm::ArrayRef<const llvm::Instruction *> sliceOf(unsigned block) const {
    return slice[block];
  }

  /// Null if no thread can reach an `Unknown` event.
  const Event *firstUnknown() const;

  /// The threads that may reach the block.
  const ThreadSet &reaching(unsigned block) const { return reached[block]; }
  ThreadSet taking(const llvm::BasicBlock *from,
                   const llvm::BasicBlock *to) const;

  /// The value, if it is the same constant each time that the thread gets it.
  std::optional<uint64_t> valueFor(const llvm::Value *value,
                                   unsigned thread) const;
  /// The value, if all of `threads` that compute it get the same constant.
  std::optional<uint64_t> constantFor(const llvm::Value *value,
                                      const ThreadSet &threads) const;
  /// Whether each of `threads` that computes the value gets some constant.
  bool isEvaluated(const llvm::Value *value, const ThreadSet &threads) const;
  /// A bit for each number below 64 that the value can be. Null if it can be
  /// larger.
  std::optional<uint64_t> smallValuesOf(const llvm::Value *value,
                                        const ThreadSet &threads) const;
  SharedAddress addressFor(const llvm::Value *value, unsigned thread) const;

  Scope scopeOf(const llvm::Value *value,
                const ThreadSet &threads = ~ThreadSet()) const;
  /// The conditions that select among the inputs of the block's phis.
  llvm::ArrayRef<const llvm::Value *>
  phiConditionsOf(const llvm::BasicBlock *block) const {
    return phiConditions[indexOf(block)];
  }

private:
  /// A thread in neither set has not computed the value.
  struct Lanes {
    ThreadSet known, unknown;
    std::vector<uint64_t> values;
    /// The `clock` when the value last changed, and when it was last computed.
    unsigned changedAt = 0, updatedAt = 0;
    Scope scope = Scope::Block;
    /// For a reduction: some lanes of its mask may be missing.
    bool isOpaque = false;
  };
  struct Lane;
  class Input;

  void findControlConditions();
  void findSlice(bool evaluatesAllEvents);
  void propagateConstants();
  bool update(const llvm::Instruction &instruction, unsigned block);
  bool updateSuccessors(unsigned block);
  Lane evaluateMarker(Marker marker, llvm::ArrayRef<Input> inputs,
                      unsigned bits, unsigned block, unsigned thread) const;
  void propagateScopes();
  Scope deriveScope(const llvm::Instruction &instruction) const;
  Scope scopeOfConstants(const Lanes &computed, const ThreadSet &threads) const;
  bool forgetDivergentReductions();

  std::optional<Dim3> shape;
  std::vector<const llvm::BasicBlock *> order;
  llvm::DenseMap<const llvm::BasicBlock *, unsigned> indices;
  std::vector<EventSite> sites;
  /// For each block, the conditions that select among the inputs of its phis,
  /// and, if it has a reduction, the conditions under which it runs.
  std::vector<llvm::SmallVector<const llvm::Value *, 1>> phiConditions,
      reductionGuards;
  std::vector<llvm::SmallVector<const llvm::Instruction *>> slice;
  std::vector<ThreadSet> reached;
  std::vector<unsigned> enteredAt;
  std::vector<std::array<ThreadSet, 2>> taken;
  llvm::DenseMap<const llvm::Value *, Lanes> lanes;
  unsigned clock = 0;
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_THREADFLOW_H
