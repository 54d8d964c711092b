//===- RegisterPool.h - Can a register split hang the GPU? ----------------===//
//
// The hardware. Each thread starts with the kernel's entry register count.
// Warps whose index is equal modulo 4 share a pool of (entry register count) x
// (number of those warps) registers per lane, and no more. A dealloc
// (setmaxnreg.dec) returns one warp's registers to its pool, an alloc
// (setmaxnreg.inc) waits until that pool has enough, and exiting returns
// nothing. With 168 at entry, warpgroups at 40, 232 and 232 use all 504, and at
// 40, 240 and 240 one alloc waits forever.
//
// The claim. `safe` means that on no input and in no schedule an alloc waits
// forever, a change goes the wrong way, or printf runs with too few registers.
// It assumes that the kernel would end if no alloc ever waited, that all
// arrivals at one phase of a barrier state the same count, and that there is no
// data race.
//
// The method. Each group of warps that move together gets a program: the steps
// of its route that affect the pools (PoolProgram.h). A search then runs all
// the programs against each other (PoolSearch.h). Whatever is not known adds
// runs and never removes one: a test may go either way, and a wait may last
// until all else has stopped. So if no run fails, no launch does. A run that
// fails may not be real, and is an error only if every run fails, or if there
// are arguments for which it is sure to happen (FailingInputs.h). Otherwise the
// answer is unknown.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_REGISTERPOOL_H
#define KOPT_LIB_PROOFS_REGISTERS_REGISTERPOOL_H

#include "Hardware/LaunchBounds.h"
#include "Model/KernelModel.h"

namespace kopt {

struct PoolProblem {
  LaunchBounds bounds;
  /// The entry register count in the cubin. If null, the proof uses the count
  /// that ptxas will choose.
  std::optional<unsigned> entryCount;
  SourceLocation location;
  /// Enforces PTX's rule that all warps of a warpgroup run the same op. The
  /// hardware does not need that, and compilers copy an op for each warp.
  bool needsWholeWarpgroups = false;
};

struct RegisterRequest {
  RegisterChange change;
  SourceLocation location;
  /// Whether some thread runs the op whatever the input, so that it is not
  /// dead.
  bool certain = false;
};

struct PoolAnswer {
  PoolVerdict verdict = PoolVerdict::Unknown;
  unsigned entryCount = 0;
  std::vector<Finding> findings;
  /// The counts that each warpgroup can hold, the entry register count first.
  std::vector<std::vector<unsigned>> warpgroups;
  /// The register ops that some thread may reach.
  std::vector<RegisterRequest> requests;
  /// One bit for each warp that holds too few registers for a call.
  uint32_t warpsShortForCall = 0;
};

/// The entry register count that ptxas will choose for a kernel that has
/// setmaxnreg.
unsigned expectedEntryCount(const KernelModel &model,
                            const LaunchBounds &bounds);

/// May peel the model's loops.
PoolAnswer checkRegisterPool(KernelModel &model, const PoolProblem &problem);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_REGISTERPOOL_H
