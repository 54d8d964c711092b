//===- MachineIntegers.h - Terms as the values of registers ---------------===//
//
// A term represents a register if its low bits equal the register's. That is
// enough for sums and products. Only a comparison, a division or an extension
// has to say which number those bits mean, and it does so with a quotient by a
// power of two. So the terms are exact, also where a value wraps.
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
/// The number that the term's low bits represent.
Term asSigned(Terms &terms, Term term, unsigned bits);
Term asUnsigned(Terms &terms, Term term, unsigned bits);
Term haveEqualBits(Terms &terms, Term one, Term other, unsigned bits);

Term compare(Terms &terms, llvm::CmpInst::Predicate predicate, Term left,
             Term right, unsigned bits);
Term compute(Terms &terms, const Arithmetic &arithmetic,
             llvm::ArrayRef<Term> operands);

/// Makes the atom for a call, after truncating its operands and setting its
/// range.
Term makeCall(Terms &terms, Atom call);

/// Replaces variables with terms.
class Substitution {
public:
  explicit Substitution(Terms &terms) : terms(terms) {}

  /// Binds the next variable, from index 0 on. If `value` is empty, so is the
  /// result for every term that uses the variable.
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
