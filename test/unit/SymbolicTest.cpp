//===- SymbolicTest.cpp - Terms and the solver, against trying every value ===//

#include "Symbolic/Example.h"
#include "Symbolic/Invariant.h"

#include <gtest/gtest.h>

#include <random>

using namespace kopt;
using namespace kopt::symbolic;
using llvm::CmpInst;
using llvm::Instruction;

namespace {

/// Random code on two registers that are narrow enough to try all their values.
class RandomCode {
public:
  static constexpr unsigned kBits = 5, kWide = 9, kCases = 1 << 2 * kBits;

  struct Value {
    Term term;
    unsigned bits;
    /// The value for each pair of inputs.
    std::vector<uint64_t> numbers;
  };

  explicit RandomCode(unsigned seed) : random(seed) {
    for (unsigned index : {0, 1}) {
      Value &input = values.emplace_back(
          Value{terms.variable(index, signedRange(kBits)), kBits, {}});
      for (unsigned both = 0; both < kCases; ++both)
        input.numbers.push_back(both >> index * kBits & ((1 << kBits) - 1));
    }
    while (values.size() < 16)
      addOp();
  }

  Value makeCondition() {
    unsigned bits = below(3) ? kBits : kWide;
    unsigned predicate = CmpInst::FIRST_ICMP_PREDICATE + below(10);
    return *apply({Instruction::ICmp, predicate, bits, 1},
                  {pick(bits), below(2) ? pick(bits) : makeConstant(bits)});
  }

  Int evaluate(Term term, unsigned both) {
    Substitution substitution(terms);
    for (unsigned index : {0, 1})
      substitution.bindNext(terms.constant(
          llvm::SignExtend64(values[index].numbers[both], kBits)));
    return terms.constantOf(substitution(term)).value();
  }

  Terms terms;
  std::vector<Value> values;

private:
  unsigned below(unsigned end) { return random() % end; }

  Value makeConstant(unsigned bits) {
    uint64_t number = below(2) ? below(6) : below(1 << bits);
    return {truncate(terms, terms.constant(number), bits), bits,
            std::vector(kCases, number)};
  }

  Value pick(unsigned bits) {
    const Value &value = values[below(values.size())];
    return value.bits == bits ? value : makeConstant(bits);
  }

  /// Null if the result is undefined for some inputs.
  std::optional<Value> apply(Arithmetic op, llvm::ArrayRef<Value> operands) {
    llvm::SmallVector<Term> given;
    for (const Value &operand : operands)
      given.push_back(operand.term);
    Value result{compute(terms, op, given), op.resultBits, {}};
    for (unsigned both = 0; both < kCases; ++both) {
      llvm::SmallVector<uint64_t> numbers;
      for (const Value &operand : operands)
        numbers.push_back(operand.numbers[both]);
      std::optional<uint64_t> number = op.apply(numbers);
      if (!number)
        return std::nullopt;
      result.numbers.push_back(*number);
    }
    return result;
  }

  void addOp() {
    constexpr unsigned kBinary[] = {
        Instruction::Add,  Instruction::Sub,  Instruction::Mul,
        Instruction::UDiv, Instruction::URem, Instruction::SDiv,
        Instruction::SRem, Instruction::Shl,  Instruction::LShr,
        Instruction::AShr, Instruction::And,  Instruction::Or,
        Instruction::Xor};
    unsigned bits = below(3) ? kBits : kWide, kind = below(8);
    std::optional<Value> result;
    if (kind == 0)
      result = apply(
          {below(2) ? Instruction::ZExt : Instruction::SExt, 0, kBits, kWide},
          pick(kBits));
    else if (kind == 1)
      result = apply({Instruction::Trunc, 0, kWide, kBits}, pick(kWide));
    else if (kind == 2)
      result = apply({Instruction::Select, 0, 1, bits},
                     {makeCondition(), pick(bits), pick(bits)});
    else
      result = apply({kBinary[below(std::size(kBinary))], 0, bits, bits},
                     {pick(bits), below(3) ? makeConstant(bits) : pick(bits)});
    if (result)
      values.push_back(std::move(*result));
  }

  std::mt19937 random;
};

} // namespace

TEST(Terms, HaveTheBitsOfTheirRegisters) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    RandomCode code(seed);
    for (const RandomCode::Value &value : code.values)
      for (unsigned both = seed % 7; both < RandomCode::kCases; both += 7) {
        Int number = code.evaluate(value.term, both);
        ASSERT_EQ(uint64_t(number) % (1u << value.bits), value.numbers[both])
            << "seed " << seed;
        ASSERT_TRUE(code.terms.rangeOf(value.term).contains({number, number}))
            << "seed " << seed;
      }
  }
}

TEST(Solver, RefutesMostOfWhatCannotHoldAndNothingElse) {
  unsigned impossible = 0, refuted = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    RandomCode code(seed);
    Solver solver(code.terms);
    Facts facts;
    std::vector<bool> holds(RandomCode::kCases, true);
    for (unsigned count = 0; count < 6; ++count) {
      RandomCode::Value next = code.makeCondition();
      std::vector<bool> after = holds;
      for (unsigned both = 0; both < RandomCode::kCases; ++both)
        after[both] = holds[both] && next.numbers[both];
      bool mayHold = solver.mayHold(facts, next.term);
      if (llvm::is_contained(after, true)) {
        ASSERT_TRUE(mayHold) << "seed " << seed;
        facts.add(next.term);
        holds = after;
      } else if (!code.terms.constantOf(next.term)) {
        ++impossible;
        refuted += !mayHold;
      }
    }
  }
  EXPECT_GT(impossible, 300u);
  // The solver knows nothing of a product or a quotient of two terms.
  EXPECT_GT(refuted, impossible * 7 / 10);
}

TEST(Terms, SeeADivisionInAProductAndAShift) {
  Terms terms;
  Term n = terms.variable(0, unsignedRange(32));
  Term product = terms.scale(n, 0xAAAAAAAB);
  EXPECT_EQ(terms.quotient(terms.quotient(product, powerOfTwo(32)), 2),
            terms.quotient(n, 3));
}

TEST(Invariant, TiesCountersThatRunInStep) {
  Terms terms;
  Solver solver(terms);
  Term n = terms.make(Atom{Atom::Input, 0, {}, signedRange(32)});
  auto stateAfter = [&](Int up) {
    State state{{terms.constant(up), terms.add(n, -up)}, {}, {}};
    state.facts.add(terms.isAtMost(terms.constant(up + 1), n));
    return state;
  };
  Invariant invariant;
  auto widen = [&](const State &state) {
    return invariant.widen(solver, state, {{32, 1}, {32, 1}},
                           [](llvm::ArrayRef<Term>) { return Hints(); });
  };
  EXPECT_TRUE(widen(stateAfter(0)));
  EXPECT_TRUE(widen(stateAfter(4)));
  EXPECT_FALSE(widen(stateAfter(400)));
  const State &state = invariant.state();
  EXPECT_EQ(terms.add(state.values[0], state.values[1]), n);
  EXPECT_TRUE(solver.implies(state.facts,
                             terms.isAtMost(Terms::kTrue, state.values[1])));
  EXPECT_TRUE(widen(stateAfter(2)));
}

TEST(Example, IsSmall) {
  Terms terms;
  Solver solver(terms);
  Term k = terms.make(Atom{Atom::Input, 0, {}, signedRange(32)});
  Solution solution =
      findExample(solver,
                  {terms.isEqual(terms.remainder(k, 64), terms.constant(37)),
                   terms.isAtMost(terms.constant(1000), k)},
                  {});
  EXPECT_EQ(int64_t(solution.at(terms[k].summands[0].atom)), 1061);
}
