//===- Paths.h - The kernel's control flow, as a run needs it -------------===//
//
// A launch that traps proves nothing, and a wait with a timeout is treated as a
// plain wait. So the edges to traps and the timeout edges are removed here.
// Lanes that diverge at a bounds check or in a timed wait then reconverge where
// one would expect. A model with values keeps all its edges.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_PATHS_H
#define KOPT_LIB_EXEC_PATHS_H

#include "Model/KernelModel.h"

#include "llvm/ADT/DenseSet.h"

namespace kopt::exec {

struct PathBlock {
  /// Null for the one exit.
  const llvm::BasicBlock *code = nullptr;
  /// With two, the first is taken if the block's condition holds.
  llvm::SmallVector<unsigned, 2> next = {};
  /// The value of the block's condition that leads to a trap. That edge is kept
  /// only in a model with values.
  std::optional<bool> trapsIf = {};
  /// The block's immediate post-dominator. Null if some paths never end.
  std::optional<unsigned> join = {};
  /// The blocks whose branches decide whether it runs.
  llvm::SmallVector<unsigned, 2> deciders = {};
};

class Paths {
public:
  explicit Paths(const KernelModel &model);

  /// Null for a block that only a trap or a timeout leads to.
  std::optional<unsigned> indexOf(const llvm::BasicBlock *block) const;
  /// The values that can flow into a phi, each with the block that it comes
  /// from.
  llvm::SmallVector<std::pair<const llvm::Value *, unsigned>, 2>
  incoming(const llvm::PHINode &phi) const;

  /// Ordered so that each loop's blocks are contiguous and only a loop's last
  /// block jumps back. The exit comes last.
  std::vector<PathBlock> blocks;
  /// The mbarrier tests that a loop repeats until they succeed. Any other test
  /// is called a peek.
  llvm::DenseSet<const llvm::Value *> waits;
  /// The waits that are nested in another loop.
  llvm::DenseSet<const llvm::Value *> waitsInLoops;
  /// The headers of the loops that repeat the waits.
  llvm::DenseSet<const llvm::Value *> waitLoops;
  /// A wait that can time out and then continue, if there is one.
  EventSite waitWithTimeout;
  /// The reads that a loop without a barrier repeats until memory changes.
  std::vector<EventSite> spins;
  bool alwaysTraps = false;

private:
  llvm::DenseMap<const llvm::BasicBlock *, unsigned> indices;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_PATHS_H
