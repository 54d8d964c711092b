//===- FailingInputs.h - Launch inputs that lead to a failing run ---------===//

#ifndef KOPT_LIB_PROOFS_REGISTERS_FAILINGINPUTS_H
#define KOPT_LIB_PROOFS_REGISTERS_FAILINGINPUTS_H

#include "Proofs/Registers/PoolSearch.h"

namespace kopt {

/// Values for the parameters, the block index and the grid size with which the
/// tests on the run's path come out as in the run. A test that depends on
/// anything else is ignored. No value is negative, since a kernel may well rule
/// that out. Null if none are found, which does not mean that there are none.
std::optional<Inputs> findInputsFor(const PoolRun &run,
                                    const KernelModel &model,
                                    const ExpressionTable &expressions);

/// For example `n = 0, ctaid.x = 1`.
std::string describeInputs(const Inputs &inputs, const KernelModel &model,
                           const ExpressionTable &expressions);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REGISTERS_FAILINGINPUTS_H
