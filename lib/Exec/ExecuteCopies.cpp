//===- ExecuteCopies.cpp - Bulk copies, tensor maps and launch control ----===//

#include "Exec/ByteStates.h"
#include "Exec/GlobalBytes.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

using event::BulkCopy;

namespace {

/// How much one copy moves.
struct Extent {
  std::optional<uint64_t> bytes;
  /// As in `TensorCopy`.
  uint64_t map = 0;
  Taint taint = 0;
};

/// A write into one block or several, each with its signal.
struct Delivery {
  SharedPointer to, barrier;
  Extent extent;
  uint64_t alignment = kBulkAlignment;
  /// For a multicast, the blocks.
  std::optional<uint16_t> ranks = {};
  bool isPair = false, reduces = false, viaAsyncProxy = true;
};

} // namespace

static uint64_t alignmentOf(const BulkCopy &copy) {
  return copy.mode == BulkCopy::Plain ? kBulkAlignment : kTensorAlignment;
}

static Extent extentOf(Run &run, const Step &step, const BulkCopy &copy) {
  if (copy.mode == BulkCopy::Plain) {
    const Slot *bytes = run.require(step, copy.bytes);
    return bytes ? Extent{uint32_t((*bytes)[step.firstLane()]), 0, bytes->taint}
                 : Extent();
  }
  if (!step.numberOf(copy.global))
    return {std::nullopt, step.event().origin};
  uint64_t map = run.use(step, copy.global)[step.firstLane()];
  std::optional<uint64_t> box = run.mapAt(map).boxBytes;
  return {box && copy.mode == BulkCopy::FourRows ? kGatheredRows * *box : box,
          map};
}

/// How many bytes from `place` on, up to `most`, were last written by stores of
/// the same kind and width.
static uint64_t bytesWrittenAlike(const SharedMemory &memory, Place place,
                                  uint64_t most) {
  SharedMemory::Write first = memory.lastWriteTo(place);
  uint64_t bytes = kBulkAlignment;
  for (; first.serial && bytes < most; bytes += kBulkAlignment)
    if (SharedMemory::Write next =
            memory.lastWriteTo({place.block, uint32_t(place.address + bytes)});
        !next.serial || next.storeKind != first.storeKind)
      break;
  return std::min(bytes, most);
}

/// `data` is null in a run without values.
static void readSource(Run &run, const Step &step, const BulkCopy &copy,
                       Extent extent, Completion ending, BulkData *data) {
  const Slot *addresses = run.require(step, copy.from.address);
  if (!addresses)
    return;
  Taint taint = addresses->taint | extent.taint;
  std::optional<Target> source = run.locate(
      step, (*addresses)[step.firstLane()],
      {extent.bytes.value_or(1), alignmentOf(copy), copy.from.window, taint});
  if (!source)
    return;
  if (data)
    data->readShared(*source);
  TensorCopy seen{extent.map, source->place.address};
  run.outcome.tensorCopies.add(seen);
  if (!run.followsAccesses())
    return;
  SharedAccess access{step, SharedAccess::Read,       taint, &*source,
                      1,    extent.bytes.value_or(0), ending};
  access.viaAsyncProxy = true;
  access.isSizeInferred = !extent.bytes;
  if (!extent.bytes) {
    uint64_t room = run.sizes->roomAt(seen);
    std::optional<uint64_t> loaded = run.sizes->bytesOf(seen.map);
    access.bytes =
        loaded ? std::min(*loaded, room)
               : bytesWrittenAlike(run.device.memory, source->place, room);
  }
  run.touch(access);
}

/// Writes a copy into each destination block and signals its mbarrier. `fill`
/// is called with each destination.
static void deliver(Run &run, const Step &step, const Delivery &delivery,
                    Completion ending, function_ref<void(Target)> fill) {
  const Slot *addresses = run.require(step, delivery.to.address);
  const Slot *barriers = run.require(step, delivery.barrier.address);
  if (run.hasStopped())
    return;
  Place to = Place::of((*addresses)[step.firstLane()]),
        signalled = Place::of((*barriers)[step.firstLane()]);
  const Extent &extent = delivery.extent;
  std::optional<uint64_t> inferred = run.sizes && !extent.bytes
                                         ? run.sizes->bytesOf(extent.map)
                                         : std::nullopt;
  AddressRules rules{extent.bytes.value_or(inferred.value_or(1)),
                     delivery.alignment,
                     delivery.ranks ? Window::Cluster : delivery.to.window,
                     addresses->taint | extent.taint, !extent.bytes};
  for (unsigned rank : BitsOf{delivery.ranks.value_or(1)}) {
    if (delivery.ranks) {
      to.block = rank;
      // For a pair, the barrier's address selects which of the two blocks is
      // signalled.
      signalled.block =
          delivery.isPair ? (rank & ~1u) | (signalled.block & 1) : rank;
    }
    if (std::optional<Target> target = run.locate(step, to.key(), rules)) {
      SharedAccess access{step, SharedAccess::Write, rules.taint, &*target,
                          1,    rules.bytes,         ending};
      access.viaAsyncProxy = delivery.viaAsyncProxy;
      access.isAtomic = access.isStrong = delivery.reduces;
      access.isSizeInferred = rules.isSizeInferred;
      run.touch(access);
      if (delivery.reduces)
        run.device.memory.forget(target->place, rules.bytes);
      fill(*target);
    }
    MBarrier *barrier =
        useMBarrier(run, step, signalled.key(),
                    delivery.ranks ? Window::Cluster : delivery.barrier.window,
                    barriers->taint);
    if (!barrier)
      return;
    TensorCopy copy{extent.map, to.address};
    run.outcome.tensorCopies.add(copy);
    signalMBarrier(
        run, step, *barrier,
        {extent.bytes ? MBarrierSignal::Bytes : MBarrierSignal::UnsizedCopy,
         extent.bytes.value_or(0), Strength::None, ending, /*drops=*/false,
         copy});
  }
}

static void copyForLane(Run &run, const Step &step, const BulkCopy &copy) {
  std::optional<BulkData> data;
  if (run.real)
    data.emplace(run, step, copy);
  Extent extent = extentOf(run, step, copy);
  const Slot *masks = copy.mask ? run.require(step, copy.mask) : nullptr;
  if (run.hasStopped())
    return;
  Order &order = run.device.order;
  Completion ending = copy.barrier
                          ? order.start()
                          : step.warp.bulkCopies.issue(order, step.lanes);
  if (copy.from)
    readSource(run, step, copy, extent, ending, data ? &*data : nullptr);
  else if (data)
    data->readGlobal();
  if (!copy.to)
    return data ? data->writeGlobal() : void();
  Delivery delivery{copy.to, copy.barrier, extent,      alignmentOf(copy),
                    {},      copy.isPair,  copy.reduces};
  if (masks) {
    delivery.ranks = (*masks)[step.firstLane()];
    delivery.extent.taint |= masks->taint;
  }
  deliver(run, step, delivery, ending, [&](Target target) {
    if (data)
      data->writeShared(target);
  });
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::BulkCopy &event) {
  // The size of a tensor store with an unknown box is inferred from what the
  // other warps have written, so let them run first.
  if (!run.real && !event.barrier && event.mode != BulkCopy::Plain &&
      run.followsAccesses() && !step.group->hasTried &&
      !extentOf(run, step, event).bytes) {
    run.waitsForStall = true;
    return blockOn(step, run.stalls);
  }
  // If all lanes store the same bytes, one copy represents them all.
  if (!run.real && !event.barrier && !step[event.from.address].differs &&
      !(event.bytes && step[event.bytes].differs))
    copyForLane(run, step, event);
  else
    for (unsigned lane : BitsOf{step.lanes})
      copyForLane(run, step.only(1u << lane), event);
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::TryCancel &event) {
  Delivery delivery{event.to, event.barrier, {kCancelResponseBytes}};
  delivery.viaAsyncProxy = false;
  if (event.isMulticast)
    delivery.ranks = maskTrailingOnes<uint16_t>(run.shape.blocks());
  for (unsigned lane : BitsOf{step.lanes}) {
    Scalar answer = run.launch.cancelCluster(run.cancelledClusters);
    run.cancelledClusters += answer.value > 0u;
    deliver(run, step.only(1u << lane), delivery, run.device.order.start(),
            [&](Target target) {
              run.storeShared(target, sizeof(uint64_t), answer);
              target.place.address += sizeof(uint64_t);
              run.storeShared(target, sizeof(uint64_t), {0});
            });
  }
  return StepResult::Done;
}

static std::optional<uint64_t> numberUsed(Run &run, const Step &step,
                                          Input input) {
  if (!step.has(input))
    return std::nullopt;
  run.use(step, input);
  return step.numberOf(input);
}

/// Returns the key of the map in `Run::editedMaps`.
static std::optional<uint64_t> touchSharedMap(Run &run, const Step &step,
                                              SharedPointer map,
                                              SharedAccess::Kind kind) {
  std::optional<uint64_t> address = numberUsed(run, step, map.address);
  if (!address) {
    run.noteUnfollowedAccess(
        step,
        "the address of a tensor map depends on data that kopt cannot follow",
        step[map.address].taint);
    return std::nullopt;
  }
  std::optional<Target> target = run.locate(
      step, *address, {kTensorMapBytes, kTensorAlignment, map.window});
  if (!target)
    return std::nullopt;
  run.touch({step, kind, 0, &*target, 1, kTensorMapBytes});
  return target->place.key();
}

/// With values: the generic address of the tensor map that the step's first
/// lane refers to.
static std::optional<uint64_t> locateMap(Run &run, const Step &step,
                                         SharedPointer inShared, Input inGlobal,
                                         bool writes) {
  const Slot *addresses =
      run.require(step, inShared ? inShared.address : inGlobal);
  if (!addresses)
    return std::nullopt;
  uint64_t address = (*addresses)[step.firstLane()];
  if (!inShared || (inShared.window == Window::Generic &&
                    address >> kWindowShift != kSharedWindow))
    return address;
  std::optional<uint64_t> key = touchSharedMap(
      run, step, inShared, writes ? SharedAccess::Write : SharedAccess::Read);
  return key ? std::optional(genericAddressOf(Place::of(*key))) : std::nullopt;
}

static constexpr GlobalRules kMapRead{kTensorMapBytes, kTensorMapAlignment},
    kMapWrite{kTensorMapBytes, kTensorMapAlignment, GlobalAccess::Write};

static void editMap(Run &run, const Step &step, const event::MapEdit &edit) {
  std::optional<uint64_t> address =
      locateMap(run, step, edit.inShared, edit.inGlobal, /*writes=*/true);
  ByteBuffer buffer(kTensorMapBytes);
  Bytes bytes = buffer.at();
  if (!address || !readBytes(run, step, *address, kMapRead, bytes))
    return;
  const Slot &value = run.use(step, edit.value);
  TensorMap map(bytes.values);
  map.set(edit.field, edit.dimension ? step.inFirstLane(edit.dimension) : 0,
          value[step.firstLane()]);
  map.writeTo(bytes.values);
  // The layout is opaque, so an edit affects the state of every byte.
  for (ByteState &state : MutableArrayRef(bytes.states, kTensorMapBytes))
    state = value.unknown & step.lanes ? ByteState::unknown(value.taint)
            : state.isWritten()        ? state
                                       : ByteState::known();
  writeBytes(run, step, *address, kMapWrite, bytes);
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MapEdit &event) {
  if (run.real) {
    for (unsigned lane : BitsOf{step.lanes})
      editMap(run, step.only(1u << lane), event);
    return StepResult::Done;
  }
  Step first = step.only(1u << step.firstLane());
  std::optional<uint64_t> key =
      event.inShared && step.site.reachesShared
          ? touchSharedMap(run, first, event.inShared, SharedAccess::Write)
          : numberUsed(run, first,
                       event.inShared ? event.inShared.address
                                      : event.inGlobal);
  // The other fields do not affect the size of a copy.
  if (key && event.changesBoxBytes())
    run.editedMaps[*key].set(
        event.field, numberUsed(run, first, event.dimension).value_or(0),
        numberUsed(run, first, event.value));
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::MapPublish &event) {
  Step first = step.only(1u << step.firstLane());
  if (run.real) {
    std::optional<uint64_t> from = locateMap(run, first, event.from, {},
                                             /*writes=*/false),
                            to = locateMap(run, first, {}, event.to,
                                           /*writes=*/true);
    ByteBuffer map(kTensorMapBytes);
    if (from && to && readBytes(run, first, *from, kMapRead, map.at()))
      writeBytes(run, first, *to, kMapWrite, map.at());
  } else {
    std::optional<uint64_t> from =
        touchSharedMap(run, first, event.from, SharedAccess::Read);
    if (std::optional<uint64_t> to = numberUsed(run, first, event.to);
        from && to)
      run.editedMaps[*to] = std::exchange(run.editedMaps[*from], {});
  }
  run.device.mapFences.add(run.device.order, step.warp.index, step.warp.rank,
                           {event::ProxyFence::Release});
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::GroupCommit &event) {
  Warp &warp = step.warp;
  if (event.queue == AsyncQueue::Wgmma)
    run.blockOf(warp).warpgroups[warp.warpgroup()].commit(warp.inWarpgroup());
  else
    (event.queue == AsyncQueue::Copy ? warp.copies : warp.bulkCopies)
        .commit(step.lanes);
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::GroupWait &event) {
  Warp &warp = step.warp;
  if (event.queue == AsyncQueue::Wgmma) {
    WgmmaQueue &queue = run.blockOf(warp).warpgroups[warp.warpgroup()];
    return queue.tryWait(run.device.order, warp.index, warp.inWarpgroup(),
                         event.pending.value_or(0))
               ? StepResult::Done
               : blockOn(step, queue.changes);
  }
  GroupQueue &queue =
      event.queue == AsyncQueue::Copy ? warp.copies : warp.bulkCopies;
  if (!event.pending)
    queue.commit(step.lanes);
  queue.wait(run.device.order, warp.index, step.lanes,
             event.pending.value_or(0));
  return StepResult::Done;
}
