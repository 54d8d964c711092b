//===- Grid.cpp - Running every cluster of a real launch ------------------===//

#include "Launches/Grid.h"

#include "Launches/ClusterJob.h"
#include "Launches/ClusterOrder.h"
#include "Report/Catalogue.h"
#include "Support/Cancellation.h"
#include "Support/Guard.h"

#include "llvm/Support/ThreadPool.h"

#include <cfenv>
#include <condition_variable>

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

namespace {

using Job = std::unique_ptr<ClusterJob>;

/// How to run a launch. An attempt that fails returns the method for the next.
struct Method {
  /// One thread runs all clusters, with one history.
  bool isSerial = false;
  bool startsAtCorners = false;
};

/// One attempt at the launch.
class Attempt final : public JobQueue {
public:
  Attempt(const GridProblem &grid, const Setup &setup, const Program &program,
          Method method)
      : JobQueue(program), grid(grid), setup(setup), program(program),
        nextMethod(method), clusters(volume(clustersOf(grid.problem))) {
    constexpr uint64_t kMostThreads = 256;
    if (method.isSerial)
      history = std::make_unique<GlobalHistory>();
    else
      threads = std::min(
          {uint64_t(grid.threads
                        ? grid.threads
                        : hardware_concurrency().compute_thread_count()),
           clusters, kMostThreads});
    if (method.startsAtCorners)
      clusterOrder.emplace(clustersOf(grid.problem));
    // This many tiles are enough to reuse the stages of a ring, and leave work
    // for each thread.
    constexpr uint64_t kCancellable = 4;
    if (any_of(grid.model.events,
               [](const Event &event) { return event.is<event::TryCancel>(); }))
      clustersInJob = kCancellable;
  }

  std::variant<GridResult, Method> run() {
    DefaultThreadPool pool(hardware_concurrency(threads));
    for (unsigned index = 1; index < threads; ++index)
      pool.async([this] { workGuarded(); });
    workGuarded();
    pool.wait();
    // A cluster that ran ahead may have caused the failure.
    for (const Job &job : make_second_range(early))
      if (merged.conflictsWith(job->footprint))
        restartSerially();
    if (crash)
      report_fatal_error(Twine(crash->message));
    if (isCancelledByCaller())
      return GridResult{
          {}, {}, Ending{Outcome::Abandoned}, "", /*hasFailed=*/true};
    if (mustRestart)
      return nextMethod;
    if (grid.budget)
      result.hasSeenCorners = result.endedClusters >=
                              (clusterOrder ? clusterOrder->corners : clusters);
    return std::move(result);
  }

private:
  void restart() override {
    mustRestart = true;
    stop();
  }

  /// Only the thread that has the turn calls it.
  void restartSerially() {
    nextMethod.isSerial = true;
    restart();
  }

  uint64_t clusterAt(uint64_t turn) override {
    return clusterOrder ? (*clusterOrder)[turn] : turn;
  }

  /// Whether the cluster runs even when the budget is spent.
  bool isNeeded(uint64_t turn) const {
    return turn < (clusterOrder ? clusterOrder->corners : 1);
  }

  uint64_t workFor(uint64_t turn) const override {
    if (!grid.budget)
      return grid.mostWork;
    uint64_t left = grid.budget->work - std::min(allWork, grid.budget->work);
    // Each corner gets its share of the budget, and what earlier corners have
    // left.
    return isNeeded(turn) && clusterOrder
               ? std::max(left / (clusterOrder->corners - turn),
                          grid.budget->work / clusterOrder->corners)
               : left;
  }

  bool isBudgetSpent() const {
    return grid.budget && !isNeeded(nextToStart) &&
           (allWork >= grid.budget->work ||
            (nextToStart >= grid.budget->clusters && waiting.empty()));
  }

  bool isCancelledByCaller() const { return cancelled && *cancelled; }

  void stop() {
    std::scoped_lock lock(mutex);
    hasStopped = true;
    turnHasPassed.notify_all();
  }

  bool isStopping() override {
    reportProgress();
    if (isCancelledByCaller())
      stop();
    return hasStopped;
  }

  void reportProgress() {
    if (std::unique_lock lock(progressMutex, std::try_to_lock);
        lock && grid.onProgress)
      grid.onProgress(std::min<uint64_t>(endedJobs * clustersInJob, clusters) *
                          setup.shape.blocks(),
                      clusters * setup.shape.blocks());
  }

  void workGuarded() {
    if (std::optional<Crash> own = runGuarded([this] { work(); })) {
      stop();
      std::scoped_lock lock(mutex);
      crash = own;
    }
  }

  void work() {
    // The host program may flush subnormals, or round in another way.
    std::fesetenv(FE_DFL_ENV);
    std::unique_ptr<SlotFiles> files;
    while (Job job = startJob()) {
      job->files = files ? std::move(files)
                         : std::make_unique<SlotFiles>(setup, program);
      if (job->advance() == Pause::Ended)
        files = std::move(job->files);
      else if (!job->holdsTurn)
        awaitTurn(*job);
      retireInOrder(std::move(job));
    }
  }

  /// Null once there is nothing more to start.
  Job startJob() {
    constexpr uint64_t kMostAheadPerThread = 16;
    std::unique_lock lock(mutex);
    turnHasPassed.wait(lock, [&] {
      return hasStopped || early.size() < kMostAheadPerThread * threads;
    });
    if (hasStopped || nextToStart == clusters || isBudgetSpent())
      return nullptr;
    uint64_t first = std::exchange(
        nextToStart, std::min(nextToStart + clustersInJob, clusters));
    return std::make_unique<ClusterJob>(grid, *this, first, nextToStart);
  }

  bool awaitTurn(ClusterJob &job) override {
    std::unique_lock lock(mutex);
    turnHasPassed.wait(lock, [&] { return hasStopped || turn == job.first; });
    if (hasStopped)
      return false;
    lock.unlock();
    if (merged.conflictsWith(job.footprint)) {
      restartSerially();
      return false;
    }
    return job.holdsTurn = true;
  }

  void mergeFootprint(ClusterJob &job) override {
    if (merged.conflictsWith(job.footprint))
      restartSerially();
    merged.merge(job.footprint);
  }

  /// Retires the job if its turn has come, and then the following jobs that
  /// have already ended.
  void retireInOrder(Job job) {
    std::unique_lock lock(mutex);
    early[job->first] = std::move(job);
    while (!hasStopped && !early.empty() && early.begin()->first == turn) {
      job = std::move(early.extract(early.begin()).mapped());
      lock.unlock();
      if (job->holdsTurn || awaitTurn(*job))
        retire(std::move(job));
      lock.lock();
      turn += clustersInJob;
      turnHasPassed.notify_all();
    }
  }

  // The methods below run only on the thread that has the turn.

  void retire(Job job) {
    bool isLast = job->first + clustersInJob >= clusters;
    ++memoryChanges;
    keep(std::move(job));
    // To resume the waiting jobs after every cluster would take quadratic time.
    if (waiting.size() >= waitingAtNextRound)
      resumeAll();
    // These jobs may wait for clusters that a GPU would have started before
    // them.
    if (!waiting.empty() && clusterOrder && !hasStopped) {
      while (!hasStopped && allWork < grid.budget->work && resumeAll())
        isStopping();
      if (!waiting.empty() && !hasStopped) {
        nextMethod.startsAtCorners = false;
        return restart();
      }
    }
    while (!hasStopped &&
           waiting.size() >=
               (isLast || isBudgetSpent() ? 1 : grid.mostResident)) {
      if (grid.budget
              ? allWork >= grid.budget->work || (isBudgetSpent() && !isLast)
              : workSinceLastEnd > grid.mostWork)
        giveUp(Outcome::OutOfWork);
      else if (!resumeAll())
        giveUp(Outcome::Endless);
      isStopping();
    }
  }

  /// Collects the job's result, and queues the job if it is waiting.
  void keep(Job job) {
    mergeFootprint(*job);
    GridResult own = std::exchange(job->result, {});
    // A check that runs out of budget has not failed.
    bool isCutOff =
        grid.budget && own.ending && own.ending->end == Outcome::OutOfWork;
    if (isCutOff && !isNeeded(job->first))
      own.ending.reset();
    if (isCutOff)
      own.hasFailed = any_of(own.seen.faults, grid.isFatal);
    if (grid.budget)
      own.clustersUntilLastFault = nextToStart;
    append(result, std::move(own));
    memoryChanges += std::exchange(job->memoryChanges, 0);
    allWork += job->work;
    workSinceLastEnd += std::exchange(job->work, 0);
    if (result.hasFailed)
      stop();
    if (job->pause == Pause::Ended) {
      ++endedJobs;
      workSinceLastEnd = 0;
      return reportProgress();
    }
    job->changesAtPause = memoryChanges;
    result.needsResidency |= job->pause == Pause::Idle && clusters > 1;
    Job rest = job->splitOff();
    waiting.push_back(std::move(job));
    if (rest) {
      rest->files = std::make_unique<SlotFiles>(setup, program);
      waiting.push_back(std::move(rest));
    }
  }

  /// Returns false if no waiting job has anything new to do.
  bool resumeAll() {
    bool hasResumed = false;
    for (Job &job : std::exchange(waiting, {})) {
      bool hasMemoryChanged = job->changesAtPause != memoryChanges;
      if (hasStopped || (job->pause == Pause::Idle && !hasMemoryChanged)) {
        waiting.push_back(std::move(job));
        continue;
      }
      if (hasMemoryChanged)
        job->wake();
      job->advance();
      keep(std::move(job));
      hasResumed = true;
    }
    waitingAtNextRound = std::max<size_t>(2 * waiting.size(), 1);
    return hasResumed;
  }

  void giveUp(Outcome::End end) {
    ClusterJob &job = *waiting.front();
    job.giveUp(end);
    if (turn + clustersInJob < clusters && waiting.size() >= grid.mostResident)
      job.result.ending->residentBlocks = waiting.size() * setup.shape.blocks();
    append(result, std::move(job.result));
    stop();
  }

  const GridProblem &grid;
  const Setup &setup;
  const Program &program;
  Method nextMethod;
  unsigned threads = 1;
  std::optional<ClusterOrder> clusterOrder;
  const uint64_t clusters;
  uint64_t clustersInJob = 1;
  const std::atomic<bool> *cancelled = cancellation;

  std::mutex mutex, progressMutex;
  std::condition_variable turnHasPassed;
  std::atomic<bool> hasStopped = false, mustRestart = false;
  std::atomic<uint64_t> endedJobs = 0;
  /// Each is the first cluster of a job.
  uint64_t nextToStart = 0, turn = 0;
  /// The jobs that have ended before their turn, by their first cluster.
  std::map<uint64_t, Job> early;
  std::optional<Crash> crash;

  GridResult result;
  MergedFootprints merged;
  std::vector<Job> waiting;
  size_t waitingAtNextRound = 1;
  uint64_t memoryChanges = 0, workSinceLastEnd = 0, allWork = 0;
};

} // namespace

GridResult exec::runGrid(const GridProblem &grid) {
  const SyncProblem &problem = grid.problem;
  Paths paths(grid.model);
  ValueFacts facts(grid.model, paths);
  Layout layout(grid.model, problem.sharedSizes);
  Program program(grid.model, paths, facts,
                  {Depth::Values, {}, grid.budget.has_value()});
  Setup setup{grid.model,
              facts,
              layout,
              {*problem.bounds.block, *problem.cluster},
              problem.entryCount};
  for (Method method{grid.budget.has_value(), grid.budget.has_value()};;) {
    std::variant<GridResult, Method> outcome =
        Attempt(grid, setup, program, method).run();
    if (auto *result = std::get_if<GridResult>(&outcome))
      return std::move(*result);
    method = std::get<Method>(outcome);
    grid.memory.restore();
  }
}
