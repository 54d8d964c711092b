//===- ClusterJob.cpp - One cluster of a real launch, as a thread runs it -===//

#include "Launches/ClusterJob.h"

#include "Device/TensorMap.h"
#include "Exec/ByteStates.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

/// Output beyond this size is discarded, as it is when a GPU's buffer is full.
static constexpr size_t kMostOutputBytes = 32 << 20;

Dim3 exec::clustersOf(const SyncProblem &problem) {
  Dim3 clusters = *problem.grid;
  for (auto [count, size] : zip(clusters, *problem.cluster))
    count /= size;
  return clusters;
}

static void appendOutput(std::string &output, StringRef text) {
  if (output.size() > kMostOutputBytes)
    return;
  output += text;
  if (output.size() > kMostOutputBytes) {
    output.resize(kMostOutputBytes);
    output += formatv("\n[kopt has dropped what follows the first {0} MiB]\n",
                      kMostOutputBytes >> 20);
  }
}

void exec::append(GridResult &whole, GridResult part) {
  Observations &seen = whole.seen;
  for (auto [fault, place] : zip_equal(part.seen.faults, part.faultBlocks)) {
    if (any_of(seen.faults, [&fault = fault](const Fault &known) {
          return known.rule == fault.rule &&
                 known.actor.event == fault.actor.event &&
                 known.other == fault.other;
        }))
      continue;
    seen.faults.push_back(std::move(fault));
    whole.faultBlocks.push_back(std::move(place));
    whole.clustersUntilLastFault =
        std::max(whole.clustersUntilLastFault, part.clustersUntilLastFault);
  }
  seen.unproven = seen.unproven ? seen.unproven : part.seen.unproven;
  seen.waitsForRegisters |= part.seen.waitsForRegisters;
  seen.hang = seen.hang ? seen.hang : part.seen.hang;
  seen.assumptions.merge(part.seen.assumptions);
  for (auto &[event, conflict] : part.seen.bankConflicts)
    if (BankConflict &worst = seen.bankConflicts[event];
        conflict.ways > worst.ways)
      worst = std::move(conflict);
  if (!part.seen.timeline.empty() &&
      (seen.timeline.empty() || part.hasFailed)) {
    seen.timeline = std::move(part.seen.timeline);
    seen.timelineStart = part.seen.timelineStart;
  }
  whole.ending = whole.ending ? whole.ending : part.ending;
  appendOutput(whole.output, part.output);
  whole.hasFailed |= part.hasFailed;
  whole.endedClusters += part.endedClusters;
}

ClusterJob::ClusterJob(const GridProblem &grid, JobQueue &queue, uint64_t first,
                       uint64_t end)
    : RealLaunch(grid.memory), first(first), grid(grid), queue(queue),
      next(first), end(end), clusters(clustersOf(grid.problem)) {
  skipsProducts = grid.budget && grid.budget->skipsProducts;
}

/// The work that it takes to set up a cluster and its checks.
static uint64_t workToStart(const Run &run) {
  constexpr uint64_t kBase = 1000, kForWarp = 100, kBytesInUnit = 32;
  return kBase +
         run.warps.size() *
             (kForWarp + run.program.sites.size() / kBytesInUnit) +
         uint64_t(run.shape.blocks()) * run.setup.layout.packedBytes /
             kBytesInUnit;
}

Pause ClusterJob::advance() {
  while (run || (next < end && !result.hasFailed)) {
    if (!run) {
      uint64_t mostWork = queue.workFor(next);
      index = pointOf(queue.clusterAt(next++), clusters);
      run = std::make_unique<Run>(*files, *this);
      if (!queue.history && !ownHistory)
        ownHistory.emplace();
      checks = std::make_unique<AllChecks>(
          *run, grid.problem.source, grid.problem.drawsTimeline,
          LaunchRecords{queue.history ? *queue.history : *ownHistory,
                        queue.order});
      resume = startCluster(*run, mostWork);
      work += workToStart(*run);
    }
    uint64_t workBefore = run->outcome.work, changesBefore = run->memoryChanges;
    pause = resume();
    work += run->outcome.work - workBefore;
    memoryChanges += run->memoryChanges - changesBefore;
    if (pause != Pause::Ended)
      return pause;
    endCluster();
  }
  ownHistory.reset();
  return pause = Pause::Ended;
}

std::optional<Ending> ClusterJob::describeEnding() const {
  const Outcome &outcome = run->outcome;
  if (outcome.end == Outcome::Finished)
    return std::nullopt;
  Ending ending{outcome.end, nullptr, run->nameOfBlock(0)};
  if (outcome.end == Outcome::Endless || outcome.end == Outcome::OutOfWork) {
    const Warp &warp = run->warps[outcome.lastLoop.warp];
    ending.event = outcome.lastLoop.event;
    ending.who =
        formatv("warp {0} of {1}", warp.inBlock, run->nameOfBlock(warp.rank));
  } else if (outcome.unproven) {
    ending.event = outcome.unproven->event;
    ending.what = outcome.unproven->what;
    ending.taint = outcome.unproven->taint;
    ending.branch = outcome.unproven->branch;
  }
  if (outcome.end == Outcome::Trapped)
    ending.who =
        run->nameOfThread(outcome.trappingWarp.warp, outcome.trappingLane);
  return ending;
}

void ClusterJob::endCluster() {
  GridResult own{checks->finish(), {}, describeEnding()};
  if (!own.seen.faults.empty())
    own.faultBlocks.assign(own.seen.faults.size(), run->nameOfBlock(0));
  if (run->outcome.unproven && (!own.ending || own.ending->what.empty()))
    own.seen.unproven = run->outcome.unproven;
  if (run->outcome.trustsOwnIndices)
    own.seen.assumptions.insert(
        "indices that depend on unknown data stay within local arrays and the "
        "module's variables");
  own.endedClusters = own.ending ? 0 : 1 + run->cancelledClusters;
  own.hasFailed = own.ending || any_of(own.seen.faults, grid.isFatal);
  append(result, std::move(own));
  resume = nullptr;
  checks.reset();
  run.reset();
}

void ClusterJob::giveUp(Outcome::End how) {
  run->stop(how);
  resume();
  endCluster();
}

std::unique_ptr<ClusterJob> ClusterJob::splitOff() {
  if (next == end)
    return nullptr;
  auto rest =
      std::make_unique<ClusterJob>(grid, queue, next, std::exchange(end, next));
  rest->holdsTurn = true;
  return rest;
}

void ClusterJob::wake() {
  if (run)
    ++run->memoryChanges;
}

/// The executor calls this only to read parameters.
Scalar ClusterJob::load(uint64_t address, unsigned bytes, const Value *) {
  const GlobalArray *parameter = memory.find(address);
  uint64_t value = 0;
  std::array<ByteState, sizeof(value)> states;
  states.fill(ByteState::known());
  if (parameter && parameter->holds(address, bytes))
    GlobalMemory::peek(*parameter, address, bytes,
                       {reinterpret_cast<uint8_t *>(&value), states.data()});
  ByteState state = combineAllStates(states);
  return state.isKnown() ? Scalar{value} : Scalar{std::nullopt, state.taint()};
}

MapFacts ClusterJob::mapAt(uint64_t address) {
  const GlobalArray *array = memory.find(address);
  if (!array || !array->holds(address, kTensorMapBytes))
    return {};
  std::array<uint8_t, kTensorMapBytes> bytes;
  GlobalMemory::peek(*array, address, bytes.size(), {bytes.data()});
  TensorMap map(bytes.data());
  return {map.boxBytes(), map.elementBytes()};
}

Scalar ClusterJob::cancelCluster(uint64_t) {
  if (next == end)
    return {0};
  Dim3 cancelled = pointOf(queue.clusterAt(next++), clusters);
  uint64_t answer = uint64_t(1) << kCancelResponseShifts.back();
  for (auto [place, size, shift] :
       zip(cancelled, *grid.problem.cluster, kCancelResponseShifts))
    answer |= uint64_t(place) * size << shift;
  return {answer};
}

void ClusterJob::noteAccess(const GlobalArray &array, uint64_t address,
                            uint64_t bytes, Touch touch) {
  Storage &storage = *array.storage;
  uint64_t offset = array.offsetOf(address);
  // Reads are tracked only once the storage has been written. A reader and a
  // writer each set their own flag before they test the other's, so at least
  // one of them sees both flags.
  if (!storage.isWritten && touch.writes) {
    storage.isWritten = true;
    if (storage.hasUntrackedReads)
      queue.restart();
  } else if (!storage.isWritten) {
    if (!storage.hasUntrackedReads)
      storage.hasUntrackedReads = true;
    if (!storage.isWritten)
      return;
  }
  if (touch.writes)
    storage.preserve(offset, bytes);
  if (queue.history)
    return;
  footprint.add({&storage, offset, offset + bytes, touch});
  if (footprint.isFull() && (holdsTurn || queue.awaitTurn(*this)))
    queue.mergeFootprint(*this);
}

void ClusterJob::print(StringRef text) { appendOutput(result.output, text); }

bool ClusterJob::shouldStop() {
  return queue.isStopping() || any_of(checks->seenSoFar().faults, grid.isFatal);
}
