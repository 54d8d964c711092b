//===- StateGraph.h - All states that the launches of a kernel can be in --===//

#ifndef KOPT_LIB_HANGS_STATEGRAPH_H
#define KOPT_LIB_HANGS_STATEGRAPH_H

#include "Hangs/Snapshot.h"

#include <deque>

namespace kopt::exec {

/// From one pause of a run to the next.
struct Stretch {
  /// Null if the launch ends with it.
  std::optional<unsigned> target;
  OrderTrace order;
  std::vector<Decision> decisions;
  /// What is known at its end.
  symbolic::Facts facts;
  llvm::SmallVector<bool> choices;
};

/// Why there is no proof.
struct Obstacle {
  enum Kind {
    /// No warp can go on.
    Stuck,
    /// Another schedule may count a signal for another phase.
    Unordered,
    /// `doubt` says what the run could not follow.
    Lost,
    /// `loop` may never end.
    Endless,
    TooLarge
  };
  /// A warp that waits, and on which mbarrier, if on any.
  struct Waiter {
    Actor actor;
    std::optional<Place> mbarrier;
    /// The warps that are known to signal it, or the other stages of its ring.
    llvm::SmallVector<unsigned> signallers;
  };

  Kind kind;
  Doubt doubt = {};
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
  /// The sides that they have taken at branches which the launch alone decides.
  bool launchBranches = false;
  /// All their numbers. A stage that is computed from a counter needs this, and
  /// so does a word of shared memory that each stage has.
  bool stages = false;
};

class StateGraph {
public:
  StateGraph(SymbolicRun &symbolic, Distinctions distinctions,
             uint64_t mostWork);

  /// None if no launch can hang. It stops early if the run finds a new word of
  /// shared memory to follow.
  std::vector<Obstacle> explore();
  uint64_t work() const;

  /// From the first node on, the index of the stretch that it takes at each.
  using Path = llvm::SmallVector<unsigned, 32>;
  /// All paths, each as far as it goes before it comes to a node for the third
  /// time. Null if there are more than `most`.
  std::optional<std::vector<Path>> listPaths(size_t most) const;
  /// Takes a fresh run along the path. False if it does anything else.
  bool follow(const Path &path, SymbolicRun &fresh) const;

private:
  struct Group {
    symbolic::Invariant invariant;
    /// By their numbers.
    std::map<StateWords, unsigned> nodes;
  };
  struct Node {
    Snapshot snapshot;
    const Group *group;
    /// The node that first led to it, and how.
    unsigned parent;
    Stretch entry;
    llvm::SmallVector<Stretch, 0> stretches = {};
    std::vector<LoopGraph::Place> places = {};
    bool isPending = false;
  };

  Description describe(SymbolicRun &paused) const;
  /// For the state that the run has paused in.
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
  /// The nodes of a group differ only in numbers, so one of them can find its
  /// invariant. The others wait for that.
  std::deque<unsigned> urgent, pending;
  std::vector<Obstacle> obstacles;
  uint64_t workAtFirstObstacle = 0;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_STATEGRAPH_H
