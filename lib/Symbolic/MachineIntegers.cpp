//===- MachineIntegers.cpp - Terms as the values of registers -------------===//

#include "Symbolic/MachineIntegers.h"

using namespace kopt;
using namespace kopt::symbolic;
using namespace llvm;

Range symbolic::signedRange(unsigned bits) {
  return {-powerOfTwo(bits - 1), powerOfTwo(bits - 1) - 1};
}

Range symbolic::unsignedRange(unsigned bits) {
  return {0, powerOfTwo(bits) - 1};
}

Term symbolic::truncate(Terms &terms, Term term, unsigned bits) {
  if (bits == 1 && terms.isCondition(term))
    return term;
  if (bits == 1)
    return terms.negate(terms.isZero(terms.remainder(term, 2)));
  auto lowBits = [&](Int value) -> Int {
    return SignExtend64(uint64_t(value), bits);
  };
  // Reducing the factors would lose the knowledge that the term fits.
  bool fits = !terms.constantOf(term) &&
              Range{signedRange(bits).least, unsignedRange(bits).most}.contains(
                  terms.rangeOf(term)) &&
              all_of(terms[term].summands, [&](const Summand &summand) {
                return lowBits(summand.factor);
              });
  if (fits)
    return term;
  const Sum &given = terms[term];
  if (lowBits(given.constant) == given.constant &&
      all_of(given.summands, [&](const Summand &summand) {
        return lowBits(summand.factor) == summand.factor;
      }))
    return term;
  Sum sum{lowBits(given.constant)};
  for (auto [atom, factor] : terms[term].summands)
    if (Int low = lowBits(factor))
      sum.summands.push_back({atom, low});
  return terms.make(sum);
}

Term symbolic::asUnsigned(Terms &terms, Term term, unsigned bits) {
  return terms.remainder(term, powerOfTwo(bits));
}

Term symbolic::asSigned(Terms &terms, Term term, unsigned bits) {
  Int half = powerOfTwo(bits - 1);
  return terms.add(asUnsigned(terms, terms.add(term, half), bits), -half);
}

Term symbolic::haveEqualBits(Terms &terms, Term one, Term other,
                             unsigned bits) {
  if (one == other)
    return Terms::kTrue;
  Term distance = truncate(terms, terms.subtract(one, other), bits);
  if (Int most = unsignedRange(bits).most;
      Range{-most, most}.contains(terms.rangeOf(distance)))
    return terms.isZero(distance);
  // Either order of the operands gives one term.
  if (terms[distance].summands.front().factor < 0)
    distance = terms.scale(distance, -1);
  return terms.isZero(asSigned(terms, distance, bits));
}

Term symbolic::compare(Terms &terms, CmpInst::Predicate predicate, Term left,
                       Term right, unsigned bits) {
  if (ICmpInst::isEquality(predicate)) {
    Term equal = haveEqualBits(terms, left, right, bits);
    return predicate == CmpInst::ICMP_EQ ? equal : terms.negate(equal);
  }
  auto *read = CmpInst::isSigned(predicate) ? asSigned : asUnsigned;
  if (ICmpInst::isGT(predicate) || ICmpInst::isGE(predicate))
    std::swap(left, right);
  return terms.isAtMost(
      terms.add(read(terms, left, bits), CmpInst::isStrictPredicate(predicate)),
      read(terms, right, bits));
}

Term symbolic::makeCall(Terms &terms, Atom call) {
  for (auto [operand, bits] : zip_equal(call.operands, call.operandBits))
    operand = truncate(terms, operand, bits);
  if (call.arithmetic.opcode &&
      Instruction::isCommutative(call.arithmetic.opcode))
    sort(call.operands);
  call.range = signedRange(call.bits);
  call.hasVariables = false;
  if (call.arithmetic.opcode == Instruction::Mul) {
    Range one = terms.rangeOf(call.operands[0]),
          other = terms.rangeOf(call.operands[1]);
    if (Range small{0, call.range.most}; small.contains(one) &&
                                         small.contains(other) &&
                                         one.most * other.most <= small.most)
      call.range = {one.least * other.least, one.most * other.most};
  }
  return terms.make(std::move(call));
}

/// Returns an empty term if the mask has too many runs of ones.
static Term maskBits(Terms &terms, Term term, uint64_t mask) {
  constexpr int kMostEdges = 4;
  if (popcount(mask ^ mask << 1) > kMostEdges)
    return {};
  Term kept = Terms::kFalse;
  while (mask) {
    unsigned first = countr_zero(mask), count = countr_one(mask >> first);
    Term piece = terms.remainder(terms.quotient(term, powerOfTwo(first)),
                                 powerOfTwo(count));
    kept = terms.add(kept, piece, powerOfTwo(first));
    mask &= ~maskTrailingOnes<uint64_t>(first + count);
  }
  return kept;
}

/// The bitwise and of the two. Empty if no term expresses it.
static Term commonBits(Terms &terms, Term left, Term right, unsigned bits) {
  if (bits == 1)
    return terms.both(left, right);
  for (auto [one, other] : {std::pair(left, right), {right, left}}) {
    if (std::optional<Int> mask = terms.constantOf(other))
      return maskBits(terms, one,
                      uint64_t(*mask) & maskTrailingOnes<uint64_t>(bits));
    Int common = gcdOf(terms.commonFactorOf(one), terms[one].constant);
    if (Range{0, (common & -common) - 1}.contains(terms.rangeOf(other)))
      return Terms::kFalse;
  }
  return left == right ? left : Term();
}

static Term computeLogic(Terms &terms, unsigned opcode, Term left, Term right,
                         unsigned bits) {
  if (bits == 1 && opcode == Instruction::Or)
    return terms.either(left, right);
  if (bits == 1 && opcode == Instruction::Xor)
    return terms.either(terms.both(left, terms.negate(right)),
                        terms.both(terms.negate(left), right));
  Term common = commonBits(terms, left, right, bits);
  if (!common || opcode == Instruction::And)
    return common;
  return terms.add(terms.add(left, right), common,
                   opcode == Instruction::Or ? -1 : -2);
}

/// Returns an empty term unless the result is linear in `left` and its
/// quotients.
static Term computeWithConstant(Terms &terms, unsigned opcode, Term left,
                                Int right, unsigned bits) {
  auto amount = uint64_t(right) & maskTrailingOnes<uint64_t>(bits);
  if (opcode == Instruction::Mul)
    return terms.scale(left, right);
  if (Instruction::isShift(opcode) && amount >= bits)
    return {};
  if (opcode == Instruction::Shl)
    return terms.scale(left, powerOfTwo(amount));
  if (opcode == Instruction::LShr)
    return terms.quotient(asUnsigned(terms, left, bits), powerOfTwo(amount));
  if (opcode == Instruction::AShr)
    return terms.quotient(asSigned(terms, left, bits), powerOfTwo(amount));
  if (right <= 0)
    return {};
  if (opcode == Instruction::UDiv)
    return terms.quotient(asUnsigned(terms, left, bits), right);
  if (opcode == Instruction::URem)
    return terms.remainder(asUnsigned(terms, left, bits), right);
  if (opcode != Instruction::SDiv && opcode != Instruction::SRem)
    return {};
  // These round towards 0.
  Term value = asSigned(terms, left, bits);
  Term result = terms.quotient(
      terms.add(value, terms.negate(terms.isNonNegative(value)), right - 1),
      right);
  return opcode == Instruction::SDiv ? result
                                     : terms.add(value, result, -right);
}

/// Returns an empty term if the result needs a call atom.
static Term computeExactly(Terms &terms, const Arithmetic &arithmetic,
                           ArrayRef<Term> operands) {
  unsigned opcode = arithmetic.opcode, bits = arithmetic.operandBits;
  Term left = operands.front(), right = operands.back();
  if (opcode == Instruction::Select && arithmetic.resultBits == 1)
    return terms.either(terms.both(left, operands[1]),
                        terms.both(terms.negate(left), right));
  if (opcode == Instruction::Select)
    return terms.select(left, operands[1], right);
  std::optional<Int> first = terms.constantOf(left),
                     second = terms.constantOf(right);
  if (first && second) {
    uint64_t mask = maskTrailingOnes<uint64_t>(bits);
    std::optional<uint64_t> result =
        arithmetic.apply({uint64_t(*first) & mask, uint64_t(*second) & mask});
    return result ? terms.constant(*result) : Term();
  }
  if (opcode == Instruction::Add || opcode == Instruction::Sub)
    return terms.add(left, right, opcode == Instruction::Add ? 1 : -1);
  if (opcode == Instruction::Trunc)
    return left;
  if (opcode == Instruction::ZExt)
    return asUnsigned(terms, left, bits);
  if (opcode == Instruction::SExt)
    return asSigned(terms, left, bits);
  if (opcode == Instruction::ICmp)
    return compare(terms, CmpInst::Predicate(arithmetic.variant), left, right,
                   bits);
  if (Instruction::isBitwiseLogicOp(opcode))
    return computeLogic(terms, opcode, left, right, bits);
  if (first && opcode == Instruction::Mul)
    return terms.scale(right, *first);
  return second ? computeWithConstant(terms, opcode, left, *second, bits)
                : Term();
}

Term symbolic::compute(Terms &terms, const Arithmetic &arithmetic,
                       ArrayRef<Term> operands) {
  Term result = computeExactly(terms, arithmetic, operands);
  if (!result) {
    Atom call{Atom::Call, 0, SmallVector<Term, 3>(operands)};
    call.bits = arithmetic.resultBits;
    call.operandBits.assign(operands.size(), arithmetic.operandBits);
    call.arithmetic = arithmetic;
    result = makeCall(terms, std::move(call));
  }
  return truncate(terms, result, arithmetic.resultBits);
}

Term Substitution::rebuild(const Atom &atom) {
  Atom copy = atom;
  for (Term &operand : copy.operands)
    if (operand = (*this)(operand); !operand)
      return {};
  MutableArrayRef<Term> operands = copy.operands;
  switch (atom.kind) {
  case Atom::Input:
    llvm_unreachable("an input has no variables");
  case Atom::Variable:
    return atom.detail < Int(values.size()) ? values[size_t(atom.detail)]
                                            : Term();
  case Atom::Call:
    if (!atom.arithmetic.opcode)
      return makeCall(terms, std::move(copy));
    for (Term &operand : operands)
      operand = truncate(terms, operand, atom.arithmetic.operandBits);
    return asSigned(terms, compute(terms, atom.arithmetic, operands),
                    atom.bits);
  case Atom::Quotient:
    return terms.quotient(operands[0], atom.detail);
  case Atom::Select:
    return terms.select(operands[0], operands[1], operands[2]);
  case Atom::NonNegative:
    return terms.isNonNegative(operands[0]);
  case Atom::Zero:
    return terms.isZero(operands[0]);
  case Atom::And:
    return terms.both(operands[0], operands[1]);
  }
  llvm_unreachable("every kind is listed");
}

Term Substitution::operator()(Term term) {
  if (!term || !terms.hasVariables(term))
    return term;
  Term result = terms.constant(terms[term].constant);
  for (auto [atom, factor] : terms[term].summands) {
    Term value = terms.atom(atom).hasVariables ? ofAtoms.lookup(atom)
                                               : terms.termOfAtom(atom);
    if (!value)
      value = rebuild(terms.atom(atom));
    if (!value)
      return {};
    ofAtoms[atom] = value;
    result = terms.add(result, value, factor);
  }
  return result;
}
