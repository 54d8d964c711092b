//===- ExecuteAccesses.cpp - Loads, stores and atomics --------------------===//

#include "Device/FragmentLayout.h"
#include "Exec/GlobalBytes.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static bool isShared(const Step &step, SharedPointer pointer,
                     uint64_t address) {
  return step.site.reachesShared && (pointer.window != Window::Generic ||
                                     address >> kWindowShift == kSharedWindow);
}

static void noteUnknownAddress(Run &run, const Step &step, Taint taint) {
  run.noteUnfollowedAccess(
      step,
      "an address in shared memory depends on data that kopt cannot follow",
      taint);
}

/// Handles an unknown address in a run with values. The run continues, and all
/// bytes that the access may write become unknown.
static void handleUnknownAddress(Run &run, const Step &step,
                                 SharedPointer pointer) {
  bool writes = !step.as<event::MemoryLoad>();
  Taint taint = step[pointer.address].taint;
  if (pointer.window >= Window::Generic)
    handleUnknownGlobalAddress(run, step, pointer.address, writes);
  else
    run.markUnproven(
        step.site.event,
        "an address in shared memory depends on data that kopt does not have",
        taint);
  if (writes && pointer.window != Window::Global)
    run.device.memory.makeAllUnknown(taint);
}

static LaneTargets locateLanes(Run &run, const Step &step,
                               SharedPointer pointer, uint64_t bytes,
                               uint64_t alignment) {
  LaneTargets lanes;
  lanes.addresses = step.site.reachesShared || run.real
                        ? &run.use(step, pointer.address, UnwrittenUse::Address)
                        : &step[pointer.address];
  Lanes unknown = lanes.addresses->unusable() & step.lanes;
  if (unknown && run.real)
    handleUnknownAddress(run, step, pointer);
  if (!step.site.reachesShared) {
    lanes.elsewhere = step.lanes & ~unknown;
    return lanes;
  }
  if (unknown && !run.real)
    noteUnknownAddress(run, step, lanes.taint());
  AddressRules rules{bytes, alignment, pointer.window, lanes.taint()};
  const Layout::Variable *last = nullptr;
  for (unsigned lane : BitsOf{step.lanes & ~unknown}) {
    uint64_t address = (*lanes.addresses)[lane];
    Place place = Place::of(address);
    if (!isShared(step, pointer, address)) {
      lanes.elsewhere |= 1u << lane;
      continue;
    }
    // Fast path: most addresses are valid, and in the same variable as the
    // previous lane's.
    bool isPlain = last && place.block == step.warp.rank &&
                   last->holds(place.address, bytes) &&
                   !(address & (alignment - 1));
    if (std::optional<Target> target =
            isPlain ? Target{place, last}
                    : run.locate(step.only(1u << lane), address, rules)) {
      lanes.targets[lane] = *target;
      lanes.shared |= 1u << lane;
      last = target->variable;
    }
  }
  return lanes;
}

LaneTargets exec::locateLanes(Run &run, const Step &step,
                              const event::Access &access) {
  Lanes sourceLanes =
      access.matrixRows
          ? step.lanes &
                maskTrailingOnes<Lanes>(std::min(access.matrixRows, kWarpSize))
          : step.lanes;
  return ::locateLanes(run, step.only(sourceLanes), access.at, access.bytes(),
                       std::min(bit_floor(access.bytes()), kWidestVector));
}

void exec::touchLanes(Run &run, const Step &step, const event::Access &access,
                      const LaneTargets &lanes, Completion ending,
                      const uint32_t *changes) {
  if (run.real && !lanes.shared)
    return;
  SharedAccess touched{step,
                       step.as<event::MemoryLoad>() ? SharedAccess::Read
                                                    : SharedAccess::Write,
                       lanes.taint(),
                       lanes.targets.data(),
                       lanes.shared,
                       access.bytes(),
                       ending};
  touched.isByLane = !access.matrixRows;
  touched.changes = changes;
  touched.isAtomic = step.as<event::MemoryAtomic>();
  touched.isStrong = access.isStrong || touched.isAtomic;
  // The lanes of an ldmatrix or a stmatrix synchronise before and after it.
  if (access.matrixRows)
    run.device.order.tick(step.warp.index);
  run.touch(touched);
  if (access.matrixRows)
    run.device.order.tick(step.warp.index);
}

/// What the warp does after a release is not part of it.
static void endRelease(Run &run, const Step &step,
                       const event::Access &access) {
  if (run.real && access.releases)
    run.device.order.tick(step.warp.index);
}

/// Sets one of the event's results, lane by lane. It is unknown in other lanes.
static void setEach(const Step &step, unsigned index, Lanes lanes, Taint taint,
                    function_ref<Scalar(unsigned lane)> valueOf) {
  LaneValues values;
  Lanes unknown = ~lanes;
  for (unsigned lane : BitsOf{lanes}) {
    Scalar value = valueOf(lane);
    values[lane] = value.value.value_or(0);
    unknown |= Lanes(!value.value) << lane;
    taint |= value.taint;
  }
  if (index < step.site.results.size() && step.site.results[index])
    step.warp.values.set(*step.site.results[index], values, unknown, taint,
                         step.lanes);
}

static Place offsetBy(Place place, unsigned bytes) {
  return {place.block, place.address + bytes};
}

static Scalar loadShared(const Run &run, Place place, unsigned bytes) {
  const SharedMemory &memory = run.device.memory;
  Scalar value = memory.load(place, bytes);
  if (value.value || run.program.purpose.comparedStores.empty())
    return value;
  return {fingerprintOf(place.key(), memory.lastWriteTo(place).serial),
          kFingerprint};
}

/// A fingerprint of the eight rows of one ldmatrix matrix, which determine what
/// each lane gets.
static std::optional<uint64_t> fingerprintOfRows(const Run &run,
                                                 const event::MemoryLoad &event,
                                                 const LaneTargets &lanes,
                                                 unsigned matrix) {
  uint64_t print = fingerprintOf(0, event.transposes);
  for (unsigned row : seq(matrix * kLaneRows, (matrix + 1) * kLaneRows)) {
    if (row >= event.matrixRows || !(lanes.shared >> row & 1))
      return std::nullopt;
    Place place = lanes.targets[row].place;
    for (unsigned offset = 0; offset < event.bytes();
         offset += sizeof(uint32_t))
      print = fingerprintOf(
          print + place.key(),
          run.device.memory.lastWriteTo(offsetBy(place, offset)).serial);
  }
  return print;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MemoryLoad &event) {
  // If all lanes read one address, two lanes represent them all. If any lane
  // would read another lane's store, one of the two does.
  bool isBroadcast = !run.real && !event.matrixRows &&
                     !step[event.at.address].differs &&
                     step.numberOf(event.at.address);
  Lanes readers =
      isBroadcast ? 1u << step.firstLane() | bit_floor(step.lanes) : step.lanes;
  LaneTargets lanes = locateLanes(run, step.only(readers), event);
  touchLanes(run, step.only(readers), event, lanes);
  if (run.real) {
    loadValues(run, step, event, lanes);
    return StepResult::Done;
  }
  for (auto [element, result] : enumerate(step.site.results)) {
    if (!result)
      continue;
    if (event.matrixRows) {
      auto rows = fingerprintOfRows(run, event, lanes, element);
      setEach(step, element, step.lanes, 0, [&](unsigned lane) {
        return rows ? Scalar{fingerprintOf(*rows, lane), kFingerprint}
                    : Scalar{};
      });
      continue;
    }
    unsigned offset = element * event.elementBytes;
    auto valueOf = [&](unsigned lane) {
      return lanes.shared >> lane & 1
                 ? loadShared(run, offsetBy(lanes.targets[lane].place, offset),
                              event.elementBytes)
                 : step.warp.values.load((*lanes.addresses)[lane] + offset,
                                         event.elementBytes, step.site.call);
    };
    Lanes followed = lanes.shared | (event.isStrong ? 0 : lanes.elsewhere);
    if (!isBroadcast || followed != readers) {
      setEach(step, element, followed, lanes.taint(), valueOf);
      continue;
    }
    Scalar value = valueOf(step.firstLane());
    step.warp.values.set(*result, {value.value, value.taint | lanes.taint()},
                         step.lanes);
  }
  return StepResult::Done;
}

/// The value that the lane stores. Unknown if the store may not execute.
static Scalar storedBy(const Step &step, ArrayRef<Input> values, unsigned index,
                       unsigned lane) {
  if (index >= values.size() || !step.has(values[index]))
    return {};
  Scalar value = step[values[index]].scalarIn(lane);
  return step.isCertain() ? value : Scalar{std::nullopt, value.taint};
}

/// Signals the bytes of an st.async or a red.async on its mbarrier.
static void signalBytes(Run &run, const Step &step, const event::Access &access,
                        SharedPointer pointer, Completion ending) {
  if (!pointer || !run.require(step, access.at.address))
    return;
  forEachAddress(
      run, step, pointer.address,
      [&](const Step &some, uint64_t address, Taint taint) {
        if (MBarrier *barrier =
                useMBarrier(run, some, address, pointer.window, taint))
          signalMBarrier(run, some, *barrier,
                         {MBarrierSignal::Bytes,
                          uint64_t(access.bytes()) * popcount(some.lanes),
                          Strength::None, ending});
      });
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MemoryStore &event) {
  Completion ending = event.barrier ? run.device.order.start() : 0;
  LaneTargets lanes = locateLanes(run, step, event);
  touchLanes(run, step, event, lanes, ending,
             run.real ? storeValues(run, step, event, lanes).data() : nullptr);
  for (unsigned lane :
       BitsOf{step.site.keepsValue && !run.real ? lanes.shared : 0})
    for (unsigned element = 0; element < event.elements; ++element)
      run.device.memory.store(
          offsetBy(lanes.targets[lane].place, element * event.elementBytes),
          event.elementBytes, storedBy(step, event.values, element, lane));
  endRelease(run, step, event);
  signalBytes(run, step, event, event.barrier, ending);
  return StepResult::Done;
}

/// What one lane's atomic leaves in memory.
static Scalar afterAtomic(const Step &step, AtomicOp op, ArrayRef<Input> values,
                          unsigned lane, Scalar old, unsigned bytes) {
  Scalar operand = storedBy(step, values, 0, lane),
         last = storedBy(step, values, values.size() - 1, lane);
  Taint taint = old.taint | operand.taint | last.taint;
  if (op == AtomicOp::Exchange)
    return operand;
  if (!old.value || !operand.value || !last.value || taint & kFingerprint ||
      op >= AtomicOp::FloatAdd)
    return {std::nullopt, taint & kInputBits};
  uint64_t mask = maskTrailingOnes<uint64_t>(8 * bytes);
  if (op == AtomicOp::CompareAndSwap)
    return {old.value == (*operand.value & mask) ? *last.value & mask
                                                 : old.value,
            taint};
  return {Combiner{op, NumberType::U64}.apply(*old.value, *operand.value & mask,
                                              bytes),
          taint};
}

/// Kernels assign tiles with counters in global memory, so the run tracks their
/// values.
static Scalar updateCounter(Run &run, const Step &step, AtomicOp op,
                            ArrayRef<Input> values, unsigned lane,
                            uint64_t address, unsigned bytes) {
  if (step.site.results.empty() || op > AtomicOp::Xor)
    return {};
  // No other cluster runs, so a lock is free.
  if (op == AtomicOp::CompareAndSwap) {
    Scalar expected = storedBy(step, values, 0, lane);
    return {expected.value,
            expected.taint | run.launch.counterAt(address).taint};
  }
  auto [counter, isNew] = run.counters.try_emplace(address);
  if (isNew)
    counter->second = run.launch.counterAt(address);
  return std::exchange(counter->second, afterAtomic(step, op, values, lane,
                                                    counter->second, bytes));
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MemoryAtomic &event) {
  Completion ending = event.barrier ? run.device.order.start() : 0;
  LaneTargets lanes = locateLanes(run, step, event);
  touchLanes(run, step, event, lanes, ending);
  if (run.real) {
    updateValues(run, step, event, lanes);
    endRelease(run, step, event);
    signalBytes(run, step, event, event.barrier, ending);
    return StepResult::Done;
  }
  SharedMemory &memory = run.device.memory;
  unsigned bytes = event.bytes();
  bool isFollowed = event.elements == 1 && bytes <= sizeof(uint64_t);
  setEach(step, 0, lanes.shared | lanes.elsewhere, lanes.taint(),
          [&](unsigned lane) {
            if (lanes.elsewhere >> lane & 1)
              return isFollowed
                         ? updateCounter(run, step, event.op, event.values,
                                         lane, (*lanes.addresses)[lane], bytes)
                         : Scalar();
            Place place = lanes.targets[lane].place;
            Scalar old = isFollowed ? memory.load(place, bytes) : Scalar();
            if (isFollowed)
              memory.store(
                  place, bytes,
                  afterAtomic(step, event.op, event.values, lane, old, bytes));
            else
              memory.forget(place, bytes);
            return old;
          });
  signalBytes(run, step, event, event.barrier, ending);
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::GlobalWrite &event) {
  const Slot &addresses = step[event.address];
  bool isFollowed =
      event.atomic && event.elementBytes <= sizeof(uint64_t) &&
      event.values.size() == 1u + (event.atomic == AtomicOp::CompareAndSwap);
  setEach(step, 0, isFollowed ? step.lanes & ~addresses.unusable() : 0,
          addresses.taint & kInputBits, [&](unsigned lane) {
            return updateCounter(run, step, *event.atomic, event.values, lane,
                                 addresses[lane], event.elementBytes);
          });
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::SharedFill &event) {
  constexpr uint64_t kAlignment = 8;
  const Slot &sizes = run.use(step, event.bytes);
  if (!step.numberOf(event.bytes)) {
    run.noteUnfollowedAccess(
        step, "kopt does not know how many bytes this access takes",
        sizes.taint);
    return StepResult::Done;
  }
  for (unsigned lane : BitsOf{step.lanes}) {
    LaneTargets lanes = ::locateLanes(run, step.only(1u << lane), event.at,
                                      sizes[lane], kAlignment);
    SharedAccess access{step,
                        SharedAccess::Write,
                        lanes.taint() | sizes.taint,
                        lanes.targets.data(),
                        lanes.shared,
                        sizes[lane]};
    std::array<uint32_t, kWarpSize> changes = {};
    if (run.real && lanes.shared) {
      Bytes target = run.device.memory.bytesAt(lanes.targets[lane]);
      MutableArrayRef values(target.values, sizes[lane]);
      changes[lane] = size_t(count(values, 0)) == values.size() &&
                              target.areKnown(values.size())
                          ? 0
                          : UINT32_MAX;
      fill(values, 0);
      target.setStates(values.size(),
                       step.isCertain()
                           ? ByteState::known()
                           : ByteState::unknown(step.warp.unknownBranchTaint));
      access.changes = changes.data();
    }
    run.touch(access);
  }
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::FragmentAccess &event) {
  constexpr uint64_t kAlignment = 16;
  if (!step.site.reachesShared && !run.real)
    return StepResult::Done;
  Taint taint = run.use(step, event.at.address, UnwrittenUse::Address).taint |
                (event.stride ? run.use(step, event.stride).taint : 0);
  std::optional<uint64_t> address = step.numberOf(event.at.address);
  std::optional<uint64_t> stride =
      event.stride ? step.numberOf(event.stride) : event.rowElements;
  if (!address || !stride) {
    noteUnknownAddress(run, step, taint);
    return StepResult::Done;
  }
  uint64_t bytes = uint64_t(event.rowElements) * event.elementBits / 8;
  std::array<Target, kWarpSize> rows;
  Lanes present = 0;
  for (unsigned row = 0; row < std::min(event.rows, kWarpSize) &&
                         isShared(step, event.at, *address);
       ++row)
    if (std::optional<Target> target =
            run.locate(step, *address + row * *stride * event.elementBits / 8,
                       {bytes, std::min(bit_floor(bytes), kAlignment),
                        event.at.window, taint})) {
      rows[row] = *target;
      present |= 1u << row;
    }
  SharedAccess access{
      step,    event.writes ? SharedAccess::Write : SharedAccess::Read,
      taint,   rows.data(),
      present, bytes};
  std::array<uint32_t, kWarpSize> changes;
  if (run.real) {
    uint64_t generic = event.at.window == Window::OwnBlock
                           ? kSharedWindow << kWindowShift | uint32_t(*address)
                           : *address;
    changes.fill(moveFragment(run, step, event, generic, uint32_t(*stride))
                     ? UINT32_MAX
                     : 0);
    access.changes = changes.data();
  }
  run.device.order.tick(step.warp.index);
  run.touch(access);
  run.device.order.tick(step.warp.index);
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::ThreadCopy &event) {
  LaneTargets lanes =
      ::locateLanes(run, step, event.to, event.bytes, bit_floor(event.bytes));
  if (run.real)
    copyValues(run, step, event, lanes);
  SharedAccess access{step,
                      SharedAccess::Write,
                      lanes.taint(),
                      lanes.targets.data(),
                      lanes.shared,
                      event.bytes,
                      step.warp.copies.issue(run.device.order, step.lanes)};
  access.isByLane = true;
  run.touch(access);
  return StepResult::Done;
}
