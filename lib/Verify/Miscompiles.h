//===- Miscompiles.h - What releases of ptxas are known to get wrong ------===//

#ifndef KOPT_LIB_VERIFY_MISCOMPILES_H
#define KOPT_LIB_VERIFY_MISCOMPILES_H

#include "Verify/Evidence.h"

namespace kopt {

/// Finds code that the cubin's release of ptxas gets wrong. Needs the
/// evidence's cubin and PTX.
std::optional<Finding> findMiscompile(const PtxFunction &kernel,
                                      const Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_MISCOMPILES_H
