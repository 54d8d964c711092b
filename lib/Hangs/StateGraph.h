//===- StateGraph.h - All states that any launch of a kernel can be in ----===//

#ifndef KOPT_LIB_HANGS_STATEGRAPH_H
#define KOPT_LIB_HANGS_STATEGRAPH_H

#include "Hangs/Snapshot.h"

#include <deque>

namespace kopt::exec {

/// The part of a run from one pause to the next, which is an edge of the graph.
struct Stretch {
  /// The node that the stretch leads to. Null if the launch ends with it.
  std::optional<unsigned> target;
  OrderTrace order;
  std::vector<Decision> decisions;
  /// What is known at the end of the stretch.
  symbolic::Facts facts;
  llvm::SmallVector<bool> choices;
};

/// Why there is no proof.
struct Obstacle {
  enum Kind {
    /// No warp can continue.
    Stuck,
    /// In another schedule, a signal may belong to another phase.
    Unordered,
    /// `unproven` says what the run could not follow.
    Lost,
    /// `loop` may never end.
    Endless,
    TooLarge
  };
  /// A warp that waits, and its mbarrier if it waits on one.
  struct Waiter {
    Actor actor;
    std::optional<Place> mbarrier;
    /// The warps that are known to signal that mbarrier, or another stage of
    /// its ring.
    llvm::SmallVector<unsigned> signallers;
  };

  Kind kind;
  Unproven unproven = {};
  std::vector<Waiter> waiters = {};
  /// The stretches from the start of the launch up to the obstacle.
  std::vector<Stretch> path = {};
  const llvm::Loop *loop = nullptr;

  static Obstacle endless(const llvm::Loop *loop) {
    return {Endless, {}, {}, {}, loop};
  }
};

/// What keeps two states from sharing an invariant, beside their positions.
struct Distinctions {
  /// The sides that the states have taken at branches which depend only on the
  /// launch.
  bool launchBranches = false;
  /// All numbers of the states. This is needed for a stage that is computed
  /// from a counter, and where each stage has a word of shared memory.
  bool stages = false;
};

class StateGraph {
public:
  StateGraph(SymbolicRun &symbolic, Distinctions distinctions,
             uint64_t mostWork);

  /// Builds the graph, and returns no obstacles if no launch can hang. It stops
  /// early if the run finds a new word of shared memory to follow.
  std::vector<Obstacle> explore();
  uint64_t work() const;

  /// For each node on a path from the first, the index of the stretch that is
  /// taken.
  using Path = llvm::SmallVector<unsigned, 32>;
  /// All paths, each cut off before it reaches a node for the third time. Null
  /// if there are more than `most`.
  std::optional<std::vector<Path>> listPaths(size_t most) const;
  /// Takes a fresh run along the path. Returns false if the run leaves the
  /// path.
  bool follow(const Path &path, SymbolicRun &fresh) const;

private:
  struct Group {
    symbolic::Invariant invariant;
    /// The nodes of the group, by their `Description::numbers`.
    std::map<StateWords, unsigned> nodes;
  };
  struct Node {
    Snapshot snapshot;
    const Group *group;
    /// The node and the stretch that first led to this node.
    unsigned parent;
    Stretch entry;
    llvm::SmallVector<Stretch, 0> stretches = {};
    std::vector<LoopGraph::Place> places = {};
    bool isPending = false;
  };

  Description describe(SymbolicRun &paused) const;
  /// Finds or adds the node for the state that the run has paused in.
  unsigned addNode(unsigned parent, const Stretch &entry);
  void enqueue(unsigned node);
  void expand(unsigned node);
  bool isOver() const;
  std::optional<Obstacle> findObstacle(Pause pause) const;
  std::optional<Obstacle> checkCycles() const;
  std::optional<Obstacle> checkOrder() const;
  std::vector<Stretch> pathTo(unsigned node, const Stretch &last) const;

  SymbolicRun &symbolic;
  Run &run;
  const Distinctions distinctions;
  const uint64_t mostWork;
  llvm::unique_function<Pause()> advance;
  std::map<StateWords, Group> groups;
  std::deque<Node> nodes;
  /// The nodes to expand. Those of a group differ only in numbers, so one
  /// urgent node can find the group's invariant before the others are expanded.
  std::deque<unsigned> urgent, pending;
  std::vector<Obstacle> obstacles;
  uint64_t workAtFirstObstacle = 0;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_STATEGRAPH_H
