//===- Accesses.cpp - Loads, stores and atomics ---------------------------===//

#include "Proofs/Sync/Machine.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

void Machine::doubtAccess(const Step &step, const Twine &what) {
  outcome.followedAllAccesses = false;
  if (order.isKept())
    journal.doubt(step.site.place.event, what);
}

void Machine::reportOutOfBounds(const Step &step, Place place, Reach reach) {
  const Event *event = step.site.place.event;
  const Layout::Variable *variable = setting.layout.variableNear(place.address);
  unsigned thread = step.warp.inBlock * kWarpSize + countr_zero(step.lanes);
  if (journal.hasStopped())
    return;
  if (!step.group || !variable)
    return doubtAccess(step, "an access may be out of bounds");
  // An array with one element for each thread tells that the block is smaller.
  bool isByLane =
      (isAccess(*event) &&
       step.warp.values[step.site[addressOperandOf(*event)]].differs) ||
      (event->kind == Event::AsyncCopy && event->queue == AsyncQueue::Copy);
  if (setting.problem.bounds.blockAssumed && isByLane && thread &&
      thread % kWarpSize == 0 && place.address >= variable->end() &&
      (place.address - variable->end()) < variable->bytes / thread) {
    outcome.missesOrder = true;
    journal.stop(Outcome::Trapped);
    return journal.doubt(event,
                         formatv("{0} has room for {1} threads, and the kernel "
                                 "only bounds its block; pass --block",
                                 variable->name, thread));
  }
  if (!journal.isNew(Rule::SmemOutOfBounds, event))
    return;
  int64_t offset = int64_t(place.address) - variable->start;
  journal.add(
      step.warp.index,
      {Rule::SmemOutOfBounds,
       event,
       formatv(
           "thread {0}{1} reaches bytes {2} to {3} of {4}, which has {5}{6}",
           thread, journal.inBlock(step.warp.rank), offset,
           offset + int64_t(reach.bytes) - 1, variable->name,
           variable->isDynamic && !setting.problem.dynamicSmemBytes ? "at most "
                                                                    : "",
           variable->bytes),
       variable->isDynamic
           ? "correct the index, or launch with more shared memory"
           : "correct the index, or make the array larger",
       {},
       reach.taint,
       reach.isInferred});
}

std::optional<Machine::Target> Machine::locate(const Step &step,
                                               uint64_t address, Reach reach) {
  const Event *event = step.site.place.event;
  unsigned rank = uint8_t(address >> kRankShift);
  Place place{reach.isCluster ? rank : step.warp.rank,
              uint32_t(address) & maskTrailingOnes<uint32_t>(kRankShift)};
  const Layout::Variable *variable = setting.layout.variableNear(place.address);
  if (!variable || !variable->holds(place.address, reach.bytes)) {
    reportOutOfBounds(step, place, reach);
    return std::nullopt;
  }
  if (place.block >= setting.blocks()) {
    if (!setting.problem.cluster)
      journal.stop(Outcome::Escaped);
    else if (!step.group)
      doubtAccess(step,
                  "an access may be to a block that the cluster does not have");
    else if (journal.isNew(Rule::SmemOutOfBounds, event))
      journal.add(step.warp.index,
                  {Rule::SmemOutOfBounds,
                   event,
                   formatv("{0} reaches the shared memory of block {1}, but "
                           "the cluster has {2}",
                           journal.nameOf(step.warp.index), place.block,
                           setting.blocks()),
                   "correct the rank or the mask, or the size of the cluster",
                   {},
                   reach.taint});
    return std::nullopt;
  }
  if (place.address & (reach.alignment - 1)) {
    if (!step.group)
      doubtAccess(step, "an access may be misaligned");
    else if (journal.isNew(Rule::SmemMisaligned, event))
      journal.add(
          step.warp.index,
          {Rule::SmemMisaligned,
           event,
           formatv("this address must be a multiple of {0}, but {1} gives {2}, "
                   "which is {3} past one",
                   reach.alignment, journal.nameOf(step.warp.index),
                   setting.layout.nameOfBytes(place.address, 1),
                   place.address % reach.alignment),
           formatv("align the buffer, and every offset into it, to {0} bytes",
                   reach.alignment),
           {},
           reach.taint});
  }
  return Target{place, variable};
}

void Machine::touch(const Step &step, Target target, uint64_t bytes,
                    Completion ending, unsigned lane) {
  if (target.place.block != step.warp.rank ||
      (ending && step->kind == Event::AsyncCopy && !step->queue))
    lastVisits[{step.site.place.event, step.warp.index, target.place.block}] = {
        order.now(step.warp.index), ending};
  shadow.touch(*target.variable, target.place, bytes, lane);
  outcome.work += bytes / 64;
}

static Scalar combine(AtomicOp op, Scalar old, Scalar operand) {
  Scalar result{std::nullopt, old.taint | operand.taint};
  if (op == AtomicOp::Exchange)
    return operand;
  if (!old.value || !operand.value)
    return result;
  uint64_t a = *old.value, b = *operand.value;
  switch (op) {
  case AtomicOp::Add:
    result.value = a + b;
    break;
  case AtomicOp::Increment:
    result.value = a >= b ? 0 : a + 1;
    break;
  case AtomicOp::Decrement:
    result.value = !a || a > b ? b : a - 1;
    break;
  case AtomicOp::And:
    result.value = a & b;
    break;
  case AtomicOp::Or:
    result.value = a | b;
    break;
  case AtomicOp::Xor:
    result.value = a ^ b;
    break;
  default:
    break;
  }
  return result;
}

/// What the lane stores. It is unknown if the store may not happen.
Scalar Machine::storedBy(const Step &step, unsigned lane) {
  if (!step.site.has(Operand::Value))
    return {};
  const Slot &slot = step.warp.values[step.site[Operand::Value]];
  return {step.group && !(slot.unknown >> lane & 1) ? std::optional(slot[lane])
                                                    : std::nullopt,
          slot.taint};
}

Scalar Machine::accessGlobal(const Step &step, unsigned lane, uint64_t address,
                             unsigned bytes) {
  if (step->kind == Event::SharedLoad)
    return step->has(Trait::Strong)
               ? Scalar()
               : step.warp.values.load(address, bytes, step.site.place.call);
  if (!step.site.result || step->atomic == AtomicOp::Other)
    return {};
  auto [counter, isNew] = counters.try_emplace(address);
  if (isNew)
    counter->second = setting.words.readCounter(address, launch);
  Scalar next = combine(step->atomic, counter->second, storedBy(step, lane));
  if (next.value)
    *next.value &= maskTrailingOnes<uint64_t>(8 * bytes);
  return std::exchange(counter->second, next);
}

Scalar Machine::moveValue(const Step &step, unsigned lane, Target target,
                          unsigned bytes) {
  Scalar old = step.site.result || step->kind == Event::SharedAtomic
                   ? memory.load(target.place, bytes)
                   : Scalar();
  if (step.site.result && order.isKept() && step.warp.freeWait &&
      !shadow.versionOf(*target.variable, target.place))
    step.warp.prematureWait = step.warp.freeWait;
  if (step.site.keepsValue)
    memory.store(target.place, bytes,
                 step->kind == Event::SharedAtomic
                     ? combine(step->atomic, old, storedBy(step, lane))
                     : storedBy(step, lane));
  else if (step->kind == Event::SharedAtomic)
    memory.forget(target.place, bytes);
  if (!old.value && step.site.result && step->kind == Event::SharedLoad &&
      !program.purpose.comparedStores.empty())
    return {fingerprintOf(target.place.key(),
                          shadow.versionOf(*target.variable, target.place)),
            kFingerprint};
  return old;
}

/// Tells the shadow what the lanes are about to touch.
StoredLanes *Machine::beginAccess(const Step &step, Reach reach,
                                  Completion ending) {
  bool writes = step->kind != Event::SharedLoad;
  StoredLanes *stored = nullptr;
  if (step->kind == Event::SharedStore && !ending &&
      step.site.place.operand(Operand::Value)) {
    stored = &shadow.addLanes();
    stored->bytes = reach.bytes;
    if (step.site.isCompared) {
      const Slot &values = step.warp.values[step.site[Operand::Value]];
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        stored->values.push_back(values[lane]);
      stored->unknown = values.unknown;
      stored->taint = values.taint;
    }
  }
  shadow.begin({writes ? Access::Write : Access::Read, &step.site,
                step.warp.index, ending, reach.taint,
                /*isMaybe=*/!step.group, /*isInferred=*/false, stored});
  return stored;
}

void Machine::access(const Step &step) {
  constexpr uint64_t kTmemAddressBytes = 4, kWidestVector = 16;
  const Site &site = step.site;
  WarpValues &values = step.warp.values;
  auto constantOf = [&](Operand operand) {
    return values[site[operand]][countr_zero(step.lanes)];
  };
  bool isAlloc = step->kind == Event::TmemAlloc;
  if (!isAlloc && (!site.has(Operand::Bytes) ||
                   values[site[Operand::Bytes]].unusable() & step.lanes))
    return doubtAccess(step,
                       "kopt does not know how many bytes this access takes");
  uint64_t elementBytes =
      isAlloc ? kTmemAddressBytes : constantOf(Operand::Bytes);
  uint64_t width =
      site.has(Operand::Width) ? constantOf(Operand::Width) : elementBytes;
  // The first element of a vector stands for all, unless each has to be
  // compared.
  bool isLater = step->has(Trait::LaterElement),
       touches = order.isKept() && (!isLater || site.isCompared);
  const Slot &addresses = values[site[addressOperandOf(*site.place.event)]];
  Reach reach{width,
              std::min(bit_floor(width),
                       site.place.operand(Operand::Value) || site.result ||
                               step->kind == Event::SharedLoad ||
                               site.has(Operand::Lanes)
                           ? kWidestVector
                           : kTmemAddressBytes),
              step->has(Trait::Cluster) || step->has(Trait::Generic),
              addresses.taint & kWords};
  Lanes lanes =
      isAlloc ? step.lanes & -step.lanes
      : site.has(Operand::Lanes)
          ? step.lanes & maskTrailingOnes<Lanes>(constantOf(Operand::Lanes))
          : step.lanes;
  bool mayBeShared = step->kind != Event::GlobalWrite &&
                     setting.facts.reachesShared(site.place);
  Lanes unknown = addresses.unusable();
  if (mayBeShared)
    outcome.used |= reach.taint;
  if (mayBeShared && unknown & lanes) {
    if (site.has(Operand::Barrier))
      return void(require(step, Operand::Destination));
    doubtAccess(
        step,
        "an address in shared memory depends on data that kopt cannot follow");
  }
  if (site.has(Operand::Lanes))
    order.tick(step.warp.index);

  Completion ending =
      site.has(Operand::Barrier) && !isLater ? order.start() : 0;
  uint64_t touchedBytes = site.isCompared ? elementBytes : width;
  StoredLanes *stored =
      touches && mayBeShared
          ? beginAccess(step, {touchedBytes, 1, false, reach.taint}, ending)
          : nullptr;
  Conflict conflict{{}, 0, unsigned(width)};
  LaneValues results;
  Taint taint = reach.taint;
  for (unsigned lane : BitsOf{lanes & ~unknown}) {
    Scalar result;
    uint64_t address = addresses[lane];
    if (!mayBeShared || (step->has(Trait::Generic) &&
                         address >> kWindowShift != kSharedWindow)) {
      if (site.result)
        result = accessGlobal(step, lane, address,
                              std::min<uint64_t>(elementBytes, 8));
    } else if (std::optional<Target> target =
                   locate(step.only(1u << lane), address, reach)) {
      conflict.addresses[lane] = target->place.address;
      conflict.lanes |= Lanes(target->place.block == step.warp.rank) << lane;
      if (stored) {
        stored->keys[lane] = target->place.key();
        stored->lanes |= 1u << lane;
      }
      if (touches)
        touch(step, *target, touchedBytes, ending, lane);
      if (step->kind != Event::SharedLoad &&
          step->kind != Event::SharedAtomic && !isLater)
        memory.forget(target->place, width);
      if (site.result || site.keepsValue || step->kind == Event::SharedAtomic)
        result =
            moveValue(step, lane, *target, std::min<uint64_t>(elementBytes, 8));
    }
    results[lane] = result.value.value_or(0);
    unknown |= Lanes(!result.value) << lane;
    taint |= result.taint;
  }
  outcome.work += popcount(lanes);
  if (site.result)
    values.set(*site.result, results, unknown, taint, step.lanes);
  if (site.has(Operand::Lanes))
    order.tick(step.warp.index);
  if (site.has(Operand::Barrier) && !isLater)
    forEachBarrier(step, [&](const Step &some, Target target) {
      if (MBarrier *barrier = useBarrier(some, target))
        barrier->deliver(some.actor(), width * popcount(some.lanes), ending);
    });
  if (touches && !isLater)
    noteConflict(step, conflict);
}

void Machine::noteConflict(const Step &step, const Conflict &conflict) {
  constexpr unsigned kWidestVector = 16;
  if (step.warp.rank || conflict.bytes > kWidestVector ||
      !has_single_bit(conflict.bytes))
    return;
  if (unsigned ways = conflict.ways(); ways > 1)
    if (Conflict &worst = outcome.conflicts[step.site.place.event];
        !worst.lanes || ways > worst.ways())
      worst = conflict;
}
