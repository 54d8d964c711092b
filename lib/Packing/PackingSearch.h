//===- PackingSearch.h - Does a set of buffers fit in a capacity? ---------===//
//
// Think of offsets as heights. In some best plan, every buffer rests at offset
// 0 or directly on a buffer that it conflicts with. The search builds such
// plans from the bottom up. A clique is a set of buffers that all conflict with
// each other. At the lowest open level, the search takes the clique with the
// least room to spare, and tries each member that can go there, or none.
// Buffers that no longer constrain each other are solved separately, and states
// that failed are remembered.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PACKING_PACKINGSEARCH_H
#define KOPT_LIB_PACKING_PACKINGSEARCH_H

#include "kopt/Planning/Packing.h"

#include "llvm/ADT/DenseMap.h"

#include <random>

namespace kopt {

class PackingSearch {
public:
  enum Outcome { Fits, Impossible, OutOfEffort };

  explicit PackingSearch(const PackingProblem &problem);

  /// No plan is smaller.
  uint64_t lowerBound() const { return bound; }
  /// Restarts with other orders until it has an answer or has made about
  /// `effort` elementary steps.
  Outcome fit(uint64_t capacityInBytes, int64_t effort);
  /// Valid after `fit` has returned `Fits`.
  std::vector<uint64_t> offsets() const;

private:
  struct Item {
    uint64_t size, alignment;
    std::vector<unsigned> neighbours, cliques;
    double priority = 0;
  };
  struct Position {
    /// Where the item would rest on the placed buffers, and the lowest offset
    /// that is still to be tried.
    uint64_t rest = 0, lowest = 0;
    bool placed = false;
  };

  void findCliques(const PackingProblem &problem);
  void findBound();
  void choosePriorities();
  uint64_t heightOf(unsigned clique) const;
  uint64_t stackedHeightOf(unsigned clique, uint64_t limit, size_t mostMembers);
  void set(unsigned item, Position position);
  void undoTo(size_t mark);
  bool changesFit(size_t mark);
  void place(unsigned item);
  bool liftAboveNeighbour(unsigned item);
  std::optional<uint64_t> raiseToNextLevel(llvm::ArrayRef<unsigned> group);
  std::vector<unsigned> chooseCandidates(llvm::ArrayRef<unsigned> group,
                                         uint64_t level);
  Outcome solveComponents(llvm::ArrayRef<unsigned> group);
  Outcome solve(llvm::ArrayRef<unsigned> group);
  Outcome branch(llvm::ArrayRef<unsigned> group);

  std::vector<Item> items;
  std::vector<std::vector<unsigned>> cliques;
  std::vector<llvm::BitVector> adjacency;
  /// The alignments that can cause padding, and 1.
  llvm::SmallVector<uint64_t> granules{1};

  std::vector<Position> positions;
  std::vector<std::pair<unsigned, Position>> trail;
  /// How often each clique has exceeded the capacity. This guides later
  /// restarts.
  std::vector<double> overflowCounts;
  /// The hash of a state, and the largest capacity that it does not fit in.
  llvm::DenseMap<uint64_t, uint64_t> failures;
  /// For each subset of a clique, the least height of a stack of it. Between
  /// uses, all entries are `kNowhere`.
  std::vector<uint64_t> stacks;
  uint64_t bound = 0, capacity = 0;
  int64_t effortLeft = 0;
  unsigned restarts = 0;
  std::mt19937_64 random;
};

} // namespace kopt

#endif // KOPT_LIB_PACKING_PACKINGSEARCH_H
