//===- SymbolicRun.h - A run that represents many launches ----------------===//
//
// The executor runs the barriers with concrete numbers. A value that depends on
// the launch is unknown to the executor, and this guide keeps a term for it. At
// a branch on a term, the guide asks the solver which sides the facts allow,
// and takes one of them.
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
  /// Both sides were possible: the outcome did not follow from the facts.
  bool isOpen = false;
};

class SymbolicRun : public Guide {
public:
  SymbolicRun(const ProofContext &context, Run &run,
              SteeringWords::Places &places);

  /// Must be called when the run has been put into `state`. Where both sides of
  /// a branch are possible, the run then takes the sides in `choices`, and
  /// after those the true side.
  void restart(const symbolic::State &state, llvm::ArrayRef<bool> choices);

  bool hasMadeExactly(llvm::ArrayRef<bool> given) const {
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
  /// The sides that the run has chosen at branches which depend only on the
  /// launch.
  symbolic::Facts launchBranches;
  const Event *lastEvent = nullptr;
  /// The loop at which the run has stopped, since data decides whether it ends.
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
  /// The inputs of the current event whose terms have been replaced by numbers.
  llvm::SmallVector<Ref, 2> madeConcrete;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_SYMBOLICRUN_H
