//===- CountedLoops.h - Loops that are sure to end ------------------------===//
//
// A loop is *counted*, and sure to end, if each iteration tests a counter
// against a bound that does not change, and the counter moves towards the
// bound. The counter is assumed not to overflow on its way, as `scf.for` and C
// demand. Any other loop has to be run to see whether it ends.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_COUNTEDLOOPS_H
#define KOPT_LIB_HANGS_COUNTEDLOOPS_H

#include "Hangs/LaunchTerms.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"

namespace kopt::exec {

/// What each iteration adds to a counter: `constant`, and `value` if it is set.
struct Stride {
  int64_t constant = 0;
  const llvm::Value *value = nullptr;
  bool subtractsValue = false;

  /// The whole stride, given the term of `value`. Null if that is null.
  Term with(Term valueTerm, symbolic::Terms &terms) const {
    return valueTerm ? terms.add(terms.constant(constant), valueTerm,
                                 subtractsValue ? -1 : 1)
                     : valueTerm;
  }
  bool operator==(const Stride &other) const {
    return std::tie(constant, value, subtractsValue) ==
           std::tie(other.constant, other.value, other.subtractsValue);
  }
};

/// A loop that continues while `predicate` holds for `counter` and `bound`.
struct CountedLoop {
  static constexpr unsigned kFewRounds = 8;

  const llvm::Instruction *branch = nullptr;
  /// The value of the branch's condition for which the loop continues.
  bool staysIf = true;
  const llvm::Value *counter = nullptr, *bound = nullptr;
  llvm::CmpInst::Predicate predicate = {};
  Stride stride = {};
  bool countsUp = true;
  /// With some bounds, the counter overflows before it reaches them.
  bool mayOverflow = false;
  /// The number of iterations does not depend on the launch.
  bool isFixed = false;
  /// The loop is not fixed, but runs a few times at most, as one up to
  /// `min(first + 3, n)` does.
  bool isShort = false;
};

class CountedLoops {
public:
  CountedLoops(LaunchTerms &launch, const Paths &paths);

  /// Null for a loop that is not counted.
  const CountedLoop *of(const llvm::Loop *loop) const;
  /// Null unless the phi is in a loop's header, and changes by the same stride
  /// in each iteration.
  std::optional<Stride> strideOf(const llvm::PHINode &phi) const;
  /// The conditions of the branches that lead to the block, with their values.
  llvm::SmallVector<std::pair<const llvm::Value *, bool>>
  conditionsAt(const llvm::BasicBlock *block) const;

  llvm::DominatorTree dominators;
  llvm::LoopInfo loops;
  /// The loops that are neither counted nor wait loops.
  llvm::SmallVector<const llvm::Loop *> uncounted;
  bool assumesNoOverflow = false;

private:
  class Reader;
  std::optional<Stride> distanceFrom(const llvm::PHINode &phi,
                                     const llvm::Value *value,
                                     unsigned depth) const;
  std::optional<CountedLoop> findExit(const llvm::Loop &loop);
  bool provesEnd(const llvm::Loop &loop, CountedLoop &counted);

  LaunchTerms &launch;
  const Paths &paths;
  const ValueFacts &facts;
  llvm::DenseMap<const llvm::Loop *, CountedLoop> counted;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_COUNTEDLOOPS_H
