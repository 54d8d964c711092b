//===- Cycles.cpp - Proving that no path of a state graph is endless ------===//

#include "Hangs/Cycles.h"

#include "llvm/ADT/SCCIterator.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

/// A node with the edges that remain. The root has an edge to every other.
struct Vertex {
  const LoopGraph::Node *node = nullptr;
  SmallVector<Vertex *, 2> next = {};
};

} // namespace

template <>
struct llvm::GraphTraits<Vertex *> {
  using NodeRef = Vertex *;
  using ChildIteratorType = Vertex **;

  // NOLINTBEGIN(readability-identifier-naming)
  static NodeRef getEntryNode(Vertex *root) { return root; }
  static ChildIteratorType child_begin(NodeRef own) {
    return own->next.begin();
  }
  static ChildIteratorType child_end(NodeRef own) { return own->next.end(); }
  // NOLINTEND(readability-identifier-naming)
};

/// The innermost loop that the warp is in throughout the component.
static const Loop *commonLoopOf(ArrayRef<Vertex *> component, size_t warp) {
  const Loop *common = component.front()->node->places[warp].loop;
  for (const Vertex *vertex : component)
    while (common && !common->contains(vertex->node->places[warp].loop))
      common = common->getParentLoop();
  return common;
}

/// Removes the edges that start an iteration of a counted loop which a warp
/// never leaves. Returns null if it has removed any, and otherwise a loop to
/// blame for the cycle.
static const Loop *removeCountedRounds(ArrayRef<Vertex *> component,
                                       const CountedLoops &loops) {
  const Loop *blamed = loops.uncounted.front();
  bool hasRemoved = false;
  for (size_t warp = 0; warp < component.front()->node->places.size(); ++warp) {
    const Loop *common = commonLoopOf(component, warp);
    for (Vertex *vertex : component) {
      auto [loop, startsRound, hasLanesBehind] = vertex->node->places[warp];
      if (!startsRound || hasLanesBehind)
        continue;
      if (loop == common && loops.of(loop)) {
        vertex->next.clear();
        hasRemoved = true;
      } else if (!loops.of(loop)) {
        blamed = loop;
      }
    }
  }
  return hasRemoved ? nullptr : blamed;
}

const Loop *exec::findEndlessLoop(const LoopGraph &graph,
                                  const CountedLoops &loops) {
  std::vector<Vertex> vertices(graph.nodes.size());
  Vertex root;
  for (auto [node, vertex] : zip(graph.nodes, vertices)) {
    vertex.node = &node;
    for (unsigned next : node.next)
      vertex.next.push_back(&vertices[next]);
    root.next.push_back(&vertex);
  }
  while (true) {
    std::vector<std::vector<Vertex *>> cyclic;
    for (auto component = scc_begin(&root); !component.isAtEnd(); ++component)
      if (component.hasCycle())
        cyclic.push_back(*component);
    if (cyclic.empty())
      return nullptr;
    for (ArrayRef<Vertex *> component : cyclic)
      if (const Loop *endless = removeCountedRounds(component, loops))
        return endless;
  }
}
