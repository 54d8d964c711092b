//===- MoveValues.cpp - The bytes that loads, stores and atomics move -----===//

#include "Device/FragmentLayout.h"
#include "Exec/Accesses.h"
#include "Numerics/FloatOp.h"
#include "Numerics/Vectorise.h"

#include "llvm/Support/Endian.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// The most that any lane moves at once.
static constexpr unsigned kMostLaneBytes = 32;

static uint8_t *reachLocal(Run &run, const Step &step, uint64_t offset,
                           uint64_t bytes) {
  if (offset + bytes > run.setup.model.localBytes)
    return nullptr;
  step.warp.localMemory.resize(kWarpSize);
  std::vector<uint8_t> &own = step.warp.localMemory[step.firstLane()];
  own.resize(std::max(own.size(), offset + bytes));
  return &own[offset];
}

uint8_t *exec::reach(Run &run, const Step &step, uint64_t address,
                     const GlobalRules &rules) {
  auto complain = [&](BadGlobalAddress::Kind kind) {
    run.notify(&Observer::onBadGlobalAddress, step,
               BadGlobalAddress{kind, address, rules.bytes, rules.alignment,
                                rules.writes});
    return nullptr;
  };
  const GlobalArray *array = run.real->memory.find(address);
  uint8_t *bytes = nullptr;
  if (address >> kWindowShift == kLocalWindow)
    bytes = reachLocal(run, step, address - (kLocalWindow << kWindowShift),
                       rules.bytes);
  else if (array && array->holds(address, rules.bytes))
    bytes = array->at(address);
  if (!bytes)
    return complain(BadGlobalAddress::OutOfBounds);
  if (address & (rules.alignment - 1))
    return complain(BadGlobalAddress::Misaligned);
  if (array && rules.writes && !array->isWritable)
    return complain(BadGlobalAddress::ReadOnly);
  if (array && rules.isStrong && !run.real->awaitTurn()) {
    run.stop(Outcome::Abandoned);
    return nullptr;
  }
  if (array)
    run.real->noteAccess(*array, address, rules.bytes, rules.writes);
  return bytes;
}

uint8_t *exec::reachAnywhere(Run &run, const Step &step, uint64_t address,
                             const GlobalRules &rules) {
  if (address >> kWindowShift != kSharedWindow)
    return reach(run, step, address, rules);
  std::optional<Target> target = run.locate(
      step, address, {rules.bytes, rules.alignment, Window::Generic});
  return target ? run.device.memory.bytesAt(*target) : nullptr;
}

namespace {

/// The host's bytes for each lane. Those of a lane that has none are zeros at
/// first, and belong to no memory.
class LaneBytes {
public:
  LaneBytes(Run &run, const Step &step, const LaneTargets &lanes,
            const GlobalRules &rules) {
    all.fill(nowhere.data());
    for (unsigned lane : BitsOf{lanes.shared})
      all[lane] = run.device.memory.bytesAt(lanes.targets[lane]);
    if (lanes.elsewhere &&
        !reachTogether(run, *lanes.addresses, lanes.elsewhere, rules))
      for (unsigned lane : BitsOf{lanes.elsewhere})
        if (uint8_t *bytes = reach(run, step.only(1u << lane),
                                   (*lanes.addresses)[lane], rules))
          all[lane] = bytes;
  }
  LaneBytes(const LaneBytes &) = delete;

  uint8_t *operator[](unsigned lane) const { return all[lane]; }

private:
  /// Mostly, all lanes are right and in one array.
  bool reachTogether(Run &run, const Slot &slot, Lanes lanes,
                     const GlobalRules &rules) {
    LaneValues storage;
    const uint64_t *addresses = WarpValues::lanesOf(slot, storage);
    uint64_t start = addresses[countr_zero(lanes)], end = start;
    const GlobalArray *array = run.real->memory.find(start);
    if (!array || rules.isStrong || (rules.writes && !array->isWritable) ||
        array->bytes < rules.bytes)
      return false;
    auto differencesFromRow = [&, step = rules.bytes] {
      uint64_t differences = 0;
      for (uint64_t lane = 0; lane < kWarpSize; ++lane)
        differences |= addresses[lane] ^ (start + lane * step);
      return differences;
    };
    bool isInRow =
        lanes == kAllLanes && array->holds(start, kWarpSize * rules.bytes) &&
        !(start & (rules.alignment - 1)) && !vectorised(differencesFromRow);
    for (unsigned lane : BitsOf{isInRow ? 0 : lanes})
      if (!array->holds(addresses[lane], rules.bytes) ||
          addresses[lane] & (rules.alignment - 1))
        return false;
    for (unsigned lane : BitsOf{isInRow ? 0 : lanes}) {
      if (addresses[lane] < start || addresses[lane] > end) {
        run.real->noteAccess(*array, start, end - start, rules.writes);
        end = start = addresses[lane];
      }
      end = std::max(end, addresses[lane] + rules.bytes);
      all[lane] = array->at(addresses[lane]);
    }
    for (unsigned lane = 0; isInRow && lane < kWarpSize; ++lane)
      all[lane] = array->at(start) + lane * rules.bytes;
    run.real->noteAccess(*array, start,
                         isInRow ? kWarpSize * rules.bytes : end - start,
                         rules.writes);
    return true;
  }

  std::array<uint8_t *, kWarpSize> all;
  std::array<uint8_t, kMostLaneBytes> nowhere = {};
};

} // namespace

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

/// Whether that changes the bytes.
template <typename Word>
static bool replace(uint8_t *bytes, Word word) {
  bool changes = wordAt<Word>(bytes) != word;
  support::endian::write(bytes, word, endianness::little);
  return changes;
}

static GlobalRules rulesOf(const event::Access &access, bool writes) {
  return {access.bytes(), bit_floor(access.bytes()), writes, access.isStrong};
}

/// For ldmatrix and stmatrix: the lane that gives the row of one half of a
/// lane's register, and the half's offset in that row.
static std::pair<unsigned, unsigned> placeInMatrix(const event::Access &access,
                                                   unsigned matrix,
                                                   unsigned lane,
                                                   unsigned half) {
  unsigned row = lane / kLaneColumns, column = lane % kLaneColumns * 2 + half;
  if (access.transposes)
    std::swap(row, column);
  return {matrix * kLaneRows + row, column * sizeof(uint16_t)};
}

void exec::loadValues(Run &run, const Step &step, const event::MemoryLoad &load,
                      const LaneTargets &lanes) {
  LaneBytes bytes(run, step, lanes, rulesOf(load, /*writes=*/false));
  for (unsigned matrix = 0; matrix < load.matrixRows / kLaneRows; ++matrix)
    step.setEachLane(matrix, [&](unsigned lane) {
      auto halfAt = [&](unsigned half) -> uint32_t {
        auto [giver, offset] = placeInMatrix(load, matrix, lane, half);
        return wordAt<uint16_t>(bytes[giver] + offset);
      };
      return halfAt(0) | halfAt(1) << 16;
    });
  withWord(load.elementBytes, [&](auto word) {
    for (size_t element = 0; element < load.elements && !load.matrixRows;
         ++element)
      step.setEachLane(element, [&](unsigned lane) {
        return wordAt<decltype(word)>(bytes[lane] + element * sizeof(word));
      });
  });
}

/// The lanes of a butterfly add in different orders. Where they store their
/// results in one place, the first stands for the rest.
static void excuseButterflies(const Step &step, const LaneBytes &bytes,
                              MutableArrayRef<uint32_t> changes) {
  for (unsigned lane : BitsOf{step.site.butterflyBits ? step.lanes : 0})
    if (unsigned first = lane & ~step.site.butterflyBits;
        first != lane && bytes[first] == bytes[lane])
      changes[lane] = 0;
}

std::array<uint32_t, kWarpSize>
exec::storeValues(Run &run, const Step &step, const event::MemoryStore &store,
                  const LaneTargets &lanes) {
  LaneBytes bytes(run, step, lanes, rulesOf(store, /*writes=*/true));
  std::array<uint32_t, kWarpSize> changes = {};
  LaneValues storage;
  for (auto [index, input] : enumerate(store.values)) {
    const uint64_t *values = step.lanesOf(input, storage);
    for (unsigned half = 0; store.matrixRows && half < 2 * kWarpSize; ++half) {
      auto [giver, offset] = placeInMatrix(
          store, index % (kWarpSize / kLaneRows), half / 2, half % 2);
      changes[giver] |= -uint32_t(replace(
          bytes[giver] + offset, uint16_t(values[half / 2] >> half % 2 * 16)));
    }
    withWord(store.elementBytes, [&, index = index](auto word) {
      size_t offset = index * sizeof(word);

      for (unsigned lane : BitsOf{store.matrixRows ? 0 : step.lanes})
        changes[lane] |= -uint32_t(replace(bytes[lane] + offset,
                                           decltype(word)(values[lane]))) &
                         maskTrailingOnes<uint32_t>(sizeof(word)) << offset;
    });
  }
  for (unsigned lane : BitsOf{step.lanes})
    run.memoryChanges += changes[lane] != 0;
  if (lanes.shared && !store.matrixRows)
    excuseButterflies(step, bytes, changes);
  return changes;
}

uint64_t Combiner::apply(uint64_t old, uint64_t operand, unsigned bytes) const {
  auto reduce = [&](Reduction how) {
    return combine(how, old, operand, 8 * bytes);
  };
  auto calculate = [&](FloatOp::Kind kind) {
    // There, a NaN of f64 does not become quiet.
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

void exec::updateValues(Run &run, const Step &step,
                        const event::MemoryAtomic &atomic,
                        const LaneTargets &lanes) {
  GlobalRules rules = rulesOf(atomic, /*writes=*/true);
  rules.isStrong = true;
  LaneBytes bytes(run, step, lanes, rules);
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
        old[lane] = wordAt<Word>(bytes[lane] + index * sizeof(Word));
        isExpected &= index >= expected.size() ||
                      old[lane] == Word(step[expected[index]][lane]);
      }
      for (size_t index = 0; isExpected && index < olds.size(); ++index)
        run.memoryChanges +=
            replace(bytes[lane] + index * sizeof(Word),
                    Word(combiner.apply(olds[index][lane],
                                        Word(step[operands[index]][lane]),
                                        sizeof(Word))));
    }
  });
  for (auto [index, old] : enumerate(olds))
    step.setEachLane(index, [&old = old](unsigned lane) { return old[lane]; });
}

void exec::copyValues(Run &run, const Step &step, const event::ThreadCopy &copy,
                      const LaneTargets &lanes) {
  std::array<unsigned, kWarpSize> sizes;
  LaneTargets whole;
  whole.addresses = &step[copy.from];
  for (unsigned lane : BitsOf{lanes.shared}) {
    auto given =
        uint32_t(copy.sourceBytes ? step[copy.sourceBytes][lane] : copy.bytes);
    sizes[lane] =
        copy.hasPredicate ? copy.bytes * !given : std::min(given, copy.bytes);
    whole.elsewhere |= Lanes(sizes[lane] == copy.bytes) << lane;
  }
  LaneBytes sources(run, step, whole, {copy.bytes, copy.bytes});
  for (unsigned lane : BitsOf{lanes.shared}) {
    uint8_t *target = run.device.memory.bytesAt(lanes.targets[lane]);
    std::memcpy(target, sources[lane], copy.bytes);
    if (sizes[lane] && sizes[lane] < copy.bytes)
      if (const uint8_t *part =
              reach(run, step.only(1u << lane), (*whole.addresses)[lane],
                    {sizes[lane], copy.bytes}))
        std::memcpy(target, part, sizes[lane]);
  }
  ++run.memoryChanges;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::TextureFetch &event) {
  LaneValues values = {};
  for (unsigned lane : BitsOf{step.lanes}) {
    uint64_t first = step[event.texture][lane];
    const GlobalArray *array = run.real->memory.find(first);
    if (!array || formatOf(array->type).bits != 32) {
      run.giveUp(step.site.event,
                 "a texture must be given as an array of f32, i32 or u32");
      break;
    }
    // A texture gives 0 outside its array.
    if (uint64_t address =
            first + int32_t(step[event.index][lane]) * sizeof(uint32_t);
        array->holds(address, sizeof(uint32_t)))
      if (const uint8_t *bytes = reach(run, step, address, {sizeof(uint32_t)}))
        values[lane] = wordAt<uint32_t>(bytes);
  }
  for (size_t channel = 0; channel < step.site.results.size(); ++channel)
    step.setEachLane(channel,
                     [&](unsigned lane) { return channel ? 0 : values[lane]; });
  return StepResult::Done;
}
