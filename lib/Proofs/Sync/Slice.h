//===- Slice.h - The part of a kernel that one kind of run needs ----------===//
//
// As in aggressive dead code elimination, a slice starts from the events that
// matter, and takes in their operands and the branches that lead to them. A
// loop that it leaves out is taken to end.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_SLICE_H
#define KOPT_LIB_PROOFS_SYNC_SLICE_H

#include "Proofs/Sync/ValueFacts.h"

#include "llvm/ADT/BitVector.h"

namespace kopt::interpreter {

using EventSet = llvm::DenseSet<const Event *>;

struct Purpose {
  /// If false, only what can make a warp wait is run.
  bool checksAccesses = false;
  /// The stores that write the same bytes, whose values have to be compared.
  /// With any, data is followed too, as a fingerprint of how it was computed.
  EventSet comparedStores = {};
};

class Slice {
public:
  Slice(const KernelModel &model, const Paths &paths, const ValueFacts &facts,
        const Purpose &purpose);

  /// Whether the instruction has to be run. The answer for an invariant is for
  /// its value, which can be computed anywhere.
  bool has(const llvm::Value *value) const { return values.contains(value); }
  bool hasBranch(unsigned block) const { return branches[block]; }
  /// Whether anything reads the event's result.
  bool readsResult(EventSite site) const { return results.contains(site.call); }
  /// Whether the run needs this operand of an event that it has.
  bool needs(EventSite site, Operand operand) const;
  /// Whether the run keeps the value that a store or an atomic writes.
  bool keepsValue(EventSite site) const;
  /// The values that the run computes this one from.
  llvm::ArrayRef<llvm::Use>
  inputsOf(const llvm::Instruction &instruction) const;

private:
  enum Interest { None, WhereItRuns, Whole };
  Interest interestIn(EventSite site) const;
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

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_SLICE_H
