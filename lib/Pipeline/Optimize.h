//===- Optimize.h - The passes that run on LLVM's IR ----------------------===//

#ifndef KOPT_LIB_PIPELINE_OPTIMIZE_H
#define KOPT_LIB_PIPELINE_OPTIMIZE_H

#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Target/TargetMachine.h"

namespace kopt {

/// `level` is the optimisation level: the `O` of the module's #nvvm.target.
void optimizeModule(llvm::Module &module, llvm::TargetMachine &machine,
                    unsigned level,
                    llvm::PassInstrumentationCallbacks &callbacks);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_OPTIMIZE_H
