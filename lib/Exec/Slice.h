//===- Slice.h - The part of a kernel that one kind of run needs ----------===//
//
// As in aggressive dead code elimination, a slice starts from the events that
// matter, and takes in their operands and the branches that lead to them. A
// loop that it leaves out is taken to end.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_SLICE_H
#define KOPT_LIB_EXEC_SLICE_H

#include "Exec/ValueFacts.h"
#include "llvm/ADT/BitVector.h"

namespace kopt::exec {

using EventSet = llvm::DenseSet<const Event *>;

/// How much of a kernel a run follows. Each takes in those before it.
enum class Depth {
  /// Its preconditions, as far as they need no other thread and no memory.
  Requirements,
  /// All that can make a warp wait.
  Barriers,
  /// All accesses to shared and tensor memory, and their order.
  Accesses,
  /// All that it does. This takes a model with values.
  Values
};

struct Purpose {
  Depth depth = Depth::Barriers;
  /// The stores that write the same bytes, whose values have to be compared.
  /// With any, data is followed too, as a fingerprint of how it was computed.
  EventSet comparedStores = {};
  /// With values: some of them may be unknown.
  bool hasUnknownValues = false;
  /// It is for a run with a `Guide`. It then has all that can block a warp, and
  /// nothing that only a search for launches needs.
  bool isGuided = false;
  /// These are run even if no event needs them, such as the blocks of a loop
  /// that may not end.
  std::vector<const llvm::BasicBlock *> keptBlocks = {};
};

class Slice {
public:
  Slice(const KernelModel &model, const Paths &paths, const ValueFacts &facts,
        const Purpose &purpose);

  /// Whether the instruction has to be run. The answer for an invariant is for
  /// its value, which can be computed anywhere.
  bool has(const llvm::Value *value) const { return values.contains(value); }
  bool hasBranch(unsigned block) const { return branches[block]; }
  /// Whether anything reads a result of the event.
  bool readsResult(EventSite site) const { return results.contains(site.call); }
  /// Whether the run needs this input of an event that it has.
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
  bool isFree(const llvm::Value *value, unsigned depth) const;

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
