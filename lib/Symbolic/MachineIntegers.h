//===- MachineIntegers.h - Terms as the values of registers ---------------===//
//
// A term stands for a register if its low bits are the register's. Sums and
// products need no more. Only a comparison, a division or an extension has to
// say which number those bits mean, and it does so with a quotient by a power
// of two. So the terms are exact, also where a value wraps.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_SYMBOLIC_MACHINEINTEGERS_H
#define KOPT_LIB_SYMBOLIC_MACHINEINTEGERS_H

#include "Symbolic/Terms.h"

namespace kopt::symbolic {

Range signedRange(unsigned bits);
Range unsignedRange(unsigned bits);

/// The simplest term with the same low bits. For one bit, it is a condition.
Term truncate(Terms &terms, Term term, unsigned bits);
/// The number that those bits stand for.
Term asSigned(Terms &terms, Term term, unsigned bits);
Term asUnsigned(Terms &terms, Term term, unsigned bits);
Term haveEqualBits(Terms &terms, Term one, Term other, unsigned bits);

Term compare(Terms &terms, llvm::CmpInst::Predicate predicate, Term left,
             Term right, unsigned bits);
Term compute(Terms &terms, const Arithmetic &arithmetic,
             llvm::ArrayRef<Term> operands);

/// A call as an atom. It truncates the operands and sets the range.
Term makeCall(Terms &terms, Atom call);

/// Puts terms in the place of variables.
class Substitution {
public:
  explicit Substitution(Terms &terms) : terms(terms) {}

  /// For the next variable, from index 0 on. None makes all none that use it.
  void bindNext(Term value) { values.push_back(value); }
  Term operator()(Term term);

private:
  Term rebuild(const Atom &atom);

  Terms &terms;
  llvm::SmallVector<Term> values;
  llvm::DenseMap<unsigned, Term> ofAtoms;
};

} // namespace kopt::symbolic

#endif // KOPT_LIB_SYMBOLIC_MACHINEINTEGERS_H
