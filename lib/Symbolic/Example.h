//===- Example.h - Small numbers that meet some conditions ----------------===//

#ifndef KOPT_LIB_SYMBOLIC_EXAMPLE_H
#define KOPT_LIB_SYMBOLIC_EXAMPLE_H

#include "Symbolic/Solver.h"

namespace kopt::symbolic {

/// It meets `needed`, and as many of `wanted` as it can. Inputs and loads are
/// small and positive where they can be. Empty if it finds none.
Solution findExample(Solver &solver, llvm::ArrayRef<Term> needed,
                     llvm::ArrayRef<Term> wanted);

} // namespace kopt::symbolic

#endif // KOPT_LIB_SYMBOLIC_EXAMPLE_H
