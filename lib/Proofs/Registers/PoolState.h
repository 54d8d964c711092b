//===- PoolState.h - The state of a block's warps in the search -----------===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_POOLSTATE_H
#define KOPT_LIB_PROOFS_REGISTERS_POOLSTATE_H

#include "Proofs/Registers/PoolProgram.h"

namespace kopt {

/// A cell's value: a byte, or one of these.
inline constexpr int16_t kUnwritten = -1, kUnknownByte = -2;

/// The warps of one program.
struct GroupState {
  unsigned step = 0;
  /// The warps have arrived at the barrier of their step, and are waiting.
  bool isWaiting = false;
  bool hasArrivedAtCluster = false;
  /// For each cell, what the warps last wrote since the last block-wide
  /// barrier.
  llvm::SmallVector<int16_t, 0> written = {};
  /// The latest result of each load, where it is known.
  std::map<const llvm::Value *, uint64_t> loaded = {};
};

/// The outcomes of a decision key that some group has yet to reach. `cursors`
/// has each group's position in `values`.
struct Outcomes {
  llvm::SmallVector<bool, 8> values;
  llvm::SmallVector<uint8_t, 8> cursors;
  /// One group ran too far ahead, so the others are no longer tied to it.
  bool isForgotten = false;
};

struct PoolState {
  llvm::SmallVector<GroupState, 0> groups;
  /// Warps that have arrived, by barrier and by the count that they stated.
  std::map<std::pair<unsigned, unsigned>, unsigned> arrivals;
  std::map<unsigned, Outcomes> outcomes;
  /// Each cell's value at the last block-wide barrier.
  llvm::SmallVector<int16_t, 0> cells;
  bool hasTriedAlloc = false;
  bool isReal = true;
  /// The last move of the path that led here. It is not part of the
  /// fingerprint.
  unsigned lastMove = 0;

  std::string fingerprint() const;
  /// At the end of a block-wide barrier, makes the groups' writes visible.
  void publishWrites();
  /// Removes the outcomes that no group can still reach.
  void forgetSpentOutcomes(llvm::ArrayRef<PoolProgram> programs);
};

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_POOLSTATE_H
