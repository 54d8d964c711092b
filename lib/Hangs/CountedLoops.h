//===- CountedLoops.h - Loops that are sure to end ------------------------===//
//
// A loop ends if each round tests a counter against a bound that stays as it
// is, and the counter moves towards the bound. A counter that would overflow on
// its way is taken not to, as `scf.for` and C demand. Any other loop has to be
// run.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_COUNTEDLOOPS_H
#define KOPT_LIB_HANGS_COUNTEDLOOPS_H

#include "Hangs/LaunchTerms.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"

namespace kopt::exec {

/// What a counter takes in at each round: `constant`, and `value` if it is set.
struct Stride {
  int64_t constant = 0;
  const llvm::Value *value = nullptr;
  bool subtractsValue = false;

  bool operator==(const Stride &other) const {
    return std::tie(constant, value, subtractsValue) ==
           std::tie(other.constant, other.value, other.subtractsValue);
  }
};

/// It goes on while `counter` relates to `bound` as `predicate` says.
struct CountedLoop {
  static constexpr unsigned kFewRounds = 8;

  const llvm::Instruction *branch = nullptr;
  /// The value of the branch's condition for which it goes on.
  bool staysIf = true;
  const llvm::Value *counter = nullptr, *bound = nullptr;
  llvm::CmpInst::Predicate predicate = {};
  Stride stride = {};
  bool countsUp = true;
  /// Some bounds let the counter overflow before it gets there.
  bool mayOverflow = false;
  /// The launch has no part in how often it runs.
  bool isFixed = false;
  /// If not, whether it runs a few times at most, as one up to `min(first + 3,
  /// n)` does.
  bool isShort = false;
};

class CountedLoops {
public:
  CountedLoops(LaunchTerms &launch, const Paths &paths);

  /// Null for a loop that does not count.
  const CountedLoop *of(const llvm::Loop *loop) const;
  /// Null unless the phi is that of a loop, and changes by one stride.
  std::optional<Stride> strideOf(const llvm::PHINode &phi) const;
  /// The conditions of the branches that lead to the block, with their values.
  llvm::SmallVector<std::pair<const llvm::Value *, bool>>
  conditionsAt(const llvm::BasicBlock *block) const;

  llvm::DominatorTree dominators;
  llvm::LoopInfo loops;
  /// Those that neither count nor wait.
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
