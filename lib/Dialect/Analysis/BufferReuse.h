//===- BufferReuse.h - An MLIR kernel's buffers, as a reuse problem -------===//

#ifndef KOPT_LIB_DIALECT_ANALYSIS_BUFFERREUSE_H
#define KOPT_LIB_DIALECT_ANALYSIS_BUFFERREUSE_H

#include "Dialect/Analysis/BufferOrigins.h"
#include "Proofs/Reuse/Reuse.h"

namespace kopt {

/// An op that the kernel lacks, and that might let buffers share bytes.
struct Suggestion {
  /// The suggested op would be inserted before this op.
  mlir::Operation *before;
  /// The buffer to deallocate. Null if the suggestion is a barrier.
  std::optional<unsigned> frees;
  /// Its hypothetical effect in the problem.
  unsigned effect = 0;
};

/// Buffers keep the indices that `origins` gives them.
class BufferReuse {
public:
  BufferReuse(const Kernel &kernel, const BufferOrigins &origins,
              mlir::SymbolTableCollection &symbols);

  const ReuseAnalysis &analysis() const { return *reuse; }
  llvm::ArrayRef<Suggestion> suggestions() const { return suggested; }
  /// Whether other blocks reach the buffer, and whether its address goes where
  /// kopt cannot follow.
  bool isRemote(unsigned buffer) const { return problem.remote[buffer]; }
  bool escapes(unsigned buffer) const { return problem.escaping[buffer]; }
  /// A TMA load into the buffer that no kopt.ring.dealloc shows to have ended.
  /// May be null.
  mlir::Operation *fillOf(unsigned buffer) const {
    return fills.lookup(buffer);
  }

private:
  llvm::DenseMap<unsigned, mlir::Operation *> fills;
  ReuseProblem problem;
  std::unique_ptr<KernelModel> model;
  std::vector<Suggestion> suggested;
  std::optional<ReuseAnalysis> reuse;
};

/// For each buffer, the half-open range of ops in program order that spans its
/// uses, and the whole of any loop that it lives through. The ranges are only
/// for drawing, and no proof depends on them.
std::vector<std::array<unsigned, 2>>
drawnLifetimes(const Kernel &kernel, const BufferOrigins &origins);

} // namespace kopt

#endif // KOPT_LIB_DIALECT_ANALYSIS_BUFFERREUSE_H
