//===- MoveValues.cpp - The bytes that loads, stores and atomics move -----===//

#include "Device/FragmentLayout.h"
#include "Exec/ByteStates.h"
#include "Exec/GlobalBytes.h"
#include "Numerics/FloatOp.h"

#include "llvm/Support/Endian.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// Calls `use` with an integer of that many bytes.
template <typename Use>
static void withWord(unsigned bytes, Use use) {
  if (bytes == 4)
    return use(uint32_t());
  if (bytes == 2)
    return use(uint16_t());
  if (bytes == 1)
    return use(uint8_t());
  use(uint64_t());
}

template <typename Word>
static Word wordAt(const uint8_t *bytes) {
  return support::endian::read<Word>(bytes, endianness::little);
}

/// Writes the word, and returns whether the bytes changed.
template <typename Word>
static bool replace(uint8_t *bytes, Word word) {
  bool changes = wordAt<Word>(bytes) != word;
  support::endian::write(bytes, word, endianness::little);
  return changes;
}

static GlobalRules rulesOf(const event::Access &access,
                           GlobalAccess::Kind kind) {
  return {access.bytes(), bit_floor(access.bytes()), kind,
          access.isStrong || kind == GlobalAccess::Atomic, access.scope};
}

/// The lanes that have a byte which is not known.
static Lanes findUnknownOrUnwritten(const LaneBytes &bytes, Lanes lanes,
                                    unsigned count) {
  Lanes found = 0;
  for (unsigned lane : BitsOf{lanes & bytes.withStates})
    found |= Lanes(!bytes[lane].areKnown(count)) << lane;
  return found;
}

static void loadMatrices(Run &run, const Step &step,
                         const event::MemoryLoad &load, const LaneBytes &bytes,
                         bool areKnown) {
  for (unsigned matrix = 0; matrix < load.matrixRows / kLaneRows; ++matrix) {
    step.setEachLane(matrix, [&](unsigned lane) {
      auto halfAt = [&](unsigned half) -> uint32_t {
        auto [sourceLane, offset] = placeInMatrix(load, matrix, lane, half);
        return wordAt<uint16_t>(bytes[sourceLane].values + offset);
      };
      return halfAt(0) | halfAt(1) << 16;
    });
    for (unsigned half = 0; !areKnown && half < 2 * kWarpSize; ++half) {
      auto [sourceLane, offset] =
          placeInMatrix(load, matrix, half / 2, half % 2);
      loadStates(run, step, matrix, {half / 2, half % 2 * 2, 2},
                 (bytes[sourceLane] + offset).states,
                 bytes.addressOf(sourceLane) + offset);
    }
  }
}

void exec::loadValues(Run &run, const Step &step, const event::MemoryLoad &load,
                      const LaneTargets &lanes) {
  LaneBytes bytes(run, step, lanes, rulesOf(load, GlobalAccess::Read));
  Lanes open = findUnknownOrUnwritten(bytes, step.lanes, load.bytes());
  if (load.matrixRows)
    return loadMatrices(run, step, load, bytes, !open);
  withWord(load.elementBytes, [&](auto word) {
    for (size_t element = 0; element < load.elements; ++element) {
      size_t offset = element * sizeof(word);
      step.setEachLane(element, [&](unsigned lane) {
        return wordAt<decltype(word)>(bytes[lane].values + offset);
      });
      for (unsigned lane : BitsOf{open})
        loadStates(run, step, element, {lane, 0, sizeof(word)},
                   bytes[lane].states + offset, bytes.addressOf(lane) + offset);
    }
  });
  bytes.announce();
}

namespace {

/// After a butterfly reduction, the lanes have added in different orders, and
/// may all store their results to one address. Only the last lane's store is
/// applied, so that another warp with the same results changes nothing. The
/// checks see it as a store of the first lane.
class ButterflyStores {
public:
  ButterflyStores(const Step &step, const LaneBytes &bytes)
      : lanes(step.lanes), bytes(bytes) {
    // The value may also come from butterflies whose lanes store to different
    // addresses.
    for (unsigned bit : BitsOf{lanes ? Lanes(step.site.butterflyBits) : 0})
      if (meet(step.firstLane(), step.firstLane() ^ 1 << bit))
        mask |= 1 << bit;
  }

  Lanes overwritten() const {
    Lanes found = 0;
    for (unsigned lane : BitsOf{mask ? lanes : 0})
      found |= Lanes(meet(lane, lane | mask)) << lane;
    return found;
  }

  void moveToFirst(MutableArrayRef<uint32_t> changes) const {
    for (unsigned lane : BitsOf{mask ? lanes : 0})
      if (meet(lane, lane & ~mask))
        changes[lane & ~mask] |= std::exchange(changes[lane], 0);
  }

private:
  bool meet(unsigned lane, unsigned other) const {
    return lane != other && lanes >> other & 1 &&
           bytes[lane].values == bytes[other].values;
  }

  Lanes lanes;
  const LaneBytes &bytes;
  unsigned mask = 0;
};

} // namespace

static void storeMatrices(Run &run, const Step &step,
                          const event::MemoryStore &store,
                          const LaneBytes &bytes,
                          MutableArrayRef<uint32_t> changes) {
  for (auto [index, input] : enumerate(store.values)) {
    const Slot &slot = step[input];
    bool isKnown = !slot.unknown && !slot.unwritten() && step.isCertain();
    for (unsigned half = 0; half < 2 * kWarpSize; ++half) {
      auto [sourceLane, offset] = placeInMatrix(
          store, index % (kWarpSize / kLaneRows), half / 2, half % 2);
      Bytes target = bytes[sourceLane] + offset;
      bool isNew =
          replace(target.values, uint16_t(slot[half / 2] >> half % 2 * 16));
      if (!isKnown || !target.areKnown(2))
        isNew |= storeStates(run, step, slot, {half / 2, half % 2 * 2, 2},
                             target, nullptr);
      changes[sourceLane] |= -uint32_t(isNew);
    }
  }
}

template <typename Word>
static void storeElement(Run &run, const Step &step, const Slot &slot,
                         size_t offset, const LaneBytes &bytes,
                         MutableArrayRef<uint32_t> changes) {
  uint32_t ownBytes = maskTrailingOnes<uint32_t>(sizeof(Word)) << offset;
  LaneValues storage;
  const uint64_t *values = WarpValues::lanesOf(slot, storage);
  for (unsigned lane : BitsOf{step.lanes})
    changes[lane] |=
        -uint32_t(replace(bytes[lane].values + offset, Word(values[lane]))) &
        ownBytes;
  Lanes open = step.lanes &
               (step.isCertain() ? slot.unknown | slot.unwritten() : kAllLanes);
  for (unsigned lane : BitsOf{step.lanes & bytes.withStates & ~open}) {
    Bytes target = bytes[lane] + offset;
    changes[lane] |= target.areKnown(sizeof(Word)) ? 0 : ownBytes;
    target.setStates(sizeof(Word), ByteState::known());
  }
  for (unsigned lane : BitsOf{open})
    if (storeStates(run, step, slot, {lane, 0, sizeof(Word)},
                    bytes[lane] + offset, bytes.arrayOf(lane)))
      changes[lane] |= ownBytes;
}

std::array<uint32_t, kWarpSize>
exec::storeValues(Run &run, const Step &step, const event::MemoryStore &store,
                  const LaneTargets &lanes) {
  GlobalRules rules = rulesOf(store, GlobalAccess::Write);
  rules.storesUnknown = all_of(store.values, [&](Input input) {
    return !(step.lanes & ~step[input].unknown) && !step[input].unwritten();
  });
  LaneBytes bytes(run, step, lanes, rules);
  std::array<uint32_t, kWarpSize> changes = {};
  if (store.matrixRows) {
    storeMatrices(run, step, store, bytes, changes);
  } else {
    ButterflyStores butterflies(step, bytes);
    Step counted = step.only(step.lanes & ~butterflies.overwritten());
    withWord(store.elementBytes, [&](auto word) {
      for (auto [index, input] : enumerate(store.values))
        storeElement<decltype(word)>(run, counted, step[input],
                                     index * sizeof(word), bytes, changes);
    });
    butterflies.moveToFirst(changes);
  }
  for (unsigned lane : BitsOf{step.lanes})
    run.memoryChanges += changes[lane] != 0;
  bytes.announce(changes.data());
  return changes;
}

uint64_t Combiner::apply(uint64_t old, uint64_t operand, unsigned bytes) const {
  auto reduce = [&](Reduction how) {
    return combine(how, old, operand, 8 * bytes);
  };
  auto calculate = [&](FloatOp::Kind kind) {
    // In global memory, an atomic does not quiet an f64 NaN.
    for (uint64_t word : {operand, old})
      if (isInGlobalMemory && type == NumberType::F64 &&
          std::isnan(bit_cast<double>(word)))
        return word;
    FloatOp floats{kind, type};
    floats.parts = bytes / formatOf(type).bytes();
    floats.flushesOperands = floats.rounding.flushes = flushes;
    return floats.apply(old, operand);
  };
  switch (op) {
  case AtomicOp::Add:
    return reduce(Reduction::Add);
  case AtomicOp::Increment:
    return old >= operand ? 0 : old + 1;
  case AtomicOp::Decrement:
    return !old || old > operand ? operand : old - 1;
  case AtomicOp::Exchange:
  case AtomicOp::CompareAndSwap:
    return operand;
  case AtomicOp::And:
    return reduce(Reduction::And);
  case AtomicOp::Or:
    return reduce(Reduction::Or);
  case AtomicOp::Xor:
    return reduce(Reduction::Xor);
  case AtomicOp::UMin:
    return reduce(Reduction::UMin);
  case AtomicOp::UMax:
    return reduce(Reduction::UMax);
  case AtomicOp::SMin:
    return reduce(Reduction::SMin);
  case AtomicOp::SMax:
    return reduce(Reduction::SMax);
  case AtomicOp::FloatAdd:
    return calculate(FloatOp::Add);
  case AtomicOp::FloatMin:
    return calculate(FloatOp::Minimum);
  case AtomicOp::FloatMax:
    return calculate(FloatOp::Maximum);
  }
  llvm_unreachable("every op has its case");
}

void Combiner::applyToAll(uint8_t *target, const uint8_t *source,
                          uint64_t bytes) const {
  withWord(formatOf(type).bytes(), [&](auto word) {
    using Word = decltype(word);
    for (uint64_t offset = 0; offset + sizeof(Word) <= bytes;
         offset += sizeof(Word))
      replace(target + offset,
              Word(apply(wordAt<Word>(target + offset),
                         wordAt<Word>(source + offset), sizeof(Word))));
  });
}

/// Updates the states of one element that an atomic has changed, and of the old
/// value that it returns.
static void updateStates(Run &run, const Step &step,
                         const event::MemoryAtomic &atomic,
                         const LaneBytes &bytes, unsigned lane,
                         size_t element) {
  RegisterPart part{lane, 0, atomic.elementBytes};
  size_t offset = element * part.count;
  Bytes target = bytes[lane] + offset;
  uint64_t address = bytes.addressOf(lane) + offset;
  const GlobalArray *output = bytes.arrayOf(lane);
  loadStates(run, step, element, part, target.states, address);

  ByteState worst = ByteState::known();
  for (unsigned index = 0;
       atomic.op != AtomicOp::Exchange && index < part.count; ++index)
    worst = combineStates(worst, target.stateAt(index));
  if (output && !worst.isWritten()) {
    UnwrittenRead read = originalReadOf(run, step, lane, worst, address);
    read.isCopy = false;
    worst = step.isCertain()
                ? storeUnwrittenToGlobal(run, step, read, *output, worst)
                : ByteState::known();
  }
  for (size_t operand = element; operand < atomic.values.size();
       operand += atomic.elements) {
    storeStates(run, step, step[atomic.values[operand]], part, target, output);
    for (unsigned index = 0; index < part.count; ++index)
      worst = combineStates(worst, target.stateAt(index));
  }
  target.setStates(part.count, worst);
}

void exec::updateValues(Run &run, const Step &step,
                        const event::MemoryAtomic &atomic,
                        const LaneTargets &lanes) {
  LaneBytes bytes(run, step, lanes, rulesOf(atomic, GlobalAccess::Atomic));
  ArrayRef<Input> expected = ArrayRef(atomic.values).drop_back(atomic.elements),
                  operands = ArrayRef(atomic.values).take_back(atomic.elements);
  SmallVector<LaneValues, 2> olds(atomic.elements);
  withWord(atomic.elementBytes, [&](auto word) {
    using Word = decltype(word);
    for (unsigned lane : BitsOf{step.lanes}) {
      bool isGlobal = !(lanes.shared >> lane & 1);
      Combiner combiner{atomic.op, atomic.type,
                        isGlobal && atomic.type == NumberType::F32, isGlobal};
      bool isExpected = true;
      for (auto [index, old] : enumerate(olds)) {
        old[lane] = wordAt<Word>(bytes[lane].values + index * sizeof(Word));
        isExpected &= index >= expected.size() ||
                      old[lane] == Word(step[expected[index]][lane]);
      }
      for (size_t index = 0; isExpected && index < olds.size(); ++index)
        run.memoryChanges +=
            replace(bytes[lane].values + index * sizeof(Word),
                    Word(combiner.apply(olds[index][lane],
                                        Word(step[operands[index]][lane]),
                                        sizeof(Word))));
    }
  });
  bool areKnown =
      step.isCertain() &&
      !findUnknownOrUnwritten(bytes, step.lanes, atomic.bytes()) &&
      none_of(atomic.values, [&](Input input) {
        return (step[input].unknown | step[input].unwritten()) & step.lanes;
      });
  for (auto [index, old] : enumerate(olds)) {
    step.setEachLane(index, [&old = old](unsigned lane) { return old[lane]; });
    for (unsigned lane : BitsOf{areKnown ? 0 : step.lanes})
      updateStates(run, step, atomic, bytes, lane, index);
  }
  bytes.announce();
}

void exec::copyValues(Run &run, const Step &step, const event::ThreadCopy &copy,
                      const LaneTargets &lanes) {
  const Slot *givenSizes =
      copy.sourceBytes ? &run.use(step, copy.sourceBytes) : nullptr;
  Lanes unsized = givenSizes ? givenSizes->unknown & lanes.shared : 0,
        reading = unsized;
  std::array<unsigned, kWarpSize> sizes;
  for (unsigned lane : BitsOf{lanes.shared & ~unsized}) {
    auto given = uint32_t(givenSizes ? (*givenSizes)[lane] : copy.bytes);
    sizes[lane] =
        copy.hasPredicate ? copy.bytes * !given : std::min(given, copy.bytes);
    reading |= Lanes(sizes[lane] != 0) << lane;
  }
  LaneTargets whole;
  whole.addresses =
      &run.use(step.only(reading), copy.from, UnwrittenUse::Address);
  Lanes unknown = (whole.addresses->unknown & reading) | unsized;
  if (unsized)
    run.markUnproven(
        step.site.event,
        "the size of a copy depends on data that kopt does not have",
        givenSizes->taint);
  else if (unknown)
    handleUnknownGlobalAddress(run, step, copy.from, /*writes=*/false);
  for (unsigned lane : BitsOf{reading & ~unknown})
    whole.elsewhere |= Lanes(sizes[lane] == copy.bytes) << lane;

  LaneBytes sources(run, step, whole, {copy.bytes, copy.bytes});
  for (unsigned lane : BitsOf{lanes.shared}) {
    Step own = step.only(1u << lane);
    Bytes target = run.device.memory.bytesAt(lanes.targets[lane]),
          source = sources[lane];
    target.copyFrom(reading >> lane & 1 ? source : Bytes{source.values},
                    copy.bytes);
    if (unknown >> lane & 1 || !step.isCertain())
      target.setStates(
          copy.bytes,
          ByteState::unknown(whole.taint() | step.warp.unknownBranchTaint));
    if (whole.elsewhere >> lane & 1 && source.states)
      noteCopied(run, own, target, copy.bytes, sources.addressOf(lane));
    else if ((reading & ~unknown & ~whole.elsewhere) >> lane & 1)
      readBytes(run, own, sources.addressOf(lane), {sizes[lane], copy.bytes},
                target);
  }
  sources.announce();
  ++run.memoryChanges;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::TextureFetch &event) {
  constexpr unsigned kBytes = sizeof(uint32_t);
  const Slot *textures = run.require(step, event.texture);
  const Slot &indices = run.use(step, event.index, UnwrittenUse::Address);
  ByteBuffer texels(size_t(kWarpSize) * kBytes);
  for (unsigned lane : BitsOf{textures ? step.lanes : 0}) {
    const GlobalArray *array = run.real->memory.find((*textures)[lane]);
    if (!array || formatOf(array->type).bits != 32) {
      run.giveUp(step.site.event,
                 "a texture must be given as an array of f32, i32 or u32");
      break;
    }
    // A texture gives 0 outside its array.
    uint64_t address =
        (*textures)[lane] + int32_t(indices[lane]) * int64_t(kBytes);
    Bytes texel = texels.at(size_t(lane) * kBytes);
    if (indices.unknown >> lane & 1)
      texel.setStates(kBytes, ByteState::unknown(indices.taint));
    else if (array->holds(address, kBytes))
      readBytes(run, step.only(1u << lane), address, {kBytes}, texel);
  }
  for (size_t channel = 0; channel < step.site.results.size(); ++channel)
    step.setEachLane(channel, [&](unsigned lane) {
      return channel
                 ? 0
                 : wordAt<uint32_t>(texels.at(size_t(lane) * kBytes).values);
    });
  for (unsigned lane : BitsOf{step.lanes})
    loadStates(run, step, 0, {lane, 0, kBytes},
               texels.at(size_t(lane) * kBytes).states, 0);
  return StepResult::Done;
}
