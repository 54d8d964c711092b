//===- ExecuteTensorCores.cpp - MMAs, and tensor memory -------------------===//

#include "Device/MatrixDescriptor.h"
#include "Device/MmaInstruction.h"
#include "Exec/Accesses.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

static constexpr unsigned kDepthBytesOfA = 32;

/// The result is null in a run without values, and for a bad address.
static SharedMatrix readMatrix(Run &run, const Step &step, MatrixRows rows,
                               Input descriptor, Completion ending, bool isPair,
                               bool isRepeated = false) {
  if (!descriptor)
    return {};
  Taint taint = run.use(step, descriptor).taint & kInputBits;
  std::optional<uint64_t> bits = step.numberOf(descriptor);
  rows.descriptor = bits.value_or(0);
  const MatrixChunks *chunks =
      bits ? run.files.matrices.chunksOf(rows) : nullptr;
  if (!chunks)
    run.noteUnfollowedAccess(step, "kopt cannot follow a matrix descriptor",
                             taint);
  if (!chunks || chunks->addresses.empty())
    return {};
  SharedMatrix matrix{rows, run.real ? chunks : nullptr};
  AddressRules rules{kChunkBytes, kChunkBytes, Window::Cluster, taint};
  for (unsigned peer = 0; peer <= unsigned(isPair); ++peer) {
    unsigned rank = step.warp.rank ^ peer;
    std::optional<Target> target =
        run.locate(step, Place{rank, chunks->lowest}.key(), rules);
    if (!target || !run.locate(step, Place{rank, chunks->highest}.key(), rules))
      return {};
    if (!target->variable->holds(chunks->highest, kChunkBytes)) {
      run.noteUnfollowedAccess(step, "a matrix descriptor spans two variables");
      return {};
    }
    SharedAccess access{step, SharedAccess::Read, taint,  &*target,
                        1,    kChunkBytes,        ending, chunks->addresses};
    access.viaAsyncProxy = true;
    access.isRepeated = isRepeated;
    run.touch(access);
    if (unsigned block = isPair ? rank % 2 : 0; matrix) {
      matrix.lowest[block] = run.device.memory.bytesAt(*target);
      matrix.ranks[block] = rank;
    }
  }
  return matrix;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::Wgmma &event) {
  constexpr unsigned kRowsPerWarp = 16;
  Warp &warp = step.warp;
  const MatrixShape &shape = event.shape;
  WgmmaQueue::Op &op = run.blockOf(warp).warpgroups[warp.warpgroup()].issue(
      run.device.order, warp.index, warp.inWarpgroup(),
      streamOf(warp.index - warp.inWarpgroup(), AsyncQueue::Wgmma));
  if (!run.followsAccesses())
    return StepResult::Done;
  SharedMatrix a = readMatrix(
      run, step,
      {0, /*isTcgen05=*/false, warp.inWarpgroup() * kRowsPerWarp, kRowsPerWarp,
       kDepthBytesOfA, shape.elementBytes, shape.transposes[0]},
      event.a, op.ending, /*isPair=*/false);
  SharedMatrix b = readMatrix(
      run, step,
      {0, /*isTcgen05=*/false, 0, shape.rows, shape.depthBytes,
       shape.elementBytes, shape.transposes[1]},
      event.b, op.ending, /*isPair=*/false, /*isRepeated=*/op.warps > 1);
  if (b && (a || !event.a))
    multiply(run, step, event, op.ending, a, b);
  else if (run.real)
    run.stop(Outcome::Undefined);
  return StepResult::Done;
}

/// Whether the address is in the upper 16 of a warp's 32 lanes.
static bool isUpperHalf(uint64_t address) {
  return address >> kTmemLaneShift & TmemCells::kLanesPerBit;
}

/// Null if the address is unknown, which is noted on the run.
static std::optional<uint64_t> tmemAddressOf(Run &run, const Step &step,
                                             Input input) {
  Taint taint = run.use(step, input).taint;
  std::optional<uint64_t> address = step.numberOf(input);
  if (!address)
    run.noteUnfollowedAccess(
        step,
        "an address in tensor memory depends on data that kopt cannot follow",
        taint);
  return address;
}

/// Reports an access to tensor memory. Its columns are relative to `address`.
static void touchTmem(Run &run, const Step &step, uint64_t address,
                      TmemAccess access, bool isPair) {
  access.cells.first += uint16_t(address);
  access.cells.end += uint16_t(address);
  access.taint &= kInputBits;
  for (unsigned peer = 0; peer <= unsigned(isPair); ++peer) {
    access.cells.block = step.warp.rank ^ peer;
    run.outcome.work += 4;
    if (access.cells.block < run.shape.blocks())
      run.notify(&Observer::onTmemAccess, step, access);
  }
}

static Completion issueTcgen05(Run &run, const Step &step) {
  return step.warp.tcgen05.issue(
      run.device.order, step.lanes,
      streamOf(step.warp.index, AsyncQueue::Tcgen05));
}

/// Reports an MMA's accesses to tensor memory, following the PTX ISA's "Data
/// Path Layout Organization". `rows` is per block.
static void touchOperands(Run &run, const Step &step, const event::TmemMma &mma,
                          unsigned rows, unsigned columns, Completion ending) {
  constexpr unsigned kLowerHalves = 0x55;
  // With fewer rows than lanes, an MMA either folds its columns into the spare
  // lanes or leaves those lanes idle.
  bool folds = mma.isWeightStationary || (mma.isPair && !mma.metadata);
  auto touch = [&](Input input, TmemAccess::Kind kind, unsigned count,
                   bool isMatrix) {
    std::optional<uint64_t> address =
        input ? tmemAddressOf(run, step, input) : std::nullopt;
    if (!address)
      return;
    uint8_t lanes = isMatrix && rows < kTmemLanes && !folds
                        ? kLowerHalves << isUpperHalf(*address)
                        : UINT8_MAX;
    touchTmem(run, step, *address,
              {kind, {0, lanes, 0, count}, ending, step[input].taint},
              mma.isPair);
  };
  touch(mma.accumulator, TmemAccess::Write,
        folds ? columns * rows / kTmemLanes : columns, /*isMatrix=*/true);
  touch(mma.aInTmem, TmemAccess::Read, kColumnsOfA, /*isMatrix=*/true);
  for (Input input : {mma.metadata, mma.aScales, mma.bScales})
    touch(input, TmemAccess::Read, 1, /*isMatrix=*/false);
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::TmemMma &event) {
  // Each active lane issues an MMA of its own.
  if (run.real && !has_single_bit(step.lanes)) {
    for (unsigned lane : BitsOf{step.lanes})
      execute(run, step.only(1u << lane), event);
    return StepResult::Done;
  }
  Taint taint = run.use(step, event.instruction).taint;
  std::optional<uint64_t> bits = step.numberOf(event.instruction);
  MmaInstruction instruction(event, bits.value_or(0));
  if (!bits || instruction.hasK96) {
    run.noteUnfollowedAccess(
        step, "kopt cannot follow an instruction descriptor", taint);
    return StepResult::Done;
  }
  // Each block of a pair has half of the rows of A and of B.
  unsigned rows = instruction.rows >> event.isPair,
           elementBytes = event.shape.elementBytes;
  Completion ending = issueTcgen05(run, step);
  touchOperands(run, step, event, rows, instruction.columns, ending);
  SharedMatrix a = readMatrix(run, step,
                              {0, /*isTcgen05=*/true, 0, rows, kDepthBytesOfA,
                               elementBytes, instruction.transposesA},
                              event.a, ending, event.isPair);
  SharedMatrix b = readMatrix(
      run, step,
      {0, /*isTcgen05=*/true, 0, instruction.columns >> event.isPair,
       event.shape.depthBytes, elementBytes, instruction.transposesB},
      event.b, ending, event.isPair);
  if (b && (a || !event.a))
    multiply(run, step, event, a, b);
  else if (run.real)
    run.refuse(step,
               "the descriptors of this MMA do not describe valid matrices");
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::TmemCopy &event) {
  Completion ending = issueTcgen05(run, step);
  if (std::optional<uint64_t> address = tmemAddressOf(run, step, event.to))
    touchTmem(run, step, *address,
              {TmemAccess::Write,
               {0, UINT8_MAX, 0, event.columns},
               ending,
               step[event.to].taint},
              event.isPair);
  if (SharedMatrix source = readMatrix(
          run, step,
          {0, /*isTcgen05=*/true, 0, event.shape.rows, event.shape.depthBytes},
          event.source, ending, event.isPair))
    copyCells(run, step, event, source);
  return StepResult::Done;
}

/// Each warp can access only its own quarter of the lanes of tensor memory.
StepResult exec::execute(Run &run, const Step &step,
                         const event::TmemTransfer &event) {
  std::optional<uint64_t> address = tmemAddressOf(run, step, event.address);
  if (!address)
    return StepResult::Done;
  unsigned halves = event.lanes == kWarpSize ? 3 : 1 << isUpperHalf(*address);
  TmemAccess access{
      event.writes ? TmemAccess::Write : TmemAccess::Read,
      {0, uint8_t(halves << 2 * step.warp.inWarpgroup()), 0, event.columns},
      run.device.order.start(),
      step[event.address].taint};
  step.warp.transfers.push_back(
      {step.site.event, access.ending, step.isCertain()});
  touchTmem(run, step, *address, access, /*isPair=*/false);
  if (run.real)
    moveCells(run, step, event);
  if (event.secondHalf)
    touchTmem(run, step, *address + *event.secondHalf, access,
              /*isPair=*/false);
  return StepResult::Done;
}

static void endTransfers(Run &run, const Step &step,
                         function_ref<bool(const Event &)> isCovered) {
  erase_if(step.warp.transfers, [&](const OpenTransfer &transfer) {
    // A wait that may be skipped completes only transfers that may be skipped
    // too.
    bool ends =
        isCovered(*transfer.event) && (step.isCertain() || !transfer.isCertain);
    if (ends)
      run.device.order.witness(transfer.ending, step.warp.index);
    return ends;
  });
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::TmemWait &event) {
  endTransfers(run, step, [&](const Event &transfer) {
    return transfer.as<event::TmemTransfer>()->writes == event.isForStores;
  });
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::LoadsUsed &event) {
  endTransfers(run, step, [&](const Event &transfer) {
    return is_contained(event.loads, transfer.origin);
  });
  return StepResult::Done;
}

/// Executes an alloc or a dealloc. On the hardware, a pair's request may wait
/// for the other block's, so here it always does.
static StepResult request(Run &run, const Step &step, TmemRequest request,
                          bool isPair, Taint taint) {
  TensorMemory &own = run.blockOf(step.warp).tmem;
  if (step.group->hasTried)
    return StepResult::Done;
  unsigned peerRank = step.warp.rank ^ 1;
  TensorMemory *peer = isPair && peerRank < run.shape.blocks()
                           ? &run.device.blocks[peerRank].tmem
                           : nullptr;
  std::optional<TensorMemory::Refusal> refusal =
      isPair && !peer ? TensorMemory::Refusal::NoPeer : own.refuses(request);
  if (!refusal && peer && peer->waiting &&
      (peer->waiting->count != request.count ||
       peer->waiting->allocates() != request.allocates()))
    refusal = TensorMemory::Refusal::PeerDiffers;
  if (refusal) {
    run.notify(&Observer::onTmemRefusal, request, *refusal, taint);
    run.stop(Outcome::Undefined);
    return StepResult::Done;
  }
  if (!request.allocates())
    touchTmem(run, step, request.first,
              {TmemAccess::Free, {0, UINT8_MAX, 0, request.count}, 0, taint},
              isPair);
  if (peer && !peer->waiting) {
    own.waiting = request;
    return blockOn(step, own.grants);
  }
  if (peer)
    peer->grant(*peer->waiting);
  own.grant(request);
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::TmemAlloc &event) {
  const Slot *counts = run.require(step, event.columns);
  if (!counts)
    return StepResult::Done;
  auto count = uint32_t((*counts)[step.firstLane()]);
  StepResult result =
      request(run, step, {step.actor(), count}, event.isPair, counts->taint);
  if (result == StepResult::Blocked || run.hasStopped())
    return result;
  unsigned column = run.blockOf(step.warp).tmem.lastColumn;
  touchTmem(run, step, column, {TmemAccess::Allocate, {0, UINT8_MAX, 0, count}},
            /*isPair=*/false);
  const Slot *slots = run.require(step, event.slot.address);
  constexpr uint64_t kBytes = sizeof(uint32_t);
  if (std::optional<Target> slot =
          slots ? run.locate(step, (*slots)[step.firstLane()],
                             {kBytes, kBytes, event.slot.window, slots->taint})
                : std::nullopt) {
    run.touch({step, SharedAccess::Write, slots->taint, &*slot, 1, kBytes});
    run.storeShared(*slot, kBytes, {column});
  }
  return StepResult::Done;
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::TmemDealloc &event) {
  const Slot *addresses = run.require(step, event.address),
             *counts = run.require(step, event.columns);
  if (run.hasStopped())
    return StepResult::Done;
  unsigned lane = step.firstLane();
  return request(
      run, step,
      {step.actor(), uint32_t((*counts)[lane]), uint16_t((*addresses)[lane])},
      event.isPair, addresses->taint | counts->taint);
}

StepResult exec::execute(Run &run, const Step &step,
                         const event::TmemRelinquish &) {
  run.blockOf(step.warp).tmem.mayAllocate = false;
  return StepResult::Done;
}
