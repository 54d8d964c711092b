//===- GridWait.h - Keeping loads behind griddepcontrol.wait --------------===//
//
// Until that wait, the grid before this one may still write the kernel's
// arrays. So they are not constant, as `noalias` with `readonly` promises. LLVM
// would move such a load over the wait, or make it `ld.global.nc`, which ptxas
// moves.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PIPELINE_GRIDWAIT_H
#define KOPT_LIB_PIPELINE_GRIDWAIT_H

#include "llvm/IR/Module.h"

namespace kopt {

/// Makes each load that can follow such a wait an ordinary one. It runs before
/// the optimizer.
void keepLoadsBehindGridWaits(llvm::Module &module);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_GRIDWAIT_H
