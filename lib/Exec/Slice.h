//===- Slice.h - The part of a kernel that one kind of run needs ----------===//
//
// As in aggressive dead code elimination, a slice starts from the events that
// matter, and adds their operands and the branches that lead to them. A loop
// that the slice omits is assumed to end.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_SLICE_H
#define KOPT_LIB_EXEC_SLICE_H

#include "Exec/ValueFacts.h"
#include "llvm/ADT/BitVector.h"

namespace kopt::exec {

using EventSet = llvm::DenseSet<const Event *>;

/// How much of a kernel a run follows. Each depth includes the earlier ones.
enum class Depth {
  /// The kernel's preconditions that need no other thread and no memory.
  Requirements,
  /// Everything that can make a warp wait.
  Barriers,
  /// All accesses to shared and tensor memory, and their order.
  Accesses,
  /// Everything that the kernel does. This needs a model with values.
  Values
};

struct Purpose {
  Depth depth = Depth::Barriers;
  /// Stores to the same bytes, whose values have to be compared. If there are
  /// any, data is followed too, as a fingerprint of how it was computed.
  EventSet comparedStores = {};
  /// With values: some of them may be unknown.
  bool hasUnknownValues = false;
  /// The run has a `Guide`. The slice then keeps everything that can block a
  /// warp, and omits what only the search for launches needs.
  bool isGuided = false;
  /// These are run even if no event needs them, such as the blocks of a loop
  /// that may not end.
  std::vector<const llvm::BasicBlock *> keptBlocks = {};
};

class Slice {
public:
  Slice(const KernelModel &model, const Paths &paths, const ValueFacts &facts,
        const Purpose &purpose);

  /// Whether the instruction has to be run. For an invariant, which can be
  /// computed anywhere, whether its value is needed.
  bool has(const llvm::Value *value) const { return values.contains(value); }
  bool hasBranch(unsigned block) const { return branches[block]; }
  /// Whether anything reads a result of the event.
  bool readsResult(EventSite site) const { return results.contains(site.call); }
  /// Whether the run needs this input of an event in the slice.
  bool needs(EventSite site, Input input) const;
  /// Whether the run keeps the value that a store or an atomic writes.
  bool keepsValue(EventSite site) const;
  /// The values that the run computes this one from.
  llvm::ArrayRef<llvm::Use>
  inputsOf(const llvm::Instruction &instruction) const;

private:
  enum Interest { None, WhereItRuns, Whole };
  Interest interestIn(EventSite site) const;
  bool mayOverwriteWhatIsRead(EventSite site) const;
  bool isWorthKeeping(const llvm::Value *value, bool isOfVector) const;
  void add(const llvm::Value *value);
  void addEvent(EventSite site);
  void addBlock(unsigned block);
  void close();
  bool isCheapToCompute(const llvm::Value *value, unsigned depth) const;

  const KernelModel &model;
  const Paths &paths;
  const ValueFacts &facts;
  const Purpose &purpose;
  llvm::DenseSet<const llvm::Value *> values, results;
  llvm::BitVector blocks, branches;
  std::vector<const llvm::Instruction *> pendingValues;
  std::vector<unsigned> pendingBlocks;
  bool readsShared = false;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_SLICE_H
