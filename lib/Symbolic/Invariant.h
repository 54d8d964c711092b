//===- Invariant.h - One description of many states -----------------------===//
//
// Two states are joined as in Karr's "Affine relationships among variables of a
// program". A register that is a linear function of the earlier ones in both
// states stays that function, and any other gets a variable. So these two
//
//     up = 0, down = n        and        up = 4, down = n - 4
//
// become `up = 4 * v, down = n - 4 * v`. The facts of the result are those
// candidates that the solver proves in both states, as in Flanagan and Leino's
// Houdini. A join can only lose facts, so a loop soon has its invariant.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_SYMBOLIC_INVARIANT_H
#define KOPT_LIB_SYMBOLIC_INVARIANT_H

#include "Symbolic/MachineIntegers.h"
#include "Symbolic/Solver.h"

namespace kopt::symbolic {

/// The values of some registers, and what is known of them. A state represents
/// all values of its inputs and variables that meet the facts.
struct State {
  /// A term is empty for a register that can hold anything.
  llvm::SmallVector<Term> values;
  Facts facts;
  /// The variables, by their indices.
  llvm::SmallVector<Term, 4> variables;
};

struct Register {
  unsigned bits = 0;
  /// The number of loops in which the register changes. Its value can be a
  /// function of registers with a lower depth.
  unsigned depth = 0;
};

/// What the code suggests, for given values of the registers. A wrong hint
/// cannot make the invariant unsound.
struct Hints {
  /// Values that the code computes from the registers.
  llvm::SmallVector<Term> values;
  /// The values that a counter runs up to.
  llvm::SmallVector<Term> bounds;
  /// Conditions that may always hold.
  llvm::SmallVector<Term> conditions;
};
using HintSource = llvm::function_ref<Hints(llvm::ArrayRef<Term> values)>;

class Invariant {
public:
  /// Makes the invariant cover `other` too. Returns false if it already does.
  bool widen(Solver &solver, const State &other,
             llvm::ArrayRef<Register> registers, HintSource hints);

  const State &state() const { return bounded; }

private:
  class Join;
  /// The register's value is `scale * variable + rest`, and `rest` has only
  /// earlier variables.
  struct Definition {
    size_t ofRegister;
    Int scale;
    Term rest;
  };

  bool covers(Solver &solver, const State &other,
              llvm::ArrayRef<Register> registers) const;

  void boundVariables(Solver &solver);

  /// `bounded` is the same state as `own`, but its variables have ranges. That
  /// saves most of the quotients that model overflow.
  State own, bounded;
  llvm::SmallVector<Definition, 2> variables;
  unsigned joins = 0;
};

} // namespace kopt::symbolic

#endif // KOPT_LIB_SYMBOLIC_INVARIANT_H
