//===- Reuse.h - Which shared buffers may share bytes? --------------------===//
//
// Two buffers conflict in two cases. First, a thread touches one and any thread
// touches the other, with no barrier in between that both threads wait at.
// Second, one buffer is touched between two touches of the other, whose
// contents must survive. Whatever keeps a buffer busy, such as a copy in
// flight, touches it at every step until it ends. docs/shared-memory.md has the
// rules.
//
// Threads that take the same edges form a class. For each pair of classes, two
// threads are walked through the kernel side by side (PairWalk.h), and all that
// one does between two barriers conflicts with all that the other does there.
// For example, with `use a; barrier; use b` in every thread, a and b can share
// bytes.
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

/// What an op does to buffers. Buffers and holds are indices into the
/// `ReuseProblem`.
struct MemoryEffect {
  using Indices = llvm::SmallVector<unsigned, 2>;
  Indices touched;
  /// The buffers in `touched` that the op writes, or reads, with ordinary
  /// accesses.
  Indices written, read;
  /// The buffers in `touched` that the op accesses, or writes, through the
  /// async proxy.
  Indices touchedAsync, writtenAsync;
  bool fencesAsyncProxy = false;

  std::optional<unsigned> allocates;
  Indices frees;
  /// The buffer that the op uses or frees, if only one buffer is possible.
  Indices certainlyUsed;

  Indices opensHolds, closesHolds;
  /// The buffers that join the open group of `queue`.
  Indices enqueued;
  std::optional<AsyncQueue> queue;
  bool commits = false;
  /// Waits until at most this many committed groups are in flight.
  std::optional<unsigned> waitsForAllBut;

  /// The op is not in the kernel, but kopt might suggest adding it. It is a
  /// block-wide barrier if it frees nothing.
  bool hypothetical = false;
};

struct ReuseProblem {
  unsigned bufferCount = 0;
  std::vector<MemoryEffect> effects;
  /// A hold keeps a buffer busy from the op that opens the hold to the op that
  /// closes it. This is the buffer of each hold.
  std::vector<unsigned> holds;
  /// Buffers whose address any thread may have, until it frees them.
  llvm::BitVector escaping;
  /// Buffers that other blocks of the cluster access.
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

  /// The symmetric matrix of conflicts, as it would be if the given
  /// hypothetical effect were added.
  std::vector<llvm::BitVector>
  findConflicts(std::optional<unsigned> hypothetical = {}) const;
  /// The same, as it would be without these obstacles.
  std::vector<llvm::BitVector>
  findConflictsWithout(llvm::ArrayRef<Obstacle> obstacles) const;
  /// Null if the analysis understands every op.
  const Event *firstUnknown() const { return flow.firstUnknown(); }
  /// Whether the whole block runs the effect together, as a barrier requires.
  bool isRunByWholeBlock(unsigned effect) const;
  std::vector<UseAfterFree> findUsesAfterFree() const;

private:
  std::vector<llvm::BitVector> solve(const ReuseProblem &variant,
                                     std::optional<unsigned> hypothetical,
                                     bool isUnderstood, int64_t &budget) const;

  const ReuseProblem &problem;
  ThreadFlow flow;
  ExpressionTable expressions;
  /// One budget for all the queries with a hypothetical effect.
  mutable int64_t budgetForAdvice;
  /// One for each class of threads that take the same edges.
  std::vector<Route> routes;
  /// False if there were too many classes, and one route represents all
  /// threads.
  bool classesAreExact = true;
};

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REUSE_REUSE_H
