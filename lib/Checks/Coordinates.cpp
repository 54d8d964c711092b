//===- Coordinates.cpp - Where the box of a tensor copy starts ------------===//
//
// Measured on Hopper: an inner coordinate that is not a multiple of 16 bytes,
// or a negative coordinate of a store, ends the launch with an illegal
// instruction.
//
//===----------------------------------------------------------------------===//

#include "Checks/Check.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

class Coordinates : public Check {
public:
  using Check::Check;

  EventKinds watchedKinds() const override {
    using namespace event;
    return kindsOf<SameInBlocks, BulkCopy>();
  }

  void onInstruction(const Step &step) override {
    if (const auto *same = step.as<event::SameInBlocks>())
      compareAcrossBlocks(step, *same);
    const auto *copy = step.as<event::BulkCopy>();
    if (!copy || copy->coordinates.empty() ||
        copy->mode == event::BulkCopy::Im2col)
      return;
    std::optional<uint64_t> map = step.numberOf(copy->global);
    unsigned elementBytes = map ? run.mapAt(*map).elementBytes : 0;
    for (auto [dimension, input] : enumerate(copy->coordinates)) {
      // Ask for a launch that determines the coordinate only if the map's
      // element type is known.
      std::optional<uint64_t> bits = elementBytes      ? wantNumber(step, input)
                                     : step.has(input) ? step.numberOf(input)
                                                       : std::nullopt;
      if (bits && step.isCertain())
        checkCoordinate(step, *copy, dimension, int32_t(*bits), elementBytes);
      else if (step.has(input))
        guess("the coordinates of tensor copies that depend on data are valid");
    }
    if (!elementBytes)
      assume("each tensor copy starts at a multiple of 16 bytes in its row");
  }

private:
  void checkCoordinate(const Step &step, const event::BulkCopy &copy,
                       size_t dimension, int64_t value, unsigned elementBytes) {
    constexpr int64_t kAlignment = 16;
    bool isMisaligned = !dimension && value * elementBytes % kAlignment;
    if ((!isMisaligned && (value >= 0 || !copy.from)) ||
        !isNew(Rule::InstructionMisuse, step.site.event))
      return;
    Fault fault{
        Rule::InstructionMisuse,
        step.actor(),
        formatv("a TMA store must not start before its array, but {0} gives "
                "the coordinate {1}",
                nameOf(step), value),
        "skip the store, or start it at 0; only a load may start outside",
        {},
        step[copy.coordinates[dimension]].taint};
    if (isMisaligned) {
      fault.message =
          formatv("a box must start at a multiple of {0} bytes in its row, but "
                  "{1} starts it at element {2}, which is byte {3}",
                  kAlignment, nameOf(step), value, value * elementBytes);
      fault.fix = formatv("make the innermost coordinate a multiple of {0}",
                          kAlignment / elementBytes);
    }
    report(std::move(fault));
  }

  void compareAcrossBlocks(const Step &step, const event::SameInBlocks &same) {
    unsigned visit = visits[{step.site.event, step.warp.index}]++;
    std::optional<uint64_t> value = wantNumber(step, same.value),
                            mask = step.numberOf(same.mask);
    if (!value || !mask)
      return;
    auto [block, theirs] = firstValues
                               .try_emplace({step.site.event, visit, *mask},
                                            step.warp.rank, *value)
                               .first->second;
    if (theirs != *value && isNew(Rule::InstructionMisuse, step.site.event))
      report({Rule::InstructionMisuse,
              step.actor(),
              formatv("a multicast load needs the same coordinates in all its "
                      "blocks, but block {0} gives {1} and block {2} gives {3}",
                      block, int32_t(theirs), step.warp.rank, int32_t(*value)),
              "compute them from the cluster's index, or load the tile without "
              "multicast",
              {},
              step[same.value].taint});
  }

  /// How often each warp has reached each statement.
  DenseMap<std::pair<const Event *, unsigned>, unsigned> visits;
  /// By statement, visit count and mask: the first block to arrive, and its
  /// value.
  DenseMap<std::tuple<const Event *, unsigned, uint64_t>,
           std::pair<unsigned, uint64_t>>
      firstValues;
};

} // namespace

std::unique_ptr<Check> exec::createCoordinates(CheckContext &context) {
  return std::make_unique<Coordinates>(context);
}
