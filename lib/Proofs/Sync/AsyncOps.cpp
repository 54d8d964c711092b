//===- AsyncOps.cpp - Copies and MMAs, which go on after their issue ------===//

#include "Hardware/TensorMemory.h"
#include "Proofs/Sync/Machine.h"

using namespace kopt;
using namespace kopt::interpreter;
using namespace llvm;

static constexpr uint64_t kBulkAlignment = 16, kTensorAlignment = 128,
                          kTensorMapBytes = 128;

static uint64_t alignmentOf(const Event &copy) {
  return copy.has(Trait::Tensor) ? kTensorAlignment : kBulkAlignment;
}

void Machine::copyByLane(const Step &step) {
  const Slot &addresses = step.warp.values[step.site[Operand::Destination]];
  uint64_t bytes =
      step.warp.values[step.site[Operand::Bytes]][countr_zero(step.lanes)];
  Reach reach{bytes, bit_floor(bytes), /*isCluster=*/false,
              addresses.taint & kWords};
  outcome.used |= reach.taint;
  if (addresses.unusable() & step.lanes)
    return doubtAccess(
        step,
        "an address in shared memory depends on data that kopt cannot follow");
  Completion ending = step.warp.copies.issue(order, step.lanes);
  shadow.begin({Access::Write, &step.site, step.warp.index, ending, reach.taint,
                /*isMaybe=*/!step.group});
  Conflict conflict{{}, 0, unsigned(bytes)};
  for (unsigned lane : BitsOf{step.lanes})
    if (std::optional<Target> target =
            locate(step.only(1u << lane), addresses[lane], reach)) {
      touch(step, *target, bytes, ending, lane);
      memory.forget(target->place, bytes);
      conflict.addresses[lane] = target->place.address;
      conflict.lanes |= 1u << lane;
    }
  outcome.work += popcount(step.lanes);
  journal.mark(step.actor(), TimelineMark::Copy);
  noteConflict(step, conflict);
}

Machine::Extent Machine::extentOf(const Step &step) {
  unsigned lane = countr_zero(step.lanes);
  if (!step->has(Trait::Tensor)) {
    const Slot *bytes = require(step, Operand::Bytes);
    return bytes ? Extent{uint32_t((*bytes)[lane]), 0, bytes->taint} : Extent();
  }
  const Slot &maps =
      step.warp.values[step.site[step->queue ? Operand::Global : Operand::Map]];
  if (maps.unusable() & step.lanes)
    return {std::nullopt, step->origin};
  outcome.used |= maps.taint;
  auto edited = publishedMaps.find(maps[lane]);
  return {edited != publishedMaps.end() ? edited->second.copyBytes()
                                        : setting.words.copyBytesOf(maps[lane]),
          maps[lane]};
}

bool Machine::copy(const Step &all) {
  if (all->queue == AsyncQueue::Copy) {
    copyByLane(all);
    return true;
  }
  if (all->queue && order.isKept() && all->has(Trait::Tensor) &&
      !extentOf(all).bytes) {
    all.warp.hasLetOthersRun = !all.warp.hasLetOthersRun;
    if (all.warp.hasLetOthersRun) {
      all.group->watch(stalls);
      waitsForStall = true;
      return false;
    }
  }
  // Lanes that all store the same bytes are as good as one.
  bool areAlike =
      all->queue && none_of(all.site.operands, [&](std::optional<Ref> operand) {
        return operand && all.warp.values[*operand].differs;
      });
  for (unsigned lane : BitsOf{areAlike ? all.lanes & -all.lanes : all.lanes}) {
    Step step = areAlike ? all : all.only(1u << lane);
    Extent extent = extentOf(step);
    if (journal.hasStopped())
      break;
    if (step->queue)
      copyOut(step, extent, all.warp.bulkCopies.issue(order, step.lanes));
    else
      copyIn(step, extent);
  }
  return true;
}

void Machine::copyOut(const Step &step, Extent extent, Completion ending) {
  const Slot *addresses = require(step, Operand::Source);
  if (!addresses)
    return;
  Reach reach{extent.bytes.value_or(1), alignmentOf(*step.site.place.event),
              /*isCluster=*/false, addresses->taint | extent.taint};
  std::optional<Target> source =
      locate(step, (*addresses)[countr_zero(step.lanes)], reach);
  if (!source)
    return;
  TensorCopy copy{extent.map, source->place.address};
  outcome.tensorCopies.add(copy);
  if (!order.isKept())
    return;
  if (!extent.bytes) {
    outcome.assumptions.insert("a tensor store reads the bytes that were "
                               "written alike from its address on, "
                               "up to the next that a copy starts at");
    uint64_t room = sizes->roomAt(copy);
    std::optional<uint64_t> loaded = sizes->bytesOf(copy.map);
    reach.bytes = loaded ? std::min(*loaded, room)
                         : shadow.bytesWrittenAlike(*source->variable,
                                                    source->place, room);
  }
  shadow.begin({Access::Read, &step.site, step.warp.index, ending, reach.taint,
                /*isMaybe=*/!step.group,
                /*isInferred=*/!extent.bytes});
  touch(step, *source, reach.bytes, ending);
  if (step->queue)
    journal.mark(step.actor(), TimelineMark::Copy);
}

Scalar Machine::answerLaunchControl() {
  Scalar most = setting.words.read(Words::kCancelsWord, launch);
  Scalar own = setting.words.read(Words::indexWord(0), launch);
  uint64_t clusters =
      setting.problem.grid
          ? divideCeil(volume(*setting.problem.grid), setting.blocks())
          : UINT32_MAX;
  if (!most.value || cancels >= std::min(*most.value, clusters - 1))
    return {most.value ? std::optional<uint64_t>(0) : std::nullopt, most.taint};
  // The clusters that follow this one, x first.
  uint64_t next =
      (setting.words.valueOf(Words::indexWord(0), launch) + ++cancels) %
      clusters;
  uint64_t answer = uint64_t(1) << kAnswerShifts.back();
  for (unsigned dimension = 0; dimension < 3; ++dimension) {
    uint64_t count =
        setting.problem.grid
            ? setting.words.valueOf(Words::gridWord(dimension), launch)
            : UINT32_MAX;
    answer |= next % count * setting.cluster[dimension]
              << kAnswerShifts[dimension];
    next /= count;
  }
  return {answer, most.taint | own.taint};
}

void Machine::copyIn(const Step &step, Extent extent) {
  unsigned lane = countr_zero(step.lanes);
  const Slot *addresses = require(step, Operand::Destination),
             *barriers = require(step, Operand::Barrier);
  const Slot *masks =
      step.site.has(Operand::Mask) ? require(step, Operand::Mask) : nullptr;
  if (journal.hasStopped())
    return;
  uint64_t address = (*addresses)[lane], barrierAddress = (*barriers)[lane];
  auto inBlock = [](uint64_t own, unsigned rank) {
    return Place{rank, uint32_t(own) & maskTrailingOnes<uint32_t>(kRankShift)}
        .key();
  };
  Scalar answer =
      step->has(Trait::LaunchControl) ? answerLaunchControl() : Scalar();
  Completion ending = order.start();
  if (step.site.has(Operand::Source))
    copyOut(step, extent, ending);
  std::optional<uint64_t> inferred =
      sizes && !extent.bytes ? sizes->bytesOf(extent.map) : std::nullopt;
  if (!extent.bytes && order.isKept())
    outcome.assumptions.insert(
        "the tensor copies on an mbarrier bring the bytes that it expects");
  bool isMulticast = step->has(Trait::Multicast);
  Reach reach{extent.bytes.value_or(inferred.value_or(1)),
              alignmentOf(*step.site.place.event),
              step->has(Trait::Cluster) || isMulticast,
              addresses->taint | extent.taint, !extent.bytes};
  uint64_t ranks = masks         ? uint16_t((*masks)[lane])
                   : isMulticast ? maskTrailingOnes<uint64_t>(setting.blocks())
                                 : 1;
  for (unsigned rank : BitsOf{ranks}) {
    std::optional<Target> target =
        locate(step, isMulticast ? inBlock(address, rank) : address, reach);
    if (target && order.isKept()) {
      shadow.begin({Access::Write, &step.site, step.warp.index, ending,
                    reach.taint, /*isMaybe=*/false, reach.isInferred});
      touch(step, *target, reach.bytes, ending);
    }
    if (target)
      memory.forget(target->place, reach.bytes);
    if (target && step->has(Trait::LaunchControl)) {
      memory.store(target->place, 8, answer);
      memory.store({target->place.block, target->place.address + 8}, 8, {0});
    }
    // For a pair, the barrier's address says which of its blocks is signalled.
    unsigned signalled = step->has(Trait::Pair)
                             ? (rank & ~1u) | (barrierAddress >> kRankShift & 1)
                             : rank;
    MBarrier *barrier =
        journal.hasStopped()
            ? nullptr
            : useBarrier(step, locateBarrier(step, isMulticast
                                                       ? inBlock(barrierAddress,
                                                                 signalled)
                                                       : barrierAddress));
    if (!barrier)
      return;
    TensorCopy copy{extent.map, uint32_t(inBlock(address, 0))};
    outcome.tensorCopies.add(copy);
    if (extent.bytes) {
      barrier->deliver(step.actor(), *extent.bytes, ending);
      continue;
    }
    if (!barrier->isHolding()) {
      erase(holding, barrier);
      holding.push_back(barrier);
    }
    barrier->hold(step.actor(), copy, ending);
  }
}

void Machine::editMap(const Step &all) {
  Step step = all.only(all.lanes & -all.lanes);
  bool publishes = step->kind == Event::GlobalWrite;
  auto valueOf = [&](Operand operand) -> std::optional<uint64_t> {
    const Slot &slot = step.warp.values[step.site[operand]];
    outcome.used |= slot.taint & kWords;
    return slot.unusable() & step.lanes
               ? std::nullopt
               : std::optional(slot[countr_zero(step.lanes)]);
  };
  if (!publishes && !setting.facts.reachesShared(step.site.place))
    return;
  std::optional<uint64_t> address =
      valueOf(publishes ? Operand::Source : Operand::Destination);
  if (!address)
    return doubtAccess(
        step,
        "the address of a tensor map depends on data that kopt cannot follow");
  std::optional<Target> target =
      locate(step, *address, {kTensorMapBytes, kTensorAlignment});
  if (!target)
    return;
  if (order.isKept()) {
    shadow.begin({publishes ? Access::Read : Access::Write, &step.site,
                  step.warp.index});
    touch(step, *target, kTensorMapBytes, 0);
  }
  EditedMap &map = editedMaps[target->place.key()];
  if (!publishes)
    map.set(step->mapField,
            step.site.has(Operand::Id) ? valueOf(Operand::Id).value_or(0) : 0,
            valueOf(Operand::Count));
  else if (std::optional<uint64_t> global = valueOf(Operand::Global))
    publishedMaps[*global] = std::exchange(map, {});
}

void Machine::readMatrix(const Step &step, MatrixRows rows, Operand operand,
                         Completion ending) {
  const Slot &descriptors = step.warp.values[step.site[operand]];
  rows.descriptor = descriptors[countr_zero(step.lanes)];
  Reach reach{kChunkBytes, kChunkBytes, /*isCluster=*/true,
              descriptors.taint & kWords};
  outcome.used |= reach.taint;
  SmallVector<uint32_t, 512> chunks;
  if (descriptors.unusable() & step.lanes || !listChunks(rows, chunks))
    return doubtAccess(step, "kopt cannot follow a matrix descriptor");
  if (chunks.empty())
    return;
  uint32_t lowest = UINT32_MAX, highest = 0;
  for (uint32_t address : chunks) {
    lowest = std::min(lowest, address);
    highest = std::max(highest, address);
  }
  shadow.begin(
      {Access::Read, &step.site, step.warp.index, ending, reach.taint});
  for (unsigned rank : {step.warp.rank, step.warp.rank ^ 1}) {
    std::optional<Target> target =
        locate(step, Place{rank, lowest}.key(), reach);
    if (!target || !locate(step, Place{rank, highest}.key(), reach))
      return;
    if (!target->variable->holds(highest, kChunkBytes))
      return doubtAccess(step, "a matrix descriptor spans two variables");
    touch(step, *target, 0, ending);
    shadow.touchChunks(*target->variable, rank, chunks);
    outcome.work += chunks.size() / 4;
    if (!step->has(Trait::Pair))
      break;
  }
}

void Machine::multiply(const Step &step) {
  constexpr unsigned kRowsPerWarp = 16, kFirstDepthBytes = 32;
  Warp &warp = step.warp;
  const MatrixShape &shape = step->matrices;
  bool isTcgen05 = step->queue == AsyncQueue::Tcgen05;
  MatrixRows last{0,
                  isTcgen05,
                  0,
                  shape.rows,
                  shape.depthBytes,
                  shape.elementBytes,
                  shape.transposes[1]};
  MatrixRows first{0,
                   isTcgen05,
                   warp.inBlock % 4 * kRowsPerWarp,
                   kRowsPerWarp,
                   kFirstDepthBytes,
                   shape.elementBytes,
                   shape.transposes[0]};
  if (step.site.has(Operand::Shape)) {
    // The PTX ISA's "Instruction descriptor". Each block of a pair has half.
    const Slot &slot = warp.values[step.site[Operand::Shape]];
    uint64_t fields = slot[countr_zero(step.lanes)];
    bool isDeeper = shape.elementBytes == 1 && fields >> 31 & 1;
    outcome.used |= slot.taint & kWords;
    if (slot.unusable() & step.lanes || isDeeper)
      return doubtAccess(step, "kopt cannot follow an instruction descriptor");
    first.first = 0;
    first.count = (fields >> 24 & 0x1f) * 16 >> step->has(Trait::Pair);
    last.count = (fields >> 17 & 0x3f) * 8 >> step->has(Trait::Pair);
    first.isTransposed = fields >> 15 & 1;
    last.isTransposed = fields >> 16 & 1;
  }
  journal.mark(step.actor(), TimelineMark::Mma);
  Completion ending = 0;
  Warpgroup::Mma *op = nullptr;
  if (isTcgen05) {
    ending = warp.lastTcgen05 = order.start(
        streamOf(warp.index, AsyncQueue::Tcgen05), warp.lastTcgen05);
    if (step->kind == Event::Mma)
      multiplyInTmem(step, first.count, last.count << step->has(Trait::Pair),
                     ending);
    else
      multiplyInTmem(step, kTmemLanes,
                     warp.values[step.site[Operand::Count]].uniform, ending);
  } else {
    auto &[ops, issues] = warpgroupOf(warp);
    if (warp.wgmmaCount == ops.size())
      ops.push_back({order.start(
          streamOf(warp.index - warp.inBlock % 4, AsyncQueue::Wgmma),
          ops.empty() ? 0 : ops.back().ending)});
    op = &ops[warp.wgmmaCount++];
    ending = op->ending;
    order.release(warp.index, op->issues);
    ++op->warps;
    ++issues;
  }
  if (step.site.has(Operand::Source))
    readMatrix(step, step->kind == Event::Mma ? first : last, Operand::Source,
               ending);
  if (!step.site.has(Operand::SecondSource))
    return;
  // All four warps read the same B, so what the first has found serves the
  // rest.
  const Slot &descriptors = warp.values[step.site[Operand::SecondSource]];
  uint64_t descriptor = descriptors[countr_zero(step.lanes)];
  if (op && op->warps > 1 && !descriptors.unusable() &&
      op->descriptor == descriptor &&
      shadow.comeBefore(op->writesRead, warp.index))
    return;
  readMatrix(step, last, Operand::SecondSource, ending);
  if (op) {
    op->descriptor = descriptor;
    op->writesRead.assign(shadow.writesRead());
  }
}

bool Machine::waitForGroups(const Step &step) {
  Warp &warp = step.warp;
  bool isForAll = !step.site.has(Operand::Count);
  uint64_t allowed =
      isForAll ? 0 : warp.values[step.site[Operand::Count]].uniform;
  if (step->queue != AsyncQueue::Wgmma) {
    GroupQueue &queue =
        step->queue == AsyncQueue::Copy ? warp.copies : warp.bulkCopies;
    if (isForAll)
      queue.commit(step.lanes);
    queue.wait(order, warp.index, step.lanes, allowed);
    return true;
  }
  ArrayRef<unsigned> groups = warp.wgmmaGroups;
  if (groups.size() <= allowed || !groups.drop_back(allowed).back())
    return true;
  Warpgroup &warpgroup = warpgroupOf(warp);
  const Warpgroup::Mma &last =
      warpgroup.ops[groups.drop_back(allowed).back() - 1];
  if (last.warps <
      std::min(4u, setting.warpsPerBlock() - warp.inBlock / 4 * 4)) {
    step.group->watch(warpgroup.issues);
    return false;
  }
  order.acquire(warp.index, last.issues);
  order.witness(last.ending, warp.index);
  return true;
}
