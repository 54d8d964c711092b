//===- WarpRules.h - Do whole warps, and whole warpgroups, run each op? ---===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_WARPRULES_H
#define KOPT_LIB_PROOFS_REGISTERS_WARPRULES_H

#include "Proofs/Registers/PoolProgram.h"

namespace kopt {

/// It is an error if only some lanes of a warp run a register op. Whole warps
/// that differ within a warpgroup, and a warpgroup of fewer than four warps,
/// break PTX's rule but can run. These two cases are warnings unless
/// `areErrors` is set, which also counts each copy of an op as a different op.
std::vector<Finding> checkWhoRunsEachOp(RouteCache &routes, bool areErrors);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_WARPRULES_H
