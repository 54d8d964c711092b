//===- OrderProof.cpp - Orderings that hold on every path of a graph ------===//

#include "Hangs/OrderProof.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

/// Each relay, with its listeners: the holders that it informs. A relay is a
/// holder that is no warp and has no `Need`.
using Relays = std::map<unsigned, SmallSetVector<unsigned, 8>>;

/// For each holder, a row with a bit for each fact that it does not know.
class UnknownFacts {
public:
  explicit UnknownFacts(const OrderGraph &graph)
      : holders(graph.holders), rowWords(rowWordsFor(graph)),
        words(holders * rowWords) {}

  static size_t rowWordsFor(const OrderGraph &graph) {
    return divideCeil(graph.facts, kWordBits);
  }

  /// False for a need that is not met.
  bool apply(const OrderStep &step, const OrderGraph &graph) {
    auto [kind, first, second] = step;
    switch (kind) {
    case OrderStep::Inform:
      for (size_t word = 0; word < rowWords; ++word)
        at(second, word) &= at(first, word);
      return true;
    case OrderStep::Occur:
      for (uint64_t &word : columnOf(first))
        word |= maskOf(first);
      if (second != OrderStep::kNobody)
        columnOf(first)[second] &= ~maskOf(first);
      return true;
    case OrderStep::Copy:
      for (auto [to, from] : zip(columnOf(second), columnOf(first)))
        to = (to & ~maskOf(second)) | (from >> first % kWordBits & 1)
                                          << second % kWordBits;
      return true;
    case OrderStep::Watch:
      return true;
    case OrderStep::Need:
    case OrderStep::NeedIfWatched:
      return none_of(graph.groups[first], [&, holder = second](unsigned fact) {
        return columnOf(fact)[holder] & maskOf(fact);
      });
    }
    llvm_unreachable("every kind is listed");
  }

  /// Lets each relay know whatever all its listeners know, which is harmless.
  /// Otherwise the first pass over a ring would have nothing in common with the
  /// later ones.
  void spreadCommonKnowledge(const Relays &relays) {
    for (const auto &[relay, listeners] : reverse(relays))
      for (size_t word = 0; word < rowWords; ++word) {
        uint64_t missed = 0;
        for (unsigned listener : listeners)
          missed |= at(listener, word);
        at(relay, word) &= missed;
      }
  }

  /// Joins with the state of another path. Returns false if nothing changes.
  bool include(const UnknownFacts &other) {
    uint64_t added = 0;
    for (auto [own, theirs] : zip(words, other.words)) {
      added |= theirs & ~own;
      own |= theirs;
    }
    return added;
  }

private:
  static constexpr unsigned kWordBits = 64;

  uint64_t &at(unsigned holder, size_t word) {
    return words[word * holders + holder];
  }
  /// For each holder, the word that has the fact's bit.
  MutableArrayRef<uint64_t> columnOf(unsigned fact) {
    return {&at(0, fact / kWordBits), holders};
  }
  static uint64_t maskOf(unsigned fact) {
    return uint64_t(1) << fact % kWordBits;
  }

  size_t holders, rowWords;
  /// By columns, as most steps change one fact for all holders.
  std::vector<uint64_t> words;
};

/// Finds the edges that lie on a path with a `Watch` of one group.
class WatchedEdges {
public:
  WatchedEdges(const OrderGraph &graph, unsigned group)
      : group(group), isAfter(graph.edges.size()), isBefore(isAfter) {
    for (bool changed = true; std::exchange(changed, false);)
      for (auto [node, edges] : enumerate(graph.edges))
        for (const OrderGraph::Edge &edge : edges) {
          auto mark = [&](BitVector &marks, unsigned next, bool holds) {
            changed |= holds && !marks[next];
            marks[next] = marks[next] || holds;
          };
          mark(isBefore, node, leadsToWatch(edge));
          if (edge.target)
            mark(isAfter, *edge.target, isAfter[node] || watches(edge));
        }
  }

  bool has(unsigned node, const OrderGraph::Edge &edge) const {
    return isAfter[node] || leadsToWatch(edge);
  }

private:
  bool watches(const OrderGraph::Edge &edge) const {
    return any_of(edge.steps, [&](const OrderStep &step) {
      return step.kind == OrderStep::Watch && step.first == group;
    });
  }
  bool leadsToWatch(const OrderGraph::Edge &edge) const {
    return (edge.target && isBefore[*edge.target]) || watches(edge);
  }

  unsigned group;
  BitVector isAfter, isBefore;
};

} // namespace

static Relays findRelays(const OrderGraph &graph) {
  Relays relays;
  BitVector hasNeed(graph.holders);
  for (ArrayRef<OrderGraph::Edge> edges : graph.edges)
    for (const OrderGraph::Edge &edge : edges)
      for (auto [kind, first, second] : edge.steps)
        if (kind == OrderStep::Need || kind == OrderStep::NeedIfWatched)
          hasNeed.set(second);
        else if (kind == OrderStep::Inform && first >= graph.warps)
          relays[first].insert(second);
  for (unsigned holder : hasNeed.set_bits())
    relays.erase(holder);
  return relays;
}

uint64_t exec::memoryFor(const OrderGraph &graph) {
  return graph.edges.size() * graph.holders * UnknownFacts::rowWordsFor(graph) *
         sizeof(uint64_t);
}

std::optional<UnmetNeed> exec::findUnmetNeed(const OrderGraph &graph) {
  std::vector<std::optional<UnknownFacts>> states(graph.edges.size());
  states[0].emplace(graph);
  Relays relays = findRelays(graph);
  std::map<unsigned, WatchedEdges> watched;
  // A sweep goes on to the last node before it starts again.
  BitVector pending(states.size());
  pending.set(0);
  while (pending.any()) {
    for (unsigned node : pending.set_bits()) {
      pending.reset(node);
      for (auto [index, edge] : enumerate(graph.edges[node])) {
        UnknownFacts state = *states[node];
        for (auto [place, step] : enumerate(edge.steps))
          if (!state.apply(step, graph) &&
              (step.kind == OrderStep::Need ||
               watched.try_emplace(step.first, graph, step.first)
                   .first->second.has(node, edge)))
            return UnmetNeed{node, unsigned(index), unsigned(place)};
        if (!edge.target)
          continue;
        state.spreadCommonKnowledge(relays);
        std::optional<UnknownFacts> &next = states[*edge.target];
        if (!next)
          next = std::move(state);
        else if (!next->include(state))
          continue;
        pending.set(*edge.target);
      }
    }
  }
  return std::nullopt;
}
