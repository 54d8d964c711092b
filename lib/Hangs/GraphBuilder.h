//===- GraphBuilder.h - The state graphs of one slice of a kernel ---------===//
//
// The ordinary checks keep a history of one run, so they cannot work on a
// graph. But they can follow its paths, and only the paths that visit no node
// more than twice matter. A fault involves at most two events, and the address
// of each is among the numbers of a node. Removing a cycle before the first
// event changes nothing between the two. Removing a cycle between them only
// takes away barriers, waits and fences, so the fault remains.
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
  /// This and `passesChecksOnAllPaths` need a graph without obstacles.
  bool hasFewPaths() const;
  /// Adds the rules that the checks waive to `assumptions`.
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
