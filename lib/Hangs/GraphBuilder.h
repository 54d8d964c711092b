//===- GraphBuilder.h - The state graphs of one slice of a kernel ---------===//
//
// The checks of a run keep a history, so they cannot follow a graph. But they
// can follow its paths, and only those that visit no node more than twice
// matter. A fault is at most two events, each with its address among the
// numbers of a node. To cut a cycle out before the first changes nothing
// between them. To cut one out between them only takes away barriers, waits and
// fences, so the fault remains.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_GRAPHBUILDER_H
#define KOPT_LIB_HANGS_GRAPHBUILDER_H

#include "Hangs/HangProof.h"
#include "Hangs/StateGraph.h"

namespace kopt::exec {

class GraphBuilder {
public:
  GraphBuilder(const HangProblem &problem, LaunchTerms &launch,
               const CountedLoops &loops, Depth depth);
  ~GraphBuilder();

  /// Builds the graph. All calls share one budget.
  std::vector<Obstacle> explore(Distinctions distinctions);
  /// These two are for a graph without obstacles.
  bool hasFewPaths() const;
  /// It adds the rules that the checks waive.
  bool passesChecksOnAllPaths(std::set<std::string> &assumptions);

  const Program program;
  const SlotUses uses;
  const ProofContext context;
  /// The last graph has shown that `Distinctions::stages` may help.
  bool stagesMayMatter = false;

private:
  struct Attempt;

  const HangProblem &problem;
  std::unique_ptr<LaunchValues> launchValues;
  SlotFiles files;
  SteeringWords::Places places;
  std::unique_ptr<Attempt> last;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_GRAPHBUILDER_H
