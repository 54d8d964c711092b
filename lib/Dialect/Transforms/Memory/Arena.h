//===- Arena.h - The buffers of one memory, and their offsets -------------===//

#ifndef KOPT_DIALECT_TRANSFORMS_MEMORY_ARENA_H
#define KOPT_DIALECT_TRANSFORMS_MEMORY_ARENA_H

#include "Dialect/Transforms/Memory/BufferPass.h"
#include "kopt/Planning/Packing.h"

namespace kopt {

/// The region that holds a kernel's buffers in one memory. Sizes are in bytes
/// for shared memory, and in columns for tensor memory.
class Arena {
public:
  Arena(const Kernel &kernel, Memory memory, KernelBuffers &analyses,
        Reporter &reporter);

  /// `buffer` indexes `origins`.
  void add(unsigned buffer, uint64_t size, uint64_t alignment);
  /// Gives each buffer its offset, here and on its op.
  PackingPlan place(llvm::StringRef layout);
  /// The best offsets, optionally as if a suggested op's effect were present.
  PackingPlan pack(std::optional<unsigned> hypothetical = std::nullopt);

  /// Emits a remark on the bytes that are lost because kopt cannot analyse an
  /// op, or because other blocks access a buffer.
  void remarkOnObstacles(uint64_t total);

  /// What a finding says of buffers that do not fit.
  struct Overflow {
    /// The location of the first buffer that ends past the capacity.
    mlir::Location location;
    std::vector<Note> notes = {};
    uint64_t padding = 0;
    /// Empty unless the layout `pack` would make the buffers fit.
    std::string fix = {};
  };
  Overflow explainOverflow(llvm::StringRef layout, uint64_t total);

  const BufferReuse &reuse() { return analyses.reuseOf(kernel, memory); }

  const BufferOrigins &origins;
  std::optional<uint64_t> capacity;
  std::vector<SmemBuffer> buffers;

private:
  /// The conflicts between the buffers of `origins`, computed once.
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
  /// Each buffer's index in `origins`, and the packing problem before any
  /// conflicts are added.
  llvm::SmallVector<unsigned> members;
  PackingProblem unshared;
  std::optional<std::vector<llvm::BitVector>> solvedConflicts;
};

} // namespace kopt

#endif // KOPT_DIALECT_TRANSFORMS_MEMORY_ARENA_H
