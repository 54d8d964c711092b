//===- Run.cpp - The state of one run of one cluster ----------------------===//

#include "Exec/Run.h"
#include "Report/Names.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

Run::Run(SlotFiles &files, LaunchValues &launch, const TensorSizes *sizes)
    : files(files), setup(files.setup), shape(setup.shape),
      program(files.program), launch(launch), sizes(sizes),
      device(shape, setup.entryCount, followsAccesses()) {
  files.launch = &launch;
  files.laneOps = 0;
  ++files.run;
  warps.reserve(shape.warps());
  for (unsigned index = 0; index < shape.warps(); ++index)
    warps.emplace_back(files, index);
}

Run::Run(SlotFiles &files, RealLaunch &launch) : Run(files, launch, nullptr) {
  real = &launch;
  device.memory.holdValues(setup.layout, shape.blocks());
}

/// Formats an index, omitting trailing dimensions whose extent is 1.
static std::string formatIndex(Dim3 index, Dim3 extent) {
  size_t used = extent[2] > 1 ? 3 : extent[1] > 1 ? 2 : 1;
  std::string text = joinNumbers(ArrayRef(index).take_front(used), ", ");
  return used > 1 ? "(" + text + ")" : text;
}

uint64_t Run::clusterNumber() const {
  uint64_t number = 0;
  for (unsigned dimension : {2, 1, 0})
    number = number * *launch.clusterCount(dimension).value +
             *launch.clusterIndex(dimension).value;
  return number;
}

std::string Run::nameOfBlock(unsigned rank,
                             std::optional<uint64_t> cluster) const {
  Dim3 extent;
  for (auto [dimension, count] : enumerate(extent))
    count = *launch.clusterCount(dimension).value;
  Dim3 index = pointOf(cluster.value_or(clusterNumber()), extent);
  for (auto [place, count, size, own] :
       zip(index, extent, shape.cluster, pointOf(rank, shape.cluster))) {
    place = place * size + own;
    count *= size;
  }
  return "block " + formatIndex(index, extent);
}

std::string Run::nameOfThread(unsigned warp, unsigned lane,
                              std::optional<uint64_t> cluster) const {
  return nameOfBlock(warps[warp].rank, cluster) + ", thread " +
         formatIndex(
             pointOf(warps[warp].inBlock * kWarpSize + lane, shape.block),
             shape.block);
}

MapFacts Run::mapAt(uint64_t address) const {
  auto edited = editedMaps.find(address);
  return edited == editedMaps.end() ? launch.mapAt(address)
                                    : edited->second.facts();
}

void Run::markUnproven(const Event *event, const Twine &what, Taint taint) {
  if (!outcome.unproven)
    outcome.unproven = {event, {}, what.str(), taint & kInputBits};
}

void Run::noteUnfollowedAccess(const Step &step, const Twine &what,
                               Taint taint) {
  outcome.followedAllAccesses = false;
  if (real)
    giveUp(step.site.event, what);
  else if (followsAccesses())
    markUnproven(step.site.event, what, taint);
}

void Run::giveUp(const Event *event, const Twine &what, Taint taint) {
  // With values, an earlier reason is unrelated to why the run ends.
  if (real && !hasStopped())
    outcome.unproven.reset();
  markUnproven(event, what, taint);
  stop(Outcome::Lost);
}

void Run::trap(const Step &step, const Twine &what, Taint taint) {
  if (real && !hasStopped()) {
    outcome.unproven.reset();
    outcome.trappingWarp = step.actor();
    outcome.trappingLane = step.firstLane();
  }
  markUnproven(step.site.event, what, taint);
  stop(Outcome::Trapped);
}

void Run::refuse(const Step &step, const Twine &what) {
  if (!hasStopped())
    outcome.unproven = {step.site.event, {}, what.str()};
  stop(Outcome::Undefined);
}

void Run::storeShared(Target target, unsigned bytes, Scalar value) {
  if (real)
    device.memory.bytesAt(target).copyFrom(
        {reinterpret_cast<uint8_t *>(&*value.value)}, bytes);
  else
    device.memory.store(target.place, bytes, value);
}

void Run::notePhaseEnd(BarrierKey barrier, unsigned phases) {
  if (phases > kPhasesToReuseStage)
    return;
  unsigned &most = outcome.coverage.phases[barrier];
  most = std::max(most, phases);
}

const Slot &Run::use(const Step &step, Input input, UnwrittenUse::Kind kind) {
  const Slot &slot = step[input];
  outcome.used |= slot.taint & kInputBits;
  if (!(slot.taint & kHasShadow) || !step.isCertain())
    return slot;
  if (Lanes affected = slot.unwritten() & step.lanes)
    notify(&Observer::onUnwrittenUse,
           UnwrittenUse{kind,
                        slot.shadow->unwrittenBits[countr_zero(affected)].read,
                        step.site.event});
  if (Lanes affected = slot.wrapped() & step.lanes)
    notify(&Observer::onWrappedUse, step.only(affected & -affected), input,
           slot.shadow->wraps[countr_zero(affected)]);
  return slot;
}

uint8_t Run::sourceOf(const UnwrittenRead &read) {
  auto found = find_if(unwrittenReads, [&](const UnwrittenRead &known) {
    return known.actor.event == read.actor.event && known.isCopy == read.isCopy;
  });
  if (found != unwrittenReads.end())
    return found - unwrittenReads.begin() + 1;
  // If the table is full, the next read of these bytes is reported instead.
  if (unwrittenReads.size() == UINT8_MAX)
    return 0;
  unwrittenReads.push_back(read);
  return unwrittenReads.size();
}

const Slot *Run::require(const Step &step, Input input) {
  const Slot &slot = use(step, input);
  if (!(slot.unusable() & step.lanes))
    return &slot;
  giveUp(step.site.event,
         slot.taint & kPeeked ? "an operand depends on whether a test of an "
                                "mbarrier comes early or late"
                              : "an operand of a barrier or a copy depends on "
                                "data that kopt cannot follow",
         slot.taint);
  return nullptr;
}

std::optional<Target> Run::locate(const Step &step, uint64_t address,
                                  const AddressRules &rules) {
  Place place = Place::of(address);
  auto complain = [&](BadAddress::Kind kind) {
    if (!hasStopped())
      notify(&Observer::onBadAddress, step,
             BadAddress{kind, place, rules.bytes, rules.alignment,
                        rules.taint & kInputBits, rules.isSizeInferred});
  };
  // An index that is far out of bounds overflows into the bits of the rank.
  if (rules.window == Window::OwnBlock && place.block >= device.blocks.size() &&
      !step.site.isMapped)
    place = {step.warp.rank,
             uint32_t(address) - (step.warp.rank << kRankShift)};
  const Layout::Variable *variable = setup.layout.variableNear(place.address);
  if (!variable && real)
    refuse(step,
           "this instruction accesses shared memory, but the kernel has none");
  if (!variable || !variable->holds(place.address, rules.bytes)) {
    complain(BadAddress::OutOfBounds);
    return std::nullopt;
  }
  if (rules.window == Window::OwnBlock && place.block != step.warp.rank) {
    // Libraries mask the rank out of their own addresses, which leaves 0.
    if (place.block || step.site.isMapped)
      complain(BadAddress::NotOwnBlock);
    place.block = step.warp.rank;
  }
  if (place.block >= device.blocks.size()) {
    complain(BadAddress::NoSuchBlock);
    outcome.leftCluster = true;
    return std::nullopt;
  }
  if (place.address & (rules.alignment - 1))
    complain(BadAddress::Misaligned);
  return Target{place, variable};
}

/// A code that is equal for stores of the same kind and width.
static uint8_t storeKindOf(const SharedAccess &access) {
  const event::Access *ordinary = access.step.event().asAccess();
  return !ordinary              ? UINT8_MAX - access.step.event().kind.index()
         : ordinary->matrixRows ? 0
                                : ordinary->bytes();
}

void Run::touch(const SharedAccess &access) {
  if (real)
    return access.present ? notify(&Observer::onSharedAccess, access) : void();
  bool writes = access.kind == SharedAccess::Write;
  if (writes && !access.isAtomic)
    for (unsigned index : BitsOf{access.present})
      device.memory.forget(access.targets[index].place, access.bytes);
  if (!(followsAccesses() || guide) || !access.present)
    return;
  outcome.work += access.isRepeated
                      ? 0
                      : popcount(access.present) * (2 + access.bytes / 64) +
                            access.chunks.size() / 4;
  notify(&Observer::onSharedAccess, access);
  if (!writes || !followsAccesses())
    return;
  SharedMemory::Write write = device.memory.beginWrite(storeKindOf(access));
  for (unsigned index : BitsOf{access.present})
    device.memory.noteWrite(access.targets[index].place, access.bytes, write);
}
