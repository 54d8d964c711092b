//===- GlobalBytes.cpp - From a kernel's addresses to the host's bytes ----===//

#include "Exec/GlobalBytes.h"

#include "Exec/ByteStates.h"
#include "Numerics/Vectorise.h"

#include "llvm/ADT/SetVector.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static bool isLocal(uint64_t address) {
  return address >> kWindowShift == kLocalWindow;
}

static std::optional<BadGlobalAddress::Kind>
findMistake(const Run &run, const GlobalArray *array, uint64_t address,
            const GlobalRules &rules) {
  if (array ? !array->holds(address, rules.bytes)
            : !isLocal(address) ||
                  address - (kLocalWindow << kWindowShift) + rules.bytes >
                      run.setup.model.localBytes)
    return BadGlobalAddress::OutOfBounds;
  if (address & (rules.alignment - 1))
    return BadGlobalAddress::Misaligned;
  if (array && rules.writes() && !array->isWritable)
    return BadGlobalAddress::ReadOnly;
  return std::nullopt;
}

/// Whether the access is valid. If not, reports why to the observers.
static bool mayTouch(Run &run, const Step &step, const GlobalArray *array,
                     uint64_t address, const GlobalRules &rules) {
  std::optional<BadGlobalAddress::Kind> kind =
      findMistake(run, array, address, rules);
  if (kind)
    run.notify(&Observer::onBadGlobalAddress, step,
               BadGlobalAddress{*kind, address, rules.bytes, rules.alignment,
                                rules.writes()});
  return !kind;
}

static Bytes reachLocal(const Step &step, uint64_t address, uint64_t bytes) {
  uint64_t offset = address - (kLocalWindow << kWindowShift);
  step.warp.localMemory.resize(kWarpSize);
  ByteBuffer &own = step.warp.localMemory[step.firstLane()];
  own.resize(std::max(own.size(), offset + bytes), step.warp.freshLocalState);
  return own.at(offset);
}

static bool awaitTurn(Run &run, const GlobalRules &rules) {
  if (!rules.isStrong || run.real->awaitTurn())
    return true;
  run.stop(Outcome::Abandoned);
  return false;
}

static Touch touchOf(const GlobalRules &rules) {
  return {rules.writes(), rules.isStrong && rules.scope == MemoryScope::Gpu};
}

static Storage::Intent intentOf(const GlobalRules &rules) {
  return !rules.writes()       ? Storage::Read
         : rules.storesUnknown ? Storage::WriteUnknown
                               : Storage::Write;
}

LaneBytes::LaneBytes(Run &run, const Step &step, const LaneTargets &lanes,
                     const GlobalRules &rules)
    : run(run), step(step), lanes(lanes), rules(rules),
      addresses(WarpValues::lanesOf(*lanes.addresses, storage)) {
  values.fill(nowhere.data());
  // Inside a branch on unknown data, a bad address is not a fault, and reads an
  // unknown value.
  if (Lanes unknown = step.isCertain() ? lanes.addresses->unknown : kAllLanes) {
    unknownStates.fill(ByteState::unknown(lanes.taint()));
    for (unsigned lane : BitsOf{unknown})
      assign(lane, {nowhere.data(), unknownStates.data()});
  }
  for (unsigned lane : BitsOf{lanes.shared})
    assign(lane, run.device.memory.bytesAt(lanes.targets[lane]));
  for (Lanes rest = lanes.elsewhere; rest;) {
    Step first = step.only(rest & -rest);
    uint64_t address = addresses[first.firstLane()];
    const GlobalArray *array = run.real->memory.find(address);
    rest &= ~first.lanes;
    if (!mayTouch(run, first, array, address, rules))
      continue;
    if (!array) {
      assign(first.firstLane(), reachLocal(first, address, rules.bytes));
      continue;
    }
    bool isRow = (rest | first.lanes) == kAllLanes && isContiguous(*array);
    Lanes same = isRow ? kAllLanes : first.lanes;
    for (unsigned lane : BitsOf{rest & ~same})
      same |= Lanes(array->holds(addresses[lane], rules.bytes) &&
                    !(addresses[lane] & (rules.alignment - 1)))
              << lane;
    rest &= ~same;
    if (awaitTurn(run, rules))
      reachArray(*array, same, isRow);
  }
}

/// Whether each lane's bytes follow those of the lane before.
bool LaneBytes::isContiguous(const GlobalArray &array) const {
  if (!array.holds(addresses[0], kWarpSize * rules.bytes))
    return false;
  return !vectorised([all = addresses, step = rules.bytes] {
    uint64_t differences = 0;
    for (uint64_t lane = 0; lane < kWarpSize; ++lane)
      differences |= all[lane] ^ (all[0] + lane * step);
    return differences;
  });
}

void LaneBytes::reachArray(const GlobalArray &array, Lanes some, bool isRow) {
  arrays.emplace_back(&array, some);
  uint64_t start = addresses[countr_zero(some)],
           end = start + (isRow ? kWarpSize * rules.bytes : 0);
  for (unsigned lane : BitsOf{isRow ? 0 : some}) {
    if (addresses[lane] < start || addresses[lane] > end) {
      run.real->noteAccess(array, start, end - start, touchOf(rules));
      end = start = addresses[lane];
    }
    end = std::max(end, addresses[lane] + rules.bytes);
  }
  run.real->noteAccess(array, start, end - start, touchOf(rules));

  Storage::Stretch stretch;
  for (unsigned lane : BitsOf{some}) {
    uint64_t offset = array.offsetOf(addresses[lane]);
    if (offset - stretch.first >= stretch.end - stretch.first)
      stretch =
          array.storage->stretchAt(offset, intentOf(rules), run.outcome.work);
    assign(lane, stretch.at(offset));
  }
}

uint64_t LaneBytes::addressOf(unsigned lane) const {
  return lanes.shared >> lane & 1 ? genericAddressOf(lanes.targets[lane].place)
                                  : addresses[lane];
}

const GlobalArray *LaneBytes::arrayOf(unsigned lane) const {
  for (auto [array, some] : arrays)
    if (some >> lane & 1)
      return array;
  return nullptr;
}

void LaneBytes::announce(const uint32_t *changes) const {
  for (auto [array, some] : arrays)
    run.notify(&Observer::onGlobalAccess,
               GlobalAccess{step, rules.kind, *array, addresses, some,
                            rules.bytes, changes});
}

/// Calls `visit` for each contiguous stretch of the bytes, with its offset, its
/// length, and its array if it is in global memory.
static bool
forEachStretch(Run &run, const Step &step, uint64_t address,
               const GlobalRules &rules,
               function_ref<void(Bytes, uint64_t done, uint64_t count,
                                 const GlobalArray *)>
                   visit) {
  if (address >> kWindowShift == kSharedWindow) {
    std::optional<Target> target = run.locate(
        step, address, {rules.bytes, rules.alignment, Window::Generic});
    if (target)
      visit(run.device.memory.bytesAt(*target), 0, rules.bytes, nullptr);
    return target.has_value();
  }
  const GlobalArray *array = run.real->memory.find(address);
  if (!mayTouch(run, step, array, address, rules))
    return false;
  if (!array) {
    visit(reachLocal(step, address, rules.bytes), 0, rules.bytes, nullptr);
    return true;
  }
  if (!awaitTurn(run, rules))
    return false;
  run.real->noteAccess(*array, address, rules.bytes, touchOf(rules));
  for (uint64_t done = 0; done < rules.bytes;) {
    uint64_t offset = array->offsetOf(address + done);
    Storage::Stretch stretch =
        array->storage->stretchAt(offset, intentOf(rules), run.outcome.work);
    uint64_t count = std::min(rules.bytes - done, stretch.end - offset);
    visit(stretch.at(offset), done, count, array);
    done += count;
  }
  run.outcome.work += 2 + rules.bytes / 64;
  return true;
}

static void announce(Run &run, const Step &step, GlobalAccess::Kind kind,
                     const GlobalArray &array, uint64_t address, uint64_t bytes,
                     bool changes = true) {
  unsigned lane = step.firstLane();
  LaneValues addresses;
  std::array<uint32_t, kWarpSize> changed;
  addresses[lane] = address;
  changed[lane] = -uint32_t(changes);
  run.notify(&Observer::onGlobalAccess,
             GlobalAccess{step, kind, array, addresses.data(), 1u << lane,
                          bytes, changed.data()});
}

bool exec::readBytes(Run &run, const Step &step, uint64_t address,
                     const GlobalRules &rules, Bytes into) {
  return forEachStretch(
      run, step, address, rules,
      [&](Bytes source, uint64_t done, uint64_t count,
          const GlobalArray *array) {
        (into + done).copyFrom(source, count);
        if (source.states)
          noteCopied(run, step, into + done, count, address + done);
        if (array)
          announce(run, step, rules.kind, *array, address + done, count);
      });
}

static bool areSame(Bytes one, Bytes other, uint64_t count) {
  return std::equal(one.values, one.values + count, other.values) &&
         one.areKnown(count) && other.areKnown(count);
}

/// Reports a write, split into the chunks that it changes and those that it
/// does not, because stores of the same value do not race.
static void announceWrite(Run &run, const Step &step, const GlobalArray &array,
                          uint64_t address, Bytes target, Bytes source,
                          uint64_t bytes) {
  auto changesAt = [&](uint64_t offset) {
    return !areSame(target + offset, source + offset,
                    std::min<uint64_t>(kChunkBytes, bytes - offset));
  };
  for (uint64_t first = 0, end = 0; first < bytes; first = end) {
    bool changes = changesAt(first);
    do
      end = std::min(end + kChunkBytes, bytes);
    while (end < bytes && changesAt(end) == changes);
    announce(run, step, GlobalAccess::Write, array, address + first,
             end - first, changes);
  }
}

bool exec::writeBytes(Run &run, const Step &step, uint64_t address,
                      const GlobalRules &given, Bytes from,
                      const Combiner *combiner) {
  if (!step.isCertain())
    from.setStates(given.bytes,
                   ByteState::unknown(step.warp.unknownBranchTaint));
  GlobalRules rules = given;
  rules.storesUnknown =
      from.states && std::all_of(from.states, from.states + rules.bytes,
                                 std::mem_fn(&ByteState::isUnknown));
  ++run.memoryChanges;
  return forEachStretch(
      run, step, address, rules,
      [&](Bytes target, uint64_t done, uint64_t count,
          const GlobalArray *array) {
        Bytes source = from + done;
        if (array && combiner)
          announce(run, step, rules.kind, *array, address + done, count);
        else if (array)
          announceWrite(run, step, *array, address + done, target, source,
                        count);
        bool isPlain =
            source.areKnown(count) && (!combiner || target.areKnown(count));
        for (uint64_t index = 0; !isPlain && index < count; ++index) {
          ByteState old = target.stateAt(index), next = source.stateAt(index);
          next = combiner ? combineStates(next, old) : next;
          if (array && !next.isWritten()) {
            UnwrittenRead read = originalReadOf(run, step, step.firstLane(),
                                                next, address + done + index);
            read.isCopy &= !combiner;
            next = storeUnwrittenToGlobal(run, step, read, *array, old);
          }
          (target + index).setStates(1, next);
        }
        if (isPlain)
          target.setStates(count, ByteState::known());
        if (combiner)
          combiner->applyToAll(target.values, source.values, count);
        else
          std::copy_n(source.values, count, target.values);
      });
}

/// The address window of the constant that `address` is computed from. Null
/// unless it belongs to local memory, the parameters or a module variable.
static std::optional<uint64_t> findOwnWindow(const KernelModel &model,
                                             const Value *address) {
  constexpr size_t kMostValues = 64;
  SetVector<const Value *> values;
  values.insert(address);
  for (size_t i = 0; i < std::min(values.size(), kMostValues); ++i) {
    if (const auto *constant = dyn_cast<ConstantInt>(values[i])) {
      uint64_t window = constant->getZExtValue() >> kWindowShift;
      if (window >= kParameterWindow &&
          window < kFirstBufferWindow + model.arrays.size())
        return window;
    } else if (const auto *instruction = dyn_cast<Instruction>(values[i]);
               instruction && (isa<PHINode>(instruction) ||
                               instruction->getOpcode() == Instruction::Add ||
                               Marker::is(instruction, Marker::Pure))) {
      values.insert_range(inputsOf(*instruction));
    }
  }
  return std::nullopt;
}

void exec::handleUnknownGlobalAddress(Run &run, const Step &step, Input address,
                                      bool writes) {
  Taint taint = step[address].taint |
                (step.isCertain() ? 0 : step.warp.unknownBranchTaint);
  std::optional<uint64_t> window = findOwnWindow(
      run.setup.model, inputsOf(*step.site.call)[address.position]);
  // The slow paths of sin and cos index constant tables and local arrays with
  // data, so assume that such accesses stay in bounds.
  if (!window || (writes && window != kLocalWindow))
    return run.markUnproven(
        step.site.event,
        "an address in global memory depends on data that kopt does not have",
        taint);
  run.outcome.trustsOwnIndices = true;
  if (!writes)
    return;
  step.warp.freshLocalState = ByteState::unknown(taint);
  for (ByteBuffer &own : step.warp.localMemory)
    own.at().setStates(own.size(), step.warp.freshLocalState);
}
