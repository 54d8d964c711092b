//===- Preconditions.cpp - Describing the launches that have a fault ------===//

#include "Verdict/Preconditions.h"
#include "Launches/EdgeValues.h"
#include "Report/Names.h"
#include "Verdict/LaunchText.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

struct Statement {
  std::string words;
  std::function<bool(const Trial &)> holds;
};

class Fitter {
public:
  Fitter(const LaunchInputs &inputs, ArrayRef<const Trial *> faulty,
         ArrayRef<const Trial *> clean)
      : inputs(inputs), faulty(faulty), clean(clean), witness(*faulty.front()),
        nearest(nearestTo(inputs, witness, clean)) {}

  Statement run() {
    if (!nearest)
      return {"", [](const Trial &) { return true; }};
    Statement exact = describeDifferences();
    SmallVector<unsigned> deciding =
        inputs.inventedIn(witness.decidingInputs());
    for (unsigned input : inputs.differing(witness.decidingInputs(),
                                           witness.launch, nearest->launch))
      proposeFor(input, deciding);
    proposeShapes();
    // A fault may need several conditions at once. So the second pass looks
    // only at launches that share the witness's other inputs.
    for (bool isLocal : {false, true}) {
      auto isInScope = [&](const Trial *trial) {
        return !isLocal || all_of(deciding, [&](unsigned input) {
          return differs(input) ||
                 valueIn(*trial, input) == valueIn(witness, input);
        });
      };
      const Statement *best = nullptr;
      size_t most = 0;
      for (const Statement &next : proposals) {
        auto holds = [&](const Trial *trial) {
          return isInScope(trial) && next.holds(*trial);
        };
        if (size_t covered = count_if(faulty, holds);
            covered > most && next.holds(witness) && none_of(clean, holds)) {
          best = &next;
          most = covered;
        }
      }
      if (best)
        return {best->words +
                    (isLocal ? ", for some values of the other inputs" : ""),
                best->holds};
    }
    return exact;
  }

private:
  int64_t valueIn(const Trial &trial, unsigned input) const {
    return shownValueOf(inputs, input, trial.launch);
  }
  bool differs(unsigned input) const {
    return valueIn(witness, input) != valueIn(*nearest, input);
  }

  Statement isExactly(unsigned input) const {
    int64_t own = valueIn(witness, input);
    return {nameOfInput(inputs, input) + " is " +
                formatInputValue(inputs[input], own),
            [&inputs = inputs, input, own](const Trial &trial) {
              return shownValueOf(inputs, input, trial.launch) == own;
            }};
  }

  /// Proposes statements about one input, the narrower ones first.
  void proposeFor(unsigned input, ArrayRef<unsigned> deciding) {
    proposals.push_back(isExactly(input));
    if (inputs[input].kind == LaunchInput::Float)
      return;
    std::string name = nameOfInput(inputs, input);
    auto propose = [&](const Twine &words, auto holds) {
      proposals.push_back(
          {(name + " " + words).str(),
           [&inputs = inputs, input, holds](const Trial &trial) {
             return holds(shownValueOf(inputs, input, trial.launch));
           }});
    };
    std::set<int64_t> seen;
    for (const Trial *trial : faulty)
      seen.insert(valueIn(*trial, input));
    for (int64_t most : seen)
      propose("is at most " + Twine(most),
              [most](int64_t value) { return value <= most; });
    for (int64_t least : reverse(seen))
      propose("is " + Twine(least) + " or more",
              [least](int64_t value) { return value >= least; });
    propose("is odd", [](int64_t value) { return value % 2 != 0; });
    propose("is even", [](int64_t value) { return value % 2 == 0; });
    std::set<int64_t> units{3, 4, 8, 16, 32, 64, 128, 256, 512, 1024};
    for (uint64_t constant : constantsNear(inputs[input]))
      units.insert(int64_t(constant));
    for (int64_t unit : units)
      propose("is not a multiple of " + Twine(unit),
              [unit](int64_t value) { return value % unit != 0; });
    for (int64_t unit : reverse(units))
      propose("is a multiple of " + Twine(unit),
              [unit](int64_t value) { return value % unit == 0; });
    for (int64_t unit : make_range(units.find(16), units.end()))
      propose("is an odd number of tiles of " + Twine(unit),
              [unit](int64_t value) {
                return divideCeilSigned(value, unit) % 2 != 0;
              });
    int64_t good = valueIn(*nearest, input);
    propose("is not " + Twine(good),
            [good](int64_t value) { return value != good; });
    // The range of faulty values around that of the witness.
    int64_t own = valueIn(witness, input), below = INT64_MIN, above = INT64_MAX;
    for (const Trial *trial : clean)
      if (int64_t value = valueIn(*trial, input); value < own)
        below = std::max(below, value);
      else if (value > own)
        above = std::min(above, value);
    int64_t least = *seen.upper_bound(std::min(below, own - 1)),
            most = *std::prev(seen.lower_bound(above));
    propose("is from " + Twine(least) + " to " + Twine(most),
            [=](int64_t value) { return least <= value && value <= most; });
    for (unsigned other : deciding)
      if (other != input && inputs[other].kind == LaunchInput::Integer &&
          inputs[input].kind == LaunchInput::Integer)
        proposeComparisons(input, other);
  }

  void proposeComparisons(unsigned input, unsigned other) {
    auto propose = [&](StringRef words, auto compare) {
      proposals.push_back(
          {formatv("{0} {1} {2}", inputs[input].name, words,
                   inputs[other].name),
           [&inputs = inputs, input, other, compare](const Trial &trial) {
             return compare(shownValueOf(inputs, input, trial.launch),
                            shownValueOf(inputs, other, trial.launch));
           }});
    };
    // One clean launch in which the two are equal could be chance.
    std::set<int64_t> shared;
    for (const Trial *trial : clean)
      if (valueIn(*trial, input) == valueIn(*trial, other))
        shared.insert(valueIn(*trial, input));
    if (shared.size() < 2)
      return;
    propose("is above", std::greater());
    propose("is below", std::less());
    propose("differs from", std::not_equal_to());
  }

  void proposeShapes() {
    ClusterShape own = witness.launch.shape;
    if (own.cluster != nearest->launch.shape.cluster)
      proposals.push_back({"the cluster is " + joinNumbers(own.cluster, " x "),
                           [own](const Trial &trial) {
                             return trial.launch.shape.cluster == own.cluster;
                           }});
    if (own.block == nearest->launch.shape.block)
      return;
    uint64_t threads = volume(own.block);
    auto threadsOf = [](const Trial &trial) {
      return volume(trial.launch.shape.block);
    };
    proposals.push_back(
        {"the block has " + formatExtent(own.block) + " threads",
         [own](const Trial &trial) {
           return trial.launch.shape.block == own.block;
         }});
    proposals.push_back(
        {formatv("the block has {0} threads or more", threads),
         [=](const Trial &trial) { return threadsOf(trial) >= threads; }});
    proposals.push_back(
        {formatv("the block has at most {0} threads", threads),
         [=](const Trial &trial) { return threadsOf(trial) <= threads; }});
  }

  Statement describeDifferences() {
    constexpr size_t kMostNamed = 4;
    proposeShapes();
    std::vector<Statement> parts = std::exchange(proposals, {});
    parts.resize(std::min<size_t>(parts.size(), 1));
    for (unsigned input : inputs.inventedIn(witness.decidingInputs()))
      if (differs(input) && parts.size() < kMostNamed)
        parts.push_back(isExactly(input));
    return {join(map_range(parts, std::mem_fn(&Statement::words)), " and "),
            [parts](const Trial &trial) {
              return all_of(parts, [&](const Statement &part) {
                return part.holds(trial);
              });
            }};
  }

  const LaunchInputs &inputs;
  ArrayRef<const Trial *> faulty, clean;
  const Trial &witness;
  const Trial *nearest;
  std::vector<Statement> proposals;
};

} // namespace

const Trial *exec::nearestTo(const LaunchInputs &inputs, const Trial &trial,
                             ArrayRef<const Trial *> others) {
  SmallVector<unsigned> deciding = inputs.inventedIn(trial.decidingInputs());
  const Trial *nearest = nullptr;
  std::pair<size_t, uint64_t> least{SIZE_MAX, 0};
  for (const Trial *other : others) {
    std::pair<size_t, uint64_t> distance{
        !(other->launch.shape == trial.launch.shape), 0};
    for (unsigned input : deciding) {
      uint64_t gap = AbsoluteDifference(inputs.valueOf(input, trial.launch),
                                        inputs.valueOf(input, other->launch));
      distance = {distance.first + (gap != 0),
                  SaturatingAdd(distance.second, gap)};
    }
    if (distance.first && distance < least) {
      least = distance;
      nearest = other;
    }
  }
  return nearest;
}

std::vector<Precondition>
exec::findPreconditions(const LaunchInputs &inputs,
                        ArrayRef<const Trial *> faulty,
                        ArrayRef<const Trial *> clean) {
  constexpr size_t kMostPreconditions = 3;
  std::vector<Precondition> found;
  SmallVector<const Trial *> rest(faulty);
  while (!rest.empty() && found.size() < kMostPreconditions) {
    Statement statement = Fitter(inputs, rest, clean).run();
    auto isDescribed = [&](const Trial *trial) {
      return statement.holds(*trial);
    };
    found.push_back({statement.words, filter_to_vector(rest, isDescribed)});
    erase_if(rest, isDescribed);
  }
  return found;
}
