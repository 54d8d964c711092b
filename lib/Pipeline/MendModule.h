//===- MendModule.h - Making LLVM IR fit for PTX and ptxas ----------------===//

#ifndef KOPT_LIB_PIPELINE_MENDMODULE_H
#define KOPT_LIB_PIPELINE_MENDMODULE_H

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

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_MENDMODULE_H
