//===- SlotTerms.h - The terms of the values that a run does not know -----===//

#ifndef KOPT_LIB_HANGS_SLOTTERMS_H
#define KOPT_LIB_HANGS_SLOTTERMS_H

#include "Exec/Warp.h"
#include "Hangs/SlotUses.h"
#include "Symbolic/Invariant.h"

namespace kopt::exec {

/// A slot has a term only if all lanes in question have one value in it.
class SlotTerms {
public:
  SlotTerms(LaunchTerms &launch, const Program &program, const SlotUses &uses);

  /// A constant if the run knows the value. None if the lanes may differ.
  Term read(Warp &warp, Ref ref, Lanes lanes);
  void write(const Warp &warp, Ref ref, Term term, Lanes lanes);
  /// For an op whose result follows from its inputs.
  Term compute(Warp &warp, const Op &op, Lanes lanes);
  /// It keeps those of the invariants.
  void forgetAll() { ++epoch; }

  /// Computes a warp's values afresh, from given terms for its phis.
  class Recomputation {
  public:
    Recomputation(SlotTerms &slots, Warp &warp) : slots(slots), warp(warp) {}

    void give(Ref ref, Term term) { known[ref.index] = term; }
    Term read(Ref ref, Lanes lanes);
    Term read(const llvm::Value *value, Lanes lanes);

  private:
    SlotTerms &slots;
    Warp &warp;
    llvm::SmallDenseMap<unsigned, Term, 16> known;
  };

private:
  struct Entry {
    Term term;
    Lanes lanes = 0;
    uint32_t epoch = 0;
  };

  Entry &entryOf(const Warp &warp, Ref ref);
  Term apply(const Warp &warp, const Op &op,
             llvm::function_ref<Term(Ref)> input);
  Term readInvariant(Warp &warp, Ref ref, Lanes lanes);

  LaunchTerms &launch;
  const Program &program;
  const SlotUses &uses;
  /// By file, and then by warp or block.
  std::array<std::vector<Entry>, 2> entries;
  uint32_t epoch = 1;
};

/// For a shuffle or a reduction, with the terms of its inputs. Null if lanes
/// may get different values, and none if they get one that has no term yet.
std::optional<Term> exchangeTerms(const Op &op, Term value, Term selector);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_SLOTTERMS_H
