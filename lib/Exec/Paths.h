//===- Paths.h - The kernel's control flow, as a run needs it -------------===//
//
// A launch that traps proves nothing, and a wait that gives up counts as a
// wait. So both kinds of edge are left out here. Without them, the lanes that
// part at a bounds check, or in a wait with a timeout, rejoin where one would
// expect. For a model with values, all edges stay.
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
  /// The value of the block's condition for which it traps. That way is
  /// left out, except with values.
  std::optional<bool> trapsIf = {};
  /// Where all ways out of it meet. Null if some never end.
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

  /// In an order in which only a loop's last block goes back, and in which each
  /// loop's blocks stand together. The exit is the last.
  std::vector<PathBlock> blocks;
  /// The tests that a loop repeats until they succeed. Any other is a peek.
  llvm::DenseSet<const llvm::Value *> waits;
  /// Those of them that stand in another loop.
  llvm::DenseSet<const llvm::Value *> waitsInLoops;
  /// The headers of the loops that repeat them.
  llvm::DenseSet<const llvm::Value *> waitLoops;
  /// One of them that can give up, and then goes on.
  EventSite impatientWait;
  /// The reads that a loop without a barrier repeats until memory changes.
  std::vector<EventSite> spins;
  bool alwaysTraps = false;

private:
  llvm::DenseMap<const llvm::BasicBlock *, unsigned> indices;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_PATHS_H
