//===- SymbolicRun.h - A run that stands for many launches ----------------===//
//
// The executor runs the barriers, with numbers. What depends on the launch is
// unknown to it, and this guide keeps a term for each such value. At a branch
// on a term it asks the solver which sides the facts allow, and takes one of
// them.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_SYMBOLICRUN_H
#define KOPT_LIB_HANGS_SYMBOLICRUN_H

#include "Hangs/Pacing.h"
#include "Hangs/SteeringWords.h"

namespace kopt::exec {

/// What all runs of one proof share.
struct ProofContext {
  LaunchTerms &launch;
  const CountedLoops &loops;
  const Program &program;
  const SlotUses &uses;
};

/// A branch whose condition was a term.
struct Decision {
  unsigned warp = 0, fork = 0;
  Term condition;
  bool holds = false;
  /// It has not followed from the other decisions.
  bool isOpen = false;
};

class SymbolicRun : public Guide {
public:
  SymbolicRun(const ProofContext &context, Run &run,
              SteeringWords::Places &places);

  /// The run has been put into that state.
  /// Where both sides of a branch are possible, it takes those that `choices`
  /// says, and after them the true side.
  void restart(const symbolic::State &state, llvm::ArrayRef<bool> choices);

  bool hasMadeJust(llvm::ArrayRef<bool> given) const {
    return choicesMade == given.size();
  }

  void afterOp(Warp &warp, const Op &op, Lanes lanes) override;
  void beforeEvent(const Step &step) override;
  void afterEvent(const Step &step, bool isDone) override;
  std::optional<bool> decide(Warp &warp, const Op &op, Lanes lanes) override;
  void afterBothSides(Warp &warp, const Op &op, Lanes lanes) override;

  const ProofContext &context;
  Run &run;
  SlotTerms slots;
  PhaseOrder order;
  Pacing pacing;
  SteeringWords words;
  /// These four are for the stretch since the restart.
  symbolic::Facts facts;
  llvm::SmallVector<Term, 4> variables;
  llvm::SmallVector<bool> choices;
  std::vector<Decision> decisions;
  /// The sides that it has chosen where the launch alone decides.
  symbolic::Facts launchBranches;
  const Event *lastEvent = nullptr;
  /// The run has stopped at it, since data decides whether it ends.
  const llvm::Loop *endlessLoop = nullptr;
  /// An operand of a barrier was a term with several values.
  bool hasTriedValues = false;

private:
  Term makeVariable() {
    return variables.emplace_back(terms.variable(variables.size()));
  }
  /// Ends the run if no launch meets the condition.
  void assume(Term condition);
  bool choose(Term condition);
  bool isChoice(Term term);
  symbolic::Int resolveChoice(Term term);
  std::optional<symbolic::Int> tryValues(Term term);
  void afterCopy(Warp &warp, const Op &op, Lanes lanes);
  void assumeNoOverflow(Warp &warp, const Op &branch, bool holds, Lanes lanes);
  void refuseWhatDependsOnTiming(const Step &step);
  void refuseUnlessCounted(const llvm::BasicBlock *header);

  symbolic::Terms &terms;
  symbolic::Solver &solver;
  size_t choicesMade = 0;
  /// Conditions that follow from the facts, and those of them that were chosen.
  llvm::SmallDenseSet<unsigned, 16> implied, chosen;
  /// The inputs of the event in hand that have been given a number.
  llvm::SmallVector<Ref, 2> pinned;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_SYMBOLICRUN_H
