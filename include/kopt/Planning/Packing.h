//===- Packing.h - Placing buffers in as few bytes as possible ------------===//
//
// Each buffer gets an aligned offset, and two buffers that conflict must not
// overlap. The packer is deterministic: it is bounded by effort, not by time.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_PLANNING_PACKING_H
#define KOPT_PLANNING_PACKING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/Support/Error.h"

#include <optional>
#include <vector>

namespace kopt {

struct PackingProblem {
  struct Buffer {
    uint64_t sizeInBytes = 0;
    uint64_t alignment = 1;
    /// The buffers that it must not overlap, by index.
    llvm::BitVector conflicts;
  };
  std::vector<Buffer> buffers;

  /// Returns the new buffer's index.
  unsigned addBuffer(uint64_t sizeInBytes, uint64_t alignment);
  void addConflict(unsigned first, unsigned second);
  bool conflict(unsigned first, unsigned second) const;
  /// Rejects alignments that are not powers of two, and sizes that overflow.
  llvm::Error validate() const;
};

struct PackingOptions {
  /// If the default effort finds no plan that fits in this capacity, the packer
  /// searches about a hundred times as hard, and stops at the first plan that
  /// fits.
  std::optional<uint64_t> capacityInBytes;
  /// A multiple of the default effort.
  double effort = 1;
};

struct PackingPlan {
  std::vector<uint64_t> offsets;
  uint64_t sizeInBytes = 0;
  /// Whether it is proven that no plan is smaller.
  bool optimal = false;
};

/// Places the buffers in order, each after the last. Ignores conflicts.
PackingPlan bumpBuffers(const PackingProblem &problem);

/// Returns a plan that is never larger than that of `bumpBuffers`. The problem
/// must be valid.
PackingPlan packBuffers(const PackingProblem &problem,
                        const PackingOptions &options = {});

/// Checks a plan with code that shares nothing with the packer.
llvm::Error checkPacking(const PackingProblem &problem,
                         const PackingPlan &plan);

} // namespace kopt

#endif // KOPT_PLANNING_PACKING_H
