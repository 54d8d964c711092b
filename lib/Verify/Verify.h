//===- Verify.h - From PTX, a log and a cubin to findings -----------------===//
//
// `compile` and `check` share this verifier. A claim about machine code comes
// from the cubin; the PTX says what was asked for, and the log says why it was
// refused. With less evidence, more is left unknown.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_VERIFY_VERIFY_H
#define KOPT_LIB_VERIFY_VERIFY_H

#include "Verify/Evidence.h"

namespace kopt {

/// Needs `cubin`.
Report verifyCubin(const Evidence &evidence);
/// For PTX that nothing has assembled. Needs `ptx`.
Report verifyPtx(const Evidence &evidence);
/// For PTX that ptxas rejected. Needs `ptx` and `log`.
Report explainRejection(const Evidence &evidence);
/// For a build log, with nothing else. Needs `log`.
Report verifyLog(const Evidence &evidence);

} // namespace kopt

#endif // KOPT_LIB_VERIFY_VERIFY_H
