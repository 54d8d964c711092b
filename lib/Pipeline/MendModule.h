//===- MendModule.h - Making LLVM IR fit for PTX and ptxas ----------------===//

#ifndef KOPT_LIB_PIPELINE_MENDMODULE_H
#define KOPT_LIB_PIPELINE_MENDMODULE_H

#include "kopt/Hardware/Arch.h"

#include "llvm/IR/Module.h"

namespace kopt {

/// With `relocatable`, device functions stay visible to the device linker.
void mendBeforeOptimizing(llvm::Module &module, bool relocatable,
                          bool flushesDenormals);
/// Gives kopt's own assembly a spelling that this version of PTX has.
void mendForPtxVersion(llvm::Module &module, unsigned version);
/// What the optimizer would undo.
void mendAfterOptimizing(llvm::Module &module);
/// ptxas ends a string at an escaped quote, so that gets its octal spelling.
std::string mendFileNames(llvm::StringRef ptx);

/// LLVM 22 does not know sm_107, which runs all that it writes for sm_100. So
/// it compiles for that chip, and `mendTarget` then names the real one.
Arch standInFor(Arch arch);
std::string mendTarget(std::string ptx, Arch arch);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_MENDMODULE_H
