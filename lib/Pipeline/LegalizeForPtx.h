//===- LegalizeForPtx.h - Adapting LLVM IR to what ptxas accepts ----------===//

#ifndef KOPT_LIB_PIPELINE_LEGALIZEFORPTX_H
#define KOPT_LIB_PIPELINE_LEGALIZEFORPTX_H

#include "kopt/Hardware/Arch.h"

#include "llvm/IR/Module.h"

namespace kopt {

/// With `relocatable`, device functions stay visible to the device linker.
void legalizeBeforeOptimizing(llvm::Module &module, bool relocatable,
                              bool flushesDenormals);
/// Rewrites kopt's own inline assembly into forms that this PTX version has.
void legalizeForPtxVersion(llvm::Module &module, unsigned version);
/// Applies the workarounds that the optimizer would undo.
void legalizeAfterOptimizing(llvm::Module &module);
/// ptxas ends a string at an escaped quote, so this writes quotes in `.file`
/// names as octal escapes.
std::string escapeFileNames(llvm::StringRef ptx);

/// The chip that LLVM compiles for. LLVM 22 does not know sm_107, which runs
/// all code that LLVM generates for sm_100. So LLVM compiles for sm_100, and
/// `rewriteTargetDirective` then names the real chip.
Arch standInFor(Arch arch);
std::string rewriteTargetDirective(std::string ptx, Arch arch);

} // namespace kopt

#endif // KOPT_LIB_PIPELINE_LEGALIZEFORPTX_H
