//===- Inequalities.h - Linear bounds on integers -------------------------===//
//
// This is Fourier-Motzkin elimination, with each result rounded to the integers
// as in Pugh's Omega test. It first eliminates the unknowns whose factors are
// 1, for which it is exact. The quotients that model integer overflow are left
// to the end, where their large factors divide out. MLIR's simplex has to carry
// those factors along, and takes a thousand times as long.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_SYMBOLIC_INEQUALITIES_H
#define KOPT_LIB_SYMBOLIC_INEQUALITIES_H

#include "Symbolic/Range.h"

#include <vector>

namespace kopt::symbolic {

/// States that the sum lies in the range. Here an atom is the index of an
/// unknown.
struct Inequality {
  llvm::SmallVector<Summand, 4> summands;
  Range range;
};

struct Elimination {
  enum Kind {
    /// There is no solution.
    Empty,
    /// `values` is a solution, unless a number has grown too large to keep.
    Solved,
    /// Only a fraction fits `unknown`, just above its entry in `values`.
    Fraction,
    GaveUp
  };
  Kind kind = GaveUp;
  std::vector<Int> values = {};
  unsigned unknown = 0;
};

/// Solves the inequalities, given a range for each unknown. Prefers values near
/// 0, and adds the number of inequalities that it makes to `count`.
Elimination eliminate(llvm::ArrayRef<Inequality> inequalities,
                      llvm::ArrayRef<Range> ranges, uint64_t &count);

} // namespace kopt::symbolic

#endif // KOPT_LIB_SYMBOLIC_INEQUALITIES_H
