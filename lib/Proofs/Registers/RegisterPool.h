//===- RegisterPool.h - Can a register split hang the GPU? ----------------===//
//
// A block owns (entry count) x (warpgroups) registers per thread column and no
// more. A dealloc returns registers to that pool, an alloc waits until the pool
// has enough, and exiting returns nothing. docs/registers.md has the rules.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_REGISTERPOOL_H
#define KOPT_LIB_PROOFS_REGISTERS_REGISTERPOOL_H

#include "Hardware/LaunchBounds.h"
#include "Model/Sketch.h"

namespace kopt {

struct PoolProblem {
  LaunchBounds bounds;
  /// The count in the cubin. If null, the one that ptxas will choose.
  std::optional<unsigned> entryCount;
  SourceLocation location;
  /// Compilers copy a setmaxnreg into the branch of each warp. In PTX that
  /// cannot be told from an error, so it only blocks the proof.
  bool toleratesCopiedOps = false;
};

struct RegisterRequest {
  RegisterChange change;
  SourceLocation location;
  /// Whether some thread runs it whatever the input, so that it is not dead.
  bool certain = false;
};

struct PoolAnswer {
  PoolVerdict verdict = PoolVerdict::Unknown;
  unsigned entryCount = 0;
  std::vector<Finding> findings;
  /// The counts that each warpgroup can hold, the entry count first.
  std::vector<std::vector<unsigned>> warpgroups;
  /// The register ops that some thread may reach.
  std::vector<RegisterRequest> requests;
};

/// May peel the sketch's loops.
PoolAnswer checkRegisterPool(Sketch &sketch, const PoolProblem &problem);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_REGISTERPOOL_H
