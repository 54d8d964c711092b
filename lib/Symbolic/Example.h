//===- Example.h - Small numbers that meet some conditions ----------------===//

#ifndef KOPT_LIB_SYMBOLIC_EXAMPLE_H
#define KOPT_LIB_SYMBOLIC_EXAMPLE_H

#include "Symbolic/Solver.h"

namespace kopt::symbolic {

/// Finds a solution that meets `needed`, and as many of `wanted` as it can.
/// Inputs and loads are small and positive where possible. The result is empty
/// if no solution is found.
Solution findExample(Solver &solver, llvm::ArrayRef<Term> needed,
                     llvm::ArrayRef<Term> wanted);

} // namespace kopt::symbolic

#endif // KOPT_LIB_SYMBOLIC_EXAMPLE_H
