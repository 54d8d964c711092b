//===- GridWait.h - Keeping loads behind griddepcontrol.wait --------------===//
//
// Until `griddepcontrol.wait`, the previous grid may still write the kernel's
// arrays. So the arrays are not constant, although `noalias` with `readonly`
// promises that they are. LLVM would move a load from one above the wait, or
// turn it into `ld.global.nc`, which ptxas then moves.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PIPELINE_GRIDWAIT_H
#define KOPT_LIB_PIPELINE_GRIDWAIT_H

#include "llvm/IR/Module.h"

namespace kopt {

/// Turns each load that can follow a grid wait into an ordinary load. It must
/// run before the optimizer.
void keepLoadsBehindGridWaits(llvm::Module &module);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_GRIDWAIT_H
