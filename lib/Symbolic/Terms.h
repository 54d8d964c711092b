//===- Terms.h - Integers that depend on a launch -------------------------===//
//
// A term is a sum of atoms with constant factors, over the integers and without
// wrapping. Its form never depends on the facts at the place where it is
// computed, so two warps that compute a value in the same way get the same
// term. MachineIntegers.h adds the wrapping.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_SYMBOLIC_TERMS_H
#define KOPT_LIB_SYMBOLIC_TERMS_H

#include "Model/Arithmetic.h"
#include "Symbolic/Range.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/Allocator.h"

#include <deque>

namespace kopt::symbolic {

/// A handle to an entry of `Terms`. Terms of the same form have the same index.
struct Term {
  /// 0 for the empty term, which represents no value.
  unsigned index = 0;

  explicit operator bool() const { return index; }
  bool operator==(Term other) const { return index == other.index; }
  bool operator!=(Term other) const { return index != other.index; }
  bool operator<(Term other) const { return index < other.index; }
};

/// A part of a term that is not a sum.
struct Atom {
  enum Kind {
    /// A number that the launch sets. `detail` identifies it.
    Input,
    /// A number that changes as the kernel runs. `detail` is its index.
    Variable,
    /// Some function of the operands, as a signed number of `bits` bits. It is
    /// `arithmetic` if that has an opcode, and `detail` names it otherwise.
    Call,
    /// The operand over `detail`, rounded down.
    Quotient,
    /// Operands: a condition, the value if it holds, and the value if not.
    Select,
    /// This kind and the following ones are conditions.
    NonNegative,
    Zero,
    And,
  };
  Kind kind = Input;
  Int detail = 0;
  llvm::SmallVector<Term, 3> operands = {};
  Range range = {};
  /// These three are for a call. Only the low `operandBits` bits of each
  /// operand count.
  unsigned bits = 0;
  llvm::SmallVector<unsigned, 3> operandBits = {};
  Arithmetic arithmetic = {};
  /// For an input or a load, the first instruction that has read it.
  const llvm::Value *source = nullptr;
  bool hasVariables = false;

  bool isCondition() const { return kind >= NonNegative; }
};

/// Makes and owns terms. A condition is a term too: 0, 1, an atom, or 1 minus
/// an atom.
class Terms {
public:
  Terms();

  const Sum &operator[](Term term) const { return entries[term.index].sum; }
  const Atom &atom(unsigned index) const { return atoms[index]; }
  Range rangeOf(Term term) const { return entries[term.index].range; }
  std::optional<Int> constantOf(Term term) const;
  bool hasVariables(Term term) const;
  /// The term's atoms and those of their operands, in ascending order. The
  /// operands of calls are left out.
  llvm::ArrayRef<unsigned> atomsOf(Term term);
  /// The greatest common divisor of the term's factors, or 0 for a constant.
  Int commonFactorOf(Term term) const;

  Term constant(Int value) { return add(kFalse, kTrue, value); }
  Term variable(unsigned index, Range range = {});
  Term make(const Sum &sum);
  Term make(Atom atom);
  Term termOfAtom(unsigned atom) const { return atomTerms[atom]; }

  /// `one + factor * other`.
  Term add(Term one, Term other, Int factor = 1);
  Term add(Term term, Int offset) { return add(term, kTrue, offset); }
  Term subtract(Term one, Term other) { return add(one, other, -1); }
  Term scale(Term term, Int factor) { return add(kFalse, term, factor); }
  /// These two need a positive divisor, and round down.
  Term quotient(Term term, Int divisor);
  Term remainder(Term term, Int divisor);
  Term select(Term condition, Term ifTrue, Term ifFalse);

  static constexpr Term kFalse{1}, kTrue{2};
  Term isNonNegative(Term term);
  Term isAtMost(Term one, Term other) {
    return isNonNegative(subtract(other, one));
  }
  Term isZero(Term term);
  Term isEqual(Term one, Term other) { return isZero(subtract(one, other)); }
  Term negate(Term condition) { return subtract(kTrue, condition); }
  Term both(Term one, Term other);
  Term either(Term one, Term other) {
    return negate(both(negate(one), negate(other)));
  }
  bool isCondition(Term term) const;
  /// The atom of a condition that is not constant, and whether it must hold.
  std::pair<const Atom &, bool> testOf(Term condition) const;

  /// A number has outgrown `Int`, so no term can be trusted.
  bool hasOverflowed = false;

private:
  struct Entry {
    Sum sum;
    Range range;
    /// If `dividend` is set, the term is `dividend / divisor`, rounded down.
    Term dividend = {};
    Int divisor = 0;
    std::optional<std::vector<unsigned>> atoms = {};
  };
  struct Addition {
    Term one, other, sum;
    Int factor = 0;
  };
  using Words = llvm::SmallVector<uint64_t, 16>;
  using Indices = llvm::DenseMap<llvm::ArrayRef<uint64_t>, unsigned>;

  Int multiply(Int one, Int other);
  Term narrow(Term term, Range range);
  Term divideExactly(Term term, Int divisor);

  std::deque<Entry> entries;
  std::deque<Atom> atoms;
  std::vector<Term> atomTerms;
  /// A cache of additions, indexed by a hash. Every warp computes the same few
  /// sums.
  std::vector<Addition> recent{1024};
  Indices sumIndices, atomIndices;
  llvm::BumpPtrAllocator keys;
};

} // namespace kopt::symbolic

#endif // KOPT_LIB_SYMBOLIC_TERMS_H
