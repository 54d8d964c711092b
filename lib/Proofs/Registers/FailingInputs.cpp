//===- FailingInputs.cpp - Launch inputs that lead to a failing run -------===//

#include "Proofs/Registers/FailingInputs.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace kopt;
using namespace llvm;

static bool isInput(const Expression &expression) {
  return expression.kind == Expression::Marked &&
         is_contained({Marker::Parameter, Marker::BlockId, Marker::GridSize},
                      expression.marker.kind);
}

namespace {

/// Backtracks over a few likely values for each input: small ones, and those
/// near the constants in the tests.
class InputSearch {
public:
  InputSearch(const KernelModel &model, const ExpressionTable &expressions)
      : model(model), expressions(expressions) {}

  void require(ExpressionRef test, bool holds) {
    SmallVector<unsigned> parts = expressions.partsOf(test);
    if (!test || any_of(parts, [&](unsigned part) {
          return expressions[part].kind > Expression::Computed &&
                 !isInput(expressions[part]);
        }))
      return;
    for (unsigned part : parts) {
      if (isInput(expressions[part]))
        leaves.insert(part);
      else if (expressions[part].kind == Expression::Constant)
        constants.insert(expressions[part].value);
    }
    tests.push_back({test.index, !holds});
  }

  std::optional<Inputs> run() {
    constexpr size_t kMostFactors = 8;
    candidates.insert_range(std::array<uint64_t, 4>{1, 0, 2, 3});
    for (uint64_t constant : constants)
      candidates.insert_range(std::array{constant, constant + 1, constant - 1});
    // For a test on a quotient, or on shifted bits.
    ArrayRef<uint64_t> factors =
        constants.getArrayRef().take_front(kMostFactors);
    for (uint64_t constant : factors)
      for (uint64_t other : factors)
        for (uint64_t base : {constant, constant + 1})
          candidates.insert_range(std::array{base * other, base << other % 64});
    return !leaves.empty() && assign(0) ? std::optional(inputs) : std::nullopt;
  }

private:
  /// Whether one launch can have the current values of both inputs.
  bool areCompatible(unsigned first, unsigned second) const {
    Marker one = expressions[first].marker, other = expressions[second].marker;
    if (one.kind == Marker::BlockId && other.kind == Marker::GridSize)
      return one.detail != other.detail || inputs.at(first) < inputs.at(second);
    if (one.kind != Marker::Parameter || other.kind != Marker::Parameter ||
        first == second)
      return true;
    const KernelParameter &low = model.parameters[one.detail],
                          &high = model.parameters[other.detail];
    return low.position != high.position ||
           high.offset - low.offset >= low.bits / 8;
  }

  bool isPossible(unsigned leaf, uint64_t value) const {
    constexpr uint64_t kLargestGrid = 65535;
    const Expression &input = expressions[leaf];
    if (input.marker.kind != Marker::Parameter)
      return value - (input.marker.kind == Marker::GridSize) < kLargestGrid;
    unsigned bits = input.arithmetic.resultBits;
    return isUIntN(bits == 1 ? 1 : bits - 1, value);
  }

  bool holdsSoFar(unsigned newest) const {
    auto valueOf = [&](unsigned leaf) {
      return inputs.count(leaf) ? std::optional(inputs.at(leaf)) : std::nullopt;
    };
    return all_of(make_first_range(inputs),
                  [&](unsigned other) {
                    return areCompatible(newest, other) &&
                           areCompatible(other, newest);
                  }) &&
           none_of(tests, [&](ExpressionRef test) {
             return expressions.evaluate(test, valueOf) == 0u;
           });
  }

  bool assign(size_t position) {
    if (position == leaves.size())
      return true;
    for (uint64_t value : candidates) {
      if (!isPossible(leaves[position], value) || triesLeft == 0)
        continue;
      --triesLeft;
      inputs[leaves[position]] = value;
      if (holdsSoFar(leaves[position]) && assign(position + 1))
        return true;
    }
    inputs.erase(leaves[position]);
    return false;
  }

  const KernelModel &model;
  const ExpressionTable &expressions;
  SmallVector<ExpressionRef> tests;
  SetVector<unsigned> leaves;
  SetVector<uint64_t, SmallVector<uint64_t>, std::set<uint64_t>> constants,
      candidates;
  Inputs inputs;
  unsigned triesLeft = 2000;
};

} // namespace

std::optional<Inputs> kopt::findInputsFor(const PoolRun &run,
                                          const KernelModel &model,
                                          const ExpressionTable &expressions) {
  InputSearch search(model, expressions);
  for (const PoolRun::Move &move : run.path)
    if (move.isGuess)
      search.require(move.step->decision.test, move.held);
  return search.run();
}

std::string kopt::describeInputs(const Inputs &inputs, const KernelModel &model,
                                 const ExpressionTable &expressions) {
  SmallVector<std::string> parts;
  for (auto [leaf, value] : inputs) {
    Marker marker = expressions[leaf].marker;
    std::string name =
        marker.kind == Marker::Parameter
            ? model.parameters[marker.detail].str()
            : formatv("{0}.{1}",
                      marker.kind == Marker::BlockId ? "ctaid" : "nctaid",
                      "xyz"[marker.detail]);
    parts.push_back(name + " = " + utostr(value));
  }
  return join(parts, ", ");
}
