//===- ComputeAcrossLanes.cpp - Shuffles, votes and other warp ops --------===//

#include "Ptx/Computation.h"

using namespace kopt;
using namespace kopt::event;
using namespace llvm;

/// Adds the event at which the lanes of the mask meet, and returns this lane's
/// contribution. That is a copy of `value`, so that lanes which join the
/// exchange from another instruction can write into it.
static Value *contribute(Computation &c, WarpExchange::Kind kind, Value *value,
                         Value *mask) {
  Value *copy =
      c.b.Insert(BinaryOperator::CreateOr(value, c.constantLike(value, 0)));
  c.addEvent(WarpExchange{kind, c.b.input(mask), c.b.input(copy)});
  return copy;
}

static Value *bitOfLane(ModelBuilder &b, Value *bit) {
  Value *lane = b.laneId();
  return b.CreateShl(b.resize(bit, 32), lane);
}

static Value *fromLane(ModelBuilder &b, Value *value, Value *lane) {
  return b.shuffle("idx", value, lane, b.getInt32(kWarpSize - 1)).first;
}

PtxResults kopt::computeShuffle(Computation &c) {
  auto [value, lane] = c.twoSources();
  Value *clamp = c.source(3);
  value = contribute(c, WarpExchange::Shuffle, value, c.source(4));
  StringRef mode = c.has("up")     ? "up"
                   : c.has("down") ? "down"
                   : c.has("bfly") ? "bfly"
                                   : "idx";
  auto [result, isInRange] = c.b.shuffle(mode, value, lane, clamp);
  return {result, isInRange};
}

PtxResults kopt::computeVote(Computation &c) {
  ModelBuilder &b = c.b;
  Value *own = c.source(1, 1), *mask = c.source(2, 32);
  own = contribute(c, WarpExchange::Vote,
                   c.has("ballot") ? bitOfLane(b, own) : own, mask);
  if (!c.has("uni"))
    return {b.reduce(c.has("all") ? Reduction::And : Reduction::Or, own, mask)};
  Value *all = b.reduce(Reduction::And, own, mask);
  return {b.CreateICmpEQ(all, b.reduce(Reduction::Or, own, mask))};
}

PtxResults kopt::computeMatch(Computation &c) {
  ModelBuilder &b = c.b;
  Value *own = c.source(1), *mask = c.source(2, 32);
  own = contribute(c, WarpExchange::Match, own, mask);
  Value *members = b.reduce(Reduction::Or, bitOfLane(b, b.getTrue()), mask);
  if (c.has("all")) {
    Value *common = b.reduce(Reduction::And, own, mask);
    Value *agree = b.CreateICmpEQ(common, b.reduce(Reduction::Or, own, mask));
    return {b.CreateSelect(agree, members, b.getInt32(0)), agree};
  }
  Value *equals = b.getInt32(0);
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    Value *isEqual = b.CreateICmpEQ(fromLane(b, own, b.getInt32(lane)), own);
    Value *bit = b.CreateShl(b.resize(isEqual, 32), lane);
    equals =
        b.CreateOr(b.CreateAnd(bit, b.CreateAnd(members, 1u << lane)), equals);
  }
  return {equals};
}

PtxResults kopt::computeReduce(Computation &c) {
  bool isSigned = c.type.isSigned;
  Reduction how =
      c.has("and")   ? Reduction::And
      : c.has("or")  ? Reduction::Or
      : c.has("xor") ? Reduction::Xor
      : c.has("min") ? (isSigned ? Reduction::SMin : Reduction::UMin)
      : c.has("max") ? (isSigned ? Reduction::SMax : Reduction::UMax)
                     : Reduction::Add;
  auto [value, mask] = c.twoSources();
  return {
      c.b.reduce(how, contribute(c, WarpExchange::Reduce, value, mask), mask)};
}

/// The floats are reduced as integers that have the same order.
PtxResults kopt::computeReduceFloats(Computation &c) {
  constexpr uint32_t kInfinity = 0x7f800000;
  ModelBuilder &b = c.b;
  auto [value, mask] = c.twoSources();
  Value *magnitude = b.CreateAnd(value, INT32_MAX);
  auto reorder = [&](Value *bits) {
    return b.CreateXor(bits, b.CreateLShr(b.CreateAShr(bits, 31), 1));
  };
  // A NaN gets the key that always wins with `.NaN`, and else always loses.
  Value *keyOfNan =
      b.getInt32(c.has("max") == c.has("NaN") ? INT32_MAX : INT32_MIN);
  Value *isNan = b.CreateICmpUGT(magnitude, b.getInt32(kInfinity));
  Value *key = b.CreateSelect(isNan, keyOfNan,
                              c.has("abs") ? magnitude : reorder(value));
  key = b.reduce(c.has("max") ? Reduction::SMax : Reduction::SMin,
                 contribute(c, WarpExchange::Reduce, key, mask), mask);
  isNan = b.CreateICmpEQ(key, keyOfNan);
  return {b.CreateSelect(isNan, b.getInt32(INT32_MAX), reorder(key))};
}

PtxResults kopt::computeElect(Computation &c) {
  Value *lane = c.b.laneId(), *mask = c.source(1, 32);
  c.addEvent(WarpExchange{WarpExchange::Elect, c.b.input(mask), {}});
  Value *leader = c.b.reduce(Reduction::First, lane, mask);
  return {leader, c.b.CreateICmpEQ(leader, lane)};
}

PtxResults kopt::computeActiveMask(Computation &c) {
  return {c.addEvent(ActiveLanes{}, 32)};
}

/// Lane 4r + i holds columns 2i and 2i + 1 of row r.
PtxResults kopt::computeTranspose(Computation &c) {
  ModelBuilder &b = c.b;
  c.addEvent(WholeWarpOp{});
  Value *value = c.source(1, 32), *lane = b.laneId();
  Value *firstHolder = b.CreateShl(b.CreateAnd(lane, 3), 3);
  firstHolder = b.CreateOr(firstHolder, b.CreateLShr(lane, 3));
  Value *half = b.CreateShl(b.CreateAnd(lane, 4), 2), *result = b.getInt32(0);
  for (unsigned index : {0, 1}) {
    Value *pair =
        fromLane(b, value, b.CreateAdd(firstHolder, b.getInt32(4 * index)));
    result = c.withPart(result, index, 16, b.CreateLShr(pair, half));
  }
  return {result};
}

/// Models each result as an opaque function of the lane and of all lanes'
/// operands. That is enough to show that two warps which compute the same
/// product store the same value.
PtxResults kopt::computeWarpMma(Computation &c) {
  constexpr unsigned kBits = 64;
  ModelBuilder &b = c.b;
  c.addEvent(WholeWarpOp{});
  auto mix = [&](const Twine &name, Value *left, Value *right) {
    return b.explain(b.pure(name, kBits, {left, right}), {});
  };
  Value *lane = b.laneId(), *own = lane;
  for (const PtxOperand &operand :
       drop_begin(c.in.operands, !c.in.operands.empty()))
    for (const PtxOperand &element : operand.elements())
      own = mix("mma operand", own, c.frame.read(element));
  Value *all = b.reduce(Reduction::Add, own, b.getInt32(UINT32_MAX));
  PtxResults results;
  for (size_t index : seq(c.in.results().size()))
    results.push_back(mix(c.in.opcode() + "#" + Twine(index), all, lane));
  return results;
}
