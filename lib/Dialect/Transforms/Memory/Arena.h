//===- Arena.h - The buffers of one memory, and their places --------------===//

#ifndef KOPT_DIALECT_TRANSFORMS_MEMORY_ARENA_H
#define KOPT_DIALECT_TRANSFORMS_MEMORY_ARENA_H

#include "Dialect/Transforms/Memory/BufferPass.h"
#include "kopt/Planning/Packing.h"

namespace kopt {

/// Sizes count bytes of shared memory, or columns of tensor memory.
class Arena {
public:
  Arena(const Kernel &kernel, Memory memory, KernelBuffers &analyses,
        Reporter &reporter);

  /// `buffer` indexes `origins`.
  void add(unsigned buffer, uint64_t size, uint64_t alignment);
  /// Gives each buffer its offset, here and on its op.
  PackingPlan place(llvm::StringRef layout);
  /// The best places, as they would be with the hypothetical effect.
  PackingPlan pack(std::optional<unsigned> hypothetical = std::nullopt);

  /// Remarks on the bytes that an op which kopt cannot read, or an access by
  /// other blocks, costs.
  void remarkOnObstacles(uint64_t total);

  /// What a finding says of buffers that do not fit.
  struct Overflow {
    /// Of the first buffer that ends past the capacity.
    mlir::Location location;
    std::vector<Note> notes = {};
    uint64_t padding = 0;
    /// Empty unless the layout `pack` would do.
    std::string fix = {};
  };
  Overflow explainOverflow(llvm::StringRef layout, uint64_t total);

  const BufferReuse &reuse() { return analyses.reuseOf(kernel, memory); }

  const BufferOrigins &origins;
  std::optional<uint64_t> capacity;
  std::vector<SmemBuffer> buffers;

private:
  /// Between the buffers of `origins`. It takes a solve, which is done once.
  llvm::ArrayRef<llvm::BitVector> actualConflicts();
  PackingPlan packApart(llvm::ArrayRef<llvm::BitVector> conflicts,
                        bool isForAdvice);
  /// Why the largest buffer shares no bytes with the next largest.
  void noteConflicts(std::vector<Note> &notes);

  const Kernel &kernel;
  Memory memory;
  KernelBuffers &analyses;
  Reporter &reporter;
  std::vector<std::array<unsigned, 2>> lifetimes;
  /// Each buffer's index in `origins`, and the buffers with no conflicts.
  llvm::SmallVector<unsigned> members;
  PackingProblem unshared;
  std::optional<std::vector<llvm::BitVector>> solvedConflicts;
};

} // namespace kopt

#endif // KOPT_DIALECT_TRANSFORMS_MEMORY_ARENA_H
