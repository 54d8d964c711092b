//===- PoolProgram.h - The steps of a warpgroup that bear on the pool -----===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_POOLPROGRAM_H
#define KOPT_LIB_PROOFS_REGISTERS_POOLPROGRAM_H

#include "Model/Route.h"

namespace kopt {

struct PoolStep {
  enum Kind {
    End,
    Skip,
    Decide,
    Change,
    /// A barrier that holds this warpgroup alone.
    LocalSync,
    Sync,
    Arrive,
    ClusterWait,
    Wait,
    SystemCall,
  };
  Kind kind = End;
  const Event *event = nullptr;
  llvm::SmallVector<unsigned, 2> next;
  unsigned barrier = 0, barrierThreads = 0;
  bool excusesExited = false;
  /// Whether more arrivals can come than one phase takes, so that their order
  /// matters.
  bool oversubscribed = false;
  Decision decision;

  /// What this step, or one that can follow it, is.
  bool changeAhead = false, callAhead = false;
  const Event *deallocAhead = nullptr;
  llvm::SmallVector<unsigned> keysAhead;
};

/// Steps keep their numbers in the route.
struct PoolProgram {
  std::vector<PoolStep> steps;
  unsigned start = 0;
};

std::vector<PoolProgram> buildPoolPrograms(llvm::ArrayRef<Route> routes);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_POOLPROGRAM_H
