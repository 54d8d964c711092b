//===- Meanings.h - The `Meaning` of PTX variables and instructions -------===//

#ifndef KOPT_LIB_PTX_MEANINGS_H
#define KOPT_LIB_PTX_MEANINGS_H

#include "Model/Meaning.h"
#include "Ptx/Ptx.h"

namespace kopt {

/// For the address of a variable.
Meaning meaningOf(const PtxVariable &variable);
/// For a literal such as `0f3F800000`.
Meaning meaningOfFloat(llvm::StringRef literal);
/// For one result of a load, or of an instruction whose role is `Pure`. Without
/// values, most arithmetic on floats is opaque.
Meaning meaningOf(const PtxInstruction &instruction, unsigned result,
                  bool withValues);

} // namespace kopt

#endif // KOPT_LIB_PTX_MEANINGS_H
