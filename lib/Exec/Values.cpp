//===- Values.cpp - What the lanes of a warp hold -------------------------===//

#include "Exec/Values.h"

#include "Exec/Unwritten.h"
#include "Exec/Wraps.h"
#include "Numerics/Vectorise.h"

#include "llvm/Support/MemAlloc.h"

#include <numeric>

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// A fingerprint keeps all 64 bits, so that truncation causes no collisions.
static uint64_t maskOf(unsigned bits, Taint taint) {
  return taint & kFingerprint ? UINT64_MAX : maskTrailingOnes<uint64_t>(bits);
}

SlotFiles::SlotFiles(const Setup &setup, const Program &program)
    : setup(setup), program(program),
      slots(static_cast<Slot *>(safe_calloc(
                program.slots[Ref::OfWarp].size() * setup.shape.warps() +
                    program.slots[Ref::OfBlock].size() * setup.shape.blocks(),
                sizeof(Slot))),
            std::free) {}

/// All ones if `lane` is in `lanes`, and otherwise 0.
[[gnu::always_inline]] static inline uint64_t maskIfIn(Lanes lanes,
                                                       uint64_t lane) {
  return -(uint64_t(lanes) >> lane & 1);
}

LaneValues *WarpValues::newLanes() {
  constexpr Align kCacheLine = Align::Constant<64>();
  return new (owner.laneMemory.Allocate(sizeof(LaneValues), kCacheLine))
      LaneValues();
}

WarpValues::WarpValues(SlotFiles &all, unsigned warp)
    : owner(all), setup(all.setup), rank(warp / setup.shape.warpsPerBlock()),
      firstThread(warp % setup.shape.warpsPerBlock() * kWarpSize) {
  size_t perWarp = all.program.slots[Ref::OfWarp].size();
  files[Ref::OfWarp] = all.slots.get() + warp * perWarp;
  files[Ref::OfBlock] = all.slots.get() + setup.shape.warps() * perWarp +
                        rank * all.program.slots[Ref::OfBlock].size();
  live = existing = setup.shape.lanesOf(warp);
  if (!owner.spare)
    owner.spare = newLanes();
}

void WarpValues::refresh(Ref ref, Slot &slot) {
  const Op &op = owner.program.slots[ref.file][ref.index];
  slot.written = 0;
  slot.run = owner.run;
  if (op.code == Op::Unknown) {
    slot.unknown = kAllLanes;
    slot.taint = 0;
    slot.differs = false;
    return;
  }
  Lanes before = std::exchange(live, existing);
  computeWithShadow(op, slot, existing);
  live = before;
  // Another warp of the block, with more lanes, may read it.
  slot.written = kAllLanes;
  if (!(slot.taint & kInputBits))
    slot.run = UINT32_MAX;
}

// Most ops end here, and a call would pass the scalar through memory.
[[gnu::always_inline]] inline void
WarpValues::setUniform(Slot &slot, const Scalar &value, Lanes lanes) {
  if (slot.written & live & ~lanes || value.taint & kHasShadow) {
    LaneValues values;
    values.fill(value.value.value_or(0));
    return set(slot, values, value.value ? 0 : kAllLanes, value.taint, lanes);
  }
  slot.uniform = value.value.value_or(0);
  slot.unknown = value.value ? 0 : kAllLanes;
  slot.taint = value.taint;
  slot.written = lanes;
  slot.differs = false;
}

void WarpValues::set(Slot &slot, const LaneValues &values, Lanes unknown,
                     Taint taint, Lanes lanes) {
  owner.laneOps += !has_single_bit(lanes);
  Lanes others = slot.written & live & ~lanes, known = lanes & ~unknown;
  uint64_t first = known ? values[countr_zero(known)] : slot.uniform;
  bool differs = others && (slot.differs || slot.uniform != first);
  // Usually the first two lanes already differ.
  differs |= (known & 3) == 3 && values[1] != first;
  if (!differs)
    differs = vectorised([&] {
      uint64_t differences = 0;
      for (uint64_t lane = 0; lane < kWarpSize; ++lane)
        differences |= (values[lane] ^ first) & maskIfIn(known, lane);
      return differences;
    });
  if (differs && !slot.lanes)
    slot.lanes = newLanes();
  if (differs && !others && &values == owner.spare) {
    std::swap(slot.lanes, owner.spare);
  } else if (differs) {
    vectorised([&, to = slot.lanes->data()] {
      if (!others)
        return void(*slot.lanes = values);
      lanesOf(slot, *slot.lanes);
      for (uint64_t lane = 0; lane < kWarpSize; ++lane)
        to[lane] ^= (to[lane] ^ values[lane]) & maskIfIn(known, lane);
    });
  }
  slot.uniform = first;
  slot.differs = differs;
  slot.unknown = others           ? (slot.unknown & ~lanes) | (unknown & lanes)
                 : known == lanes ? 0
                                  : ~known;
  if ((slot.taint | taint) & kHasShadow)
    keepShadow(slot, others);
  slot.taint = others ? slot.taint | taint : taint;
  slot.written = others | lanes;
}

ShadowState &WarpValues::keepShadow(Slot &slot, Lanes lanes) {
  if (!slot.shadow)
    slot.shadow = new (owner.laneMemory) ShadowState();
  slot.shadow->unwritten = slot.unwritten() & lanes;
  slot.shadow->wrapped = slot.wrapped() & lanes;
  slot.taint |= kHasShadow;
  return *slot.shadow;
}

void WarpValues::addUnwritten(Slot &slot, unsigned lane, UnwrittenBits bits) {
  ShadowState &shadow = keepShadow(slot, kAllLanes);
  if (shadow.unwritten >> lane & 1)
    shadow.unwrittenBits[lane].bits |= bits.bits;
  else
    shadow.unwrittenBits[lane] = bits;
  shadow.unwritten |= 1u << lane;
}

void WarpValues::propagateShadow(const Op &op, Slot &result, Lanes lanes) {
  SmallVector<Slot *, 3> inputs;
  for (Ref ref :
       ArrayRef(op.inputs).take_front(op.code == Op::Copy ? 1 : op.inputCount))
    inputs.push_back(&resultAt(ref));
  if (any_of(inputs, std::mem_fn(&Slot::unwritten))) {
    Slot &trial = owner.trial;
    followUnwritten(
        op, inputs, lanes,
        [&]() -> const Slot & {
          trial.written = 0;
          compute(op, trial, lanes);
          return trial;
        },
        [&](unsigned lane, UnwrittenBits bits) {
          addUnwritten(result, lane, bits);
        });
  }
  followWraps(op, inputs, result, lanes, [&](unsigned lane, const Wrap &wrap) {
    ShadowState &shadow = keepShadow(result, kAllLanes);
    shadow.wrapped |= 1u << lane;
    shadow.wraps[lane] = wrap;
  });
  if (!result.unwritten() && !result.wrapped())
    result.taint &= ~kHasShadow;
}

void WarpValues::set(Ref ref, Scalar value, Lanes lanes) {
  setUniform(resultAt(ref), value, lanes);
}

void WarpValues::copy(const Slot &from, Taint more, Slot &result, Lanes lanes) {
  if (!from.differs && !(from.unknown & lanes))
    return setUniform(result, {from.uniform, from.taint | more}, lanes);
  if (!from.differs)
    spare().fill(from.uniform);
  set(result, from.differs ? *from.lanes : spare(), from.unknown,
      from.taint | more, lanes);
}

void WarpValues::computeFingerprint(const Op &op, Slot &result, Lanes lanes) {
  // The lanes of a butterfly add the same pairs, in either order.
  bool commutes =
      op.meaning ? is_contained(
                       {"add", "mul", "max", "min"},
                       StringRef(setup.model.names[op.detail]).split('.').first)
                 : Instruction::isCommutative(op.arithmetic.opcode);
  SmallVector<const Slot *, 3> inputs;
  Lanes unknown = 0;
  Taint taint = kFingerprint;
  for (Ref ref : ArrayRef(op.inputs).take_front(op.inputCount)) {
    inputs.push_back(&(*this)[ref]);
    unknown |= inputs.back()->unknown;
    taint |= inputs.back()->taint;
  }
  LaneValues &values = spare();
  for (unsigned lane : BitsOf{lanes}) {
    values[lane] = fingerprintOf(op.detail, op.arithmetic.opcode << 16 |
                                                op.arithmetic.variant);
    for (auto [position, input] : enumerate(inputs))
      values[lane] += fingerprintOf((*input)[lane], commutes ? 0 : position);
  }
  set(result, values, unknown, taint, lanes);
}

void WarpValues::calculate(const Op &op, Slot &result, Lanes lanes) {
  const Slot &left = (*this)[op.inputs[0]];
  const Slot &right = (*this)[op.inputs[op.inputCount - 1]];
  Taint taint = left.taint | right.taint;
  Lanes unknown = (left.unknown | right.unknown) & lanes;
  uint64_t mask = maskTrailingOnes<uint64_t>(op.bits);
  if (taint & kFingerprint)
    return computeFingerprint(op, result, lanes);
  if (!(lanes & ~(left.unknown & right.unknown)))
    return setUniform(result, {std::nullopt, taint}, lanes);
  if (!left.differs && !right.differs && !unknown)
    return op.arithmetic.withFunction([&](auto function) {
      std::optional<uint64_t> value = function(left.uniform, right.uniform);
      setUniform(result, {value ? *value & mask : value, taint}, lanes);
    });
  LaneValues &values = spare();
  Lanes undefined = 0;
  op.arithmetic.withFunction([&](auto function) {
    uint64_t failures = vectorised([&, mask, to = values.data()] {
      LaneValues storage[2];
      const uint64_t *a = lanesOf(left, storage[0]),
                     *b = lanesOf(right, storage[1]);
      uint64_t failed = 0;

      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        std::optional<uint64_t> value = function(a[lane], b[lane]);
        to[lane] = value.value_or(0) & mask;
        failed |= !value;
      }
      return failed;
    });
    for (unsigned lane : BitsOf{failures ? lanes & ~unknown : 0})
      undefined |= Lanes(!function(left[lane], right[lane])) << lane;
  });
  for (const Slot *side : {&left, &right})
    for (unsigned lane : BitsOf{unknown & ~side->unknown})
      if (std::optional<uint64_t> value = op.arithmetic.absorb((*side)[lane])) {
        values[lane] = *value;
        unknown &= ~(1u << lane);
      }
  set(result, values, unknown | undefined, taint, lanes);
}

void WarpValues::select(const Op &op, Slot &result, Lanes lanes) {
  const Slot &condition = (*this)[op.inputs[0]];
  if (condition.taint & kFingerprint)
    return computeFingerprint(op, result, lanes);
  if (!condition.differs && !(condition.unknown & lanes))
    return copy((*this)[op.inputs[condition.uniform ? 1 : 2]], condition.taint,
                result, lanes);
  const Slot &first = (*this)[op.inputs[1]], &second = (*this)[op.inputs[2]];
  LaneValues &values = spare();
  vectorised([&] {
    LaneValues storage[3];
    const uint64_t *holds = lanesOf(condition, storage[0]),
                   *a = lanesOf(first, storage[1]),
                   *b = lanesOf(second, storage[2]);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      values[lane] = b[lane] ^ ((a[lane] ^ b[lane]) & -holds[lane]);
  });
  Lanes unknown = 0;
  for (unsigned lane : BitsOf{
           (condition.unknown | first.unknown | second.unknown) & lanes ? lanes
                                                                        : 0}) {
    const Slot &chosen = condition[lane] ? first : second;
    Lanes open = first[lane] == second[lane] ? first.unknown | second.unknown
                                             : kAllLanes;
    unknown |= (chosen.unknown | (condition.unknown & open)) & 1u << lane;
  }
  set(result, values, unknown, condition.taint | first.taint | second.taint,
      lanes);
}

Scalar WarpValues::orFingerprint(Scalar value, uint64_t identity) const {
  if (value.value || owner.program.purpose.comparedStores.empty())
    return value;
  return {fingerprintOf(identity, 0), value.taint | kFingerprint};
}

Scalar WarpValues::load(uint64_t address, unsigned bytes, const Value *reader) {
  // A made-up pointer would hide that the real one may point to shared memory.
  if (setup.facts.leaksSharedAddress && bytes == sizeof(uint64_t) &&
      address >> kWindowShift != kParameterWindow)
    return {};
  Scalar value =
      orFingerprint(owner.launch->load(address, bytes, reader), address);
  if (value.value)
    *value.value &= maskOf(8 * bytes, value.taint);
  return value;
}

void WarpValues::applyFunction(const Op &op, ArrayRef<const Slot *> inputs,
                               Lanes unknown, Taint taint, Slot &result,
                               Lanes lanes) {
  if (!(lanes & ~unknown))
    return setUniform(result, {std::nullopt, taint}, lanes);
  std::array<LaneValues, 3> storage;
  std::array<const uint64_t *, 3> operands;
  for (size_t index = 0; index < inputs.size(); ++index)
    operands[index] = lanesOf(*inputs[index], storage[index]);
  LaneValues &values = spare();
  op.meaning->compute(ArrayRef(operands).take_front(inputs.size()), values);
  vectorised([&, mask = maskOf(op.bits, taint)] {
    for (uint64_t &value : values)
      value &= mask;
  });
  set(result, values, unknown, taint, lanes);
}

void WarpValues::apply(const Op &op, Slot &result, Lanes lanes) {
  SmallVector<const Slot *, 3> inputs;
  Lanes unknown = 0;
  Taint taint = 0;
  bool differs = false;
  for (Ref ref : ArrayRef(op.inputs).take_front(op.inputCount)) {
    inputs.push_back(&(*this)[ref]);
    unknown |= inputs.back()->unknown;
    taint |= inputs.back()->taint;
    differs |= inputs.back()->differs;
  }
  if (taint & kFingerprint)
    return computeFingerprint(op, result, lanes);
  if (op.meaning->kind == Meaning::Function)
    return applyFunction(op, inputs, unknown, taint, result, lanes);
  auto valueIn = [&](unsigned lane) -> std::optional<uint64_t> {
    SmallVector<uint64_t, 3> operands;
    for (const Slot *input : inputs)
      operands.push_back((*input)[lane]);
    if (op.meaning->kind == Meaning::Same)
      return operands[0];
    if (op.meaning->kind == Meaning::SharedToGeneric)
      return kSharedWindow << kWindowShift | uint32_t(operands[0]);
    if (op.meaning->kind == Meaning::MapToBlock)
      return (operands[0] & ~kRankMask) |
             (operands.back() << kRankShift & kRankMask);

    if (op.meaning->kind != Meaning::Load)
      operands[0] = addressOfParameter(0, uint32_t(operands[0]));
    if (op.meaning->kind == Meaning::ParameterToGeneric)
      return operands[0];
    Scalar loaded =
        load(operands[0] + op.meaning->detail, op.meaning->bytes, op.source);
    taint |= loaded.taint;
    return loaded.value;
  };
  LaneValues &values = spare();
  std::optional<uint64_t> value;
  for (unsigned lane : BitsOf{lanes & ~unknown}) {
    if (differs || !value)
      value = valueIn(lane);
    values[lane] = value.value_or(0) & maskOf(op.bits, taint);
    unknown |= Lanes(!value) << lane;
  }
  set(result, values, unknown, taint, lanes);
}

static Taint exchanged(const Slot &slot) {
  return slot.taint & kFingerprint ? kExchanged : 0;
}

void WarpValues::shuffle(const Op &op, Slot &result, Lanes lanes) {
  const Slot &value = (*this)[op.inputs[0]], &source = (*this)[op.inputs[1]];
  Lanes missing = value.unknown | ~value.written | ~existing,
        unknown = source.unknown;
  LaneValues &values = spare();
  // The value from a lane that does not take part is undefined. Here it is 0.
  if (setup.model.hasValues) {
    LaneValues storage[2];
    const uint64_t *exchangedValues = lanesOf(value, storage[0]),
                   *from = lanesOf(source, storage[1]);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      values[lane] = exchangedValues[from[lane] % kWarpSize] &
                     maskIfIn(lanes | exchangeLanes, from[lane] % kWarpSize);
    for (unsigned lane : BitsOf{value.unknown ? lanes : 0})
      unknown |= (value.unknown >> from[lane] % kWarpSize & 1) << lane;
    return set(result, values, unknown, value.taint | source.taint, lanes);
  }
  for (unsigned lane : BitsOf{lanes}) {
    unsigned from = source[lane] % kWarpSize;
    values[lane] = value[from];
    unknown |= (missing >> from & 1) << lane;
  }
  set(result, values, unknown, value.taint | source.taint | exchanged(value),
      lanes);
}

void WarpValues::reduce(const Op &op, Slot &result, Lanes lanes) {
  const Slot &value = (*this)[op.inputs[0]], &mask = (*this)[op.inputs[1]];
  LaneValues &values = spare();
  Lanes unknown = mask.unknown, previous = 0;
  uint64_t total = 0;
  for (unsigned lane : BitsOf{lanes}) {
    Lanes members =
        mask[lane] & (setup.model.hasValues ? lanes | exchangeLanes : live);
    if (!members || members & (value.unknown | ~(lanes | exchangeLanes))) {
      unknown |= 1u << lane;
      continue;
    }
    if (std::exchange(previous, members) != members) {
      total = value[countr_zero(members)];
      for (unsigned other : BitsOf{members & (members - 1)})
        total = combine(Reduction(op.detail), total, value[other], op.bits);
    }
    values[lane] = total;
  }
  set(result, values, unknown, value.taint | mask.taint | exchanged(value),
      lanes);
}

Scalar WarpValues::readNamed(const Op &op, unsigned name) {
  uint64_t detail = op.meaning->detail;
  switch (op.meaning->kind) {
  case Meaning::SharedVariable:
    return {rank << kRankShift | setup.layout.startOf(name)};
  case Meaning::GlobalVariable:
    return {owner.launch->addressOfVariable(
        StringRef(setup.model.names[name]).drop_front())};
  case Meaning::ParameterAddress:
    return {detail << kPositionShift};
  case Meaning::ReservedSmem:
    return {rank << kRankShift};
  case Meaning::DynamicSmemBytes:
    return {setup.layout.sizes.dynamicBytes};
  case Meaning::ClusterRank:
    return {rank};
  case Meaning::ClusterVolume:
    return {setup.shape.blocks()};
  case Meaning::BlockInCluster:
    return {pointOf(rank, setup.shape.cluster)[detail]};
  case Meaning::ClusterSize:
    return {setup.shape.cluster[detail]};
  case Meaning::ClusterId:
    return owner.launch->clusterIndex(detail);
  case Meaning::ClusterCount:
    return owner.launch->clusterCount(detail);
  default:
    return {};
  }
}

Scalar WarpValues::readLaunch(const Op &op) {
  auto [kind, detail] = *Marker::of(op.source);
  if (op.meaning)
    return readNamed(op, detail);
  if (kind == Marker::BlockSize)
    return {setup.shape.block[detail]};
  if (kind == Marker::Parameter) {
    const KernelParameter &parameter = setup.model.parameters[detail];
    return owner.launch->load(
        addressOfParameter(parameter.position, parameter.offset),
        parameter.bits / 8, op.source);
  }
  bool isId = kind == Marker::BlockId;
  Scalar clusters = isId ? owner.launch->clusterIndex(detail)
                         : owner.launch->clusterCount(detail);
  if (clusters.value)
    clusters.value = *clusters.value * setup.shape.cluster[detail] +
                     (isId ? pointOf(rank, setup.shape.cluster)[detail] : 0);
  return clusters;
}

void WarpValues::read(const Op &op, Slot &result, Lanes lanes) {
  auto [kind, detail] = *Marker::of(op.source);
  if (kind != Marker::ThreadId && kind != Marker::LinearThreadId) {
    Scalar scalar = orFingerprint(
        readLaunch(op),
        fingerprintOf(op.detail, kind == Marker::BlockId ? rank : 0));
    if (scalar.value)
      *scalar.value &= maskOf(op.bits, scalar.taint);
    return setUniform(result, scalar, lanes);
  }
  LaneValues ids;
  for (auto [lane, id] : enumerate(ids))
    id = kind == Marker::ThreadId
             ? pointOf(firstThread + lane, setup.shape.block)[detail]
             : firstThread + lane;
  set(result, ids, 0, 0, lanes);
}

void WarpValues::compute(const Op &op, Slot &result, Lanes lanes) {
  switch (op.code) {
  case Op::Calculate:
    return calculate(op, result, lanes);
  case Op::Copy:
    return copy((*this)[op.inputs[0]], 0, result, lanes);
  case Op::Select:
    return select(op, result, lanes);
  case Op::Constant:
    return setUniform(result, {op.detail}, lanes);
  case Op::Read:
    return read(op, result, lanes);
  case Op::Apply:
    return apply(op, result, lanes);
  case Op::Fingerprint:
    return computeFingerprint(op, result, lanes);
  case Op::Shuffle:
    return shuffle(op, result, lanes);
  case Op::Reduce:
    return reduce(op, result, lanes);
  default:
    return setUniform(result, Scalar(), lanes);
  }
}
