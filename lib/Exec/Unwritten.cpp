//===- Unwritten.cpp - Which bits of a result depend on unwritten ones ----===//

#include "Exec/Unwritten.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// As floats of any width, these are a NaN, a large number and its negative,
/// and a number near 1.
static constexpr uint64_t kOnes = UINT64_MAX, kLarge = 0x7a7a7a7a7a7a7a7a,
                          kNegative = 0xf5f5f5f5f5f5f5f5,
                          kNearOne = 0x3fb93fb93fb93fb9;
/// One row per trial, one column per operand. The last trial instead makes each
/// operand equal to another, to expose comparisons.
static constexpr std::array<uint64_t, 3> kGarbage[] = {
    {0, 0, 0},
    {kOnes, kOnes, kOnes},
    {kOnes, 0, kLarge},
    {0, kOnes, kNegative},
    {kLarge, kNegative, 0},
    {kNegative, kLarge, kOnes},
    {kNearOne, kNearOne, kNearOne},
    {}};

/// The read that a lane's result most likely depends on.
static std::optional<UnwrittenRead>
readBehind(const Op &op, ArrayRef<Slot *> inputs, unsigned lane) {
  for (auto [index, input] : enumerate(inputs)) {
    if (op.code == Op::Select && index == ((*inputs[0])[lane] ? 2 : 1))
      continue;
    Lanes sourceLanes = op.code == Op::Reduce ? kAllLanes
                        : op.code == Op::Shuffle && !index
                            ? 1u << (*inputs[1])[lane] % kWarpSize
                            : 1u << lane;
    if (Lanes affected = sourceLanes & input->unwritten())
      return input->shadow->unwrittenBits[countr_zero(affected)].read;
  }
  return std::nullopt;
}

static bool onlyMovesBits(const Op &op) {
  unsigned opcode = op.arithmetic.opcode;
  if (op.code == Op::Apply)
    return op.meaning->kind == Meaning::Same;
  return op.code != Op::Calculate || Instruction::isShift(opcode) ||
         Instruction::isCast(opcode) || Instruction::isBitwiseLogicOp(opcode);
}

/// The result bits that vary between trials. An unknown input has the value
/// `placeholder` in all of them.
static LaneValues findChangingBits(const Op &op, ArrayRef<Slot *> inputs,
                                   uint64_t placeholder,
                                   function_ref<const Slot &()> compute) {
  SmallVector<Slot, 3> originals(make_pointee_range(inputs));
  std::array<LaneValues, 3> tried;
  LaneValues first, changing = {};
  for (auto [trial, garbage] : enumerate(kGarbage)) {
    for (auto [index, original] : enumerate(originals)) {
      const Slot &other = originals[(index + 1) % originals.size()];
      uint64_t width = maskTrailingOnes<uint64_t>(
          op.code == Op::Calculate          ? op.arithmetic.operandBits
          : op.code == Op::Select && !index ? 1
                                            : 64);
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        tried[index][lane] =
            original.unknown >> lane & 1 ? placeholder & width : original[lane];
      for (unsigned lane : BitsOf{original.unwritten()}) {
        uint64_t &value = tried[index][lane];
        value ^= (value ^ (trial + 1 < std::size(kGarbage) ? garbage[index]
                                                           : other[lane])) &
                 original.shadow->unwrittenBits[lane].bits;
      }
      Slot &input = *inputs[index];
      input.lanes = &tried[index];
      input.differs = true;
      input.unknown = 0;
    }
    const Slot &result = compute();
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      first[lane] = trial ? first[lane] : result[lane];
      changing[lane] |= first[lane] ^ result[lane];
    }
  }
  for (auto [input, original] : zip(inputs, originals))
    *input = original;
  return changing;
}

void exec::followUnwritten(const Op &op, ArrayRef<Slot *> inputs, Lanes lanes,
                           function_ref<const Slot &()> compute,
                           function_ref<void(unsigned, UnwrittenBits)> found) {
  if (op.code == Op::Copy) {
    for (unsigned lane : BitsOf{lanes & inputs[0]->unwritten()})
      found(lane, inputs[0]->shadow->unwrittenBits[lane]);
    return;
  }
  LaneValues changing = findChangingBits(op, inputs, 0, compute);
  // An unknown input may cancel the garbage, so count only the bits that also
  // change with a second placeholder.
  if (any_of(inputs, [&](const Slot *input) { return input->unknown & lanes; }))
    for (auto [bits, again] :
         zip(changing, findChangingBits(op, inputs, kNearOne, compute)))
      bits &= again;
  for (unsigned lane : BitsOf{lanes}) {
    std::optional<UnwrittenRead> read =
        changing[lane] ? readBehind(op, inputs, lane) : std::nullopt;
    if (!read)
      continue;
    read->isCopy &= onlyMovesBits(op);
    found(lane, {changing[lane], *read});
  }
}
