//===- Reuse.h - Which shared buffers may share bytes? --------------------===//
//
// Two buffers conflict if some thread can touch one while another thread, or
// the same, touches the other with no barrier between them that holds both; or
// if one is touched between two touches of the other, whose contents must last.
// Whatever keeps a buffer busy, such as a copy in flight, touches it at every
// step until it ends. docs/shared-memory.md has the rules.
//
// Threads that take the same edges form a class. For each pair of classes, two
// threads are walked through the kernel side by side (PairWalk.h), and all that
// one does between two barriers conflicts with all that the other does there.
// For example, with `use a; barrier; use b` in every thread, a and b share.
//
// The answer errs towards a conflict. A barrier orders nothing unless it is
// known who arrives at it, two threads that cannot meet go on unordered, and an
// instruction that is not understood, or a walk that grows too large, makes
// every buffer conflict with every other.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_REUSE_REUSE_H
#define KOPT_LIB_PROOFS_REUSE_REUSE_H

#include "Model/Route.h"

#include "llvm/ADT/BitVector.h"

namespace kopt {

/// What an op does to buffers. Buffers and holds are indices into the problem.
struct MemoryEffect {
  using Indices = llvm::SmallVector<unsigned, 2>;
  Indices touched;
  /// Those of `touched` that it writes, or reads, with ordinary accesses.
  Indices written, read;
  /// Those of `touched` that it reaches, or writes, through the async proxy.
  Indices touchedAsync, writtenAsync;
  bool fencesAsyncProxy = false;

  std::optional<unsigned> allocates;
  Indices frees;
  /// The buffer that it uses or frees, if there is only one that it can be.
  Indices certainlyUsed;

  Indices opensHolds, closesHolds;
  /// Joins the open group of the queue.
  Indices enqueued;
  std::optional<AsyncQueue> queue;
  bool commits = false;
  /// Waits until at most this many committed groups are in flight.
  std::optional<unsigned> waitsForAllBut;

  /// Not in the kernel: an op that advice might suggest. It is a barrier for
  /// the block if it frees nothing.
  bool hypothetical = false;
};

struct ReuseProblem {
  unsigned bufferCount = 0;
  std::vector<MemoryEffect> effects;
  /// For each hold, the buffer that it keeps busy.
  std::vector<unsigned> holds;
  /// Buffers whose address any thread may have, until it frees them.
  llvm::BitVector escaping;
  /// Buffers that other blocks of the cluster reach.
  llvm::BitVector remote;
};

struct UseAfterFree {
  unsigned buffer;
  const Event *use, *free;
};

/// What keeps two buffers apart although barriers separate their accesses.
enum class Obstacle {
  UnknownOp,
  OtherBlocks,
  EscapedAddress,
  UnfinishedWork,
  NoProxyFence
};

class ReuseAnalysis {
public:
  ReuseAnalysis(const KernelModel &model, std::optional<Dim3> block,
                const ReuseProblem &problem);

  /// A symmetric matrix, as it would be with the hypothetical effect in place.
  std::vector<llvm::BitVector>
  findConflicts(std::optional<unsigned> hypothetical = {}) const;
  /// The same, as it would be without these obstacles.
  std::vector<llvm::BitVector>
  findConflictsWithout(llvm::ArrayRef<Obstacle> obstacles) const;
  /// Null if the analysis understands every op.
  const Event *firstUnknown() const { return flow.firstUnknown(); }
  /// Whether the whole block runs the effect together, as a barrier must be
  /// run.
  bool isRunByWholeBlock(unsigned effect) const;
  std::vector<UseAfterFree> findUsesAfterFree() const;

private:
  std::vector<llvm::BitVector> solve(const ReuseProblem &variant,
                                     std::optional<unsigned> hypothetical,
                                     bool isUnderstood, int64_t &budget) const;

  const ReuseProblem &problem;
  ThreadFlow flow;
  ExpressionTable expressions;
  /// All the hypothetical runs share it.
  mutable int64_t budgetForAdvice;
  /// One for each class of threads that take the same edges.
  std::vector<Route> routes;
  /// False if there were too many classes, and one route stands for all.
  bool classesAreExact = true;
};

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REUSE_REUSE_H
