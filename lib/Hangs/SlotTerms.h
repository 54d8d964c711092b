//===- SlotTerms.h - The terms of the values that a run does not know -----===//

#ifndef KOPT_LIB_HANGS_SLOTTERMS_H
#define KOPT_LIB_HANGS_SLOTTERMS_H

#include "Exec/Warp.h"
#include "Hangs/SlotUses.h"
#include "Symbolic/Invariant.h"

namespace kopt::exec {

/// The terms in the executor's slots. A slot has a term only for lanes that all
/// have the same value in it.
class SlotTerms {
public:
  SlotTerms(LaunchTerms &launch, const Program &program, const SlotUses &uses);

  /// Returns a constant if the run knows the value, and an empty term if the
  /// lanes may differ.
  Term read(Warp &warp, Ref ref, Lanes lanes);
  void write(const Warp &warp, Ref ref, Term term, Lanes lanes);
  /// The term for an op whose result follows from its inputs.
  Term compute(Warp &warp, const Op &op, Lanes lanes);
  /// Forgets all terms except those of the invariant slots.
  void forgetAll() { ++epoch; }

  /// Computes a warp's values afresh, from given terms for its phis.
  class Recomputation {
  public:
    Recomputation(SlotTerms &slots, Warp &warp) : slots(slots), warp(warp) {}

    void bind(Ref ref, Term term) { known[ref.index] = term; }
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

/// The result of a shuffle or a reduction, given the terms of its inputs.
/// Returns `nullopt` if lanes may get different values, and an empty term if
/// they all get one value that has no term yet.
std::optional<Term> exchangeTerms(const Op &op, Term value, Term selector);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_SLOTTERMS_H
