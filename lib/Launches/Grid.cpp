//===- Grid.cpp - Running every cluster of a real launch ------------------===//

#include "Launches/Grid.h"

#include "Launches/ClusterJob.h"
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

/// One attempt at the launch, on some number of threads.
class Attempt final : public JobQueue {
public:
  Attempt(const GridProblem &grid, const Setup &setup, const Program &program,
          unsigned threads)
      : grid(grid), setup(setup), program(program), threads(threads),
        clusters(volume(clustersOf(grid.problem))) {
    // So many tiles are enough to wrap a ring, and leave work for each thread.
    constexpr uint64_t kCancellable = 4;
    if (any_of(grid.model.events,
               [](const Event &event) { return event.is<event::TryCancel>(); }))
      clustersInJob = kCancellable;
  }

  /// Null if the order of the clusters has mattered.
  std::optional<GridResult> run() {
    DefaultThreadPool pool(hardware_concurrency(threads));
    for (unsigned index = 1; index < threads; ++index)
      pool.async([this] { workGuarded(); });
    workGuarded();
    pool.wait();
    // A cluster that ran ahead may have caused the failure.
    for (const Job &job : make_second_range(early))
      hasConflict = hasConflict || job->footprint.conflicts();
    if (crash)
      report_fatal_error(Twine(crash->message));
    if (isCancelledByCaller())
      return GridResult{
          {}, {}, Ending{Outcome::Abandoned}, "", /*hasFailed=*/true};
    return hasConflict ? std::nullopt : std::optional(std::move(result));
  }

private:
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
    if (hasStopped || nextToStart == clusters)
      return nullptr;
    uint64_t first = std::exchange(
        nextToStart, std::min(nextToStart + clustersInJob, clusters));
    return std::make_unique<ClusterJob>(grid, *this, first, nextToStart,
                                        threads == 1);
  }

  bool awaitTurn(ClusterJob &job) override {
    std::unique_lock lock(mutex);
    turnHasPassed.wait(lock, [&] { return hasStopped || turn == job.first; });
    if (hasStopped)
      return false;
    lock.unlock();
    if (job.footprint.conflicts()) {
      hasConflict = true;
      stop();
      return false;
    }
    job.footprint.mark();
    return job.holdsTurn = true;
  }

  /// Retires the job if its turn has come, and those that have ended early and
  /// follow it.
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

  // The rest runs only on the thread that has the turn.

  void retire(Job job) {
    bool isLast = job->first + clustersInJob >= clusters;
    ++memoryChanges;
    keep(std::move(job));
    // Resuming them after each cluster would take time in the square of theirs.
    if (waiting.size() >= waitingAtNextRound)
      resumeAll();
    while (!hasStopped && waiting.size() >= (isLast ? 1 : grid.mostResident)) {
      if (workSinceLastEnd > grid.mostWork)
        giveUp(Outcome::OutOfWork);
      else if (!resumeAll())
        giveUp(Outcome::Endless);
      isStopping();
    }
  }

  /// Takes over what the job has shown, and the job itself if it waits.
  void keep(Job job) {
    append(result, std::exchange(job->result, {}));
    memoryChanges += std::exchange(job->memoryChanges, 0);
    workSinceLastEnd += std::exchange(job->work, 0);
    if (result.hasFailed)
      stop();
    if (job->pause == Pause::Ended) {
      ++endedJobs;
      workSinceLastEnd = 0;
      return reportProgress();
    }
    job->changesAtPause = memoryChanges;
    Job rest = job->splitOff();
    waiting.push_back(std::move(job));
    if (rest) {
      rest->files = std::make_unique<SlotFiles>(setup, program);
      waiting.push_back(std::move(rest));
    }
  }

  /// False if none has anything new to do.
  bool resumeAll() {
    bool hasResumed = false;
    for (Job &job : std::exchange(waiting, {})) {
      bool isNews = job->changesAtPause != memoryChanges;
      if (hasStopped || (job->pause == Pause::Idle && !isNews)) {
        waiting.push_back(std::move(job));
        continue;
      }
      if (isNews)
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
    if (turn + clustersInJob < clusters)
      job.result.ending->what =
          formatv("; {0} blocks wait, and no more would fit a GPU at once",
                  waiting.size() * setup.shape.blocks());
    append(result, std::move(job.result));
    stop();
  }

  const GridProblem &grid;
  const Setup &setup;
  const Program &program;
  const unsigned threads;
  const uint64_t clusters;
  uint64_t clustersInJob = 1;
  const std::atomic<bool> *cancelled = cancellation;

  std::mutex mutex, progressMutex;
  std::condition_variable turnHasPassed;
  std::atomic<bool> hasStopped = false, hasConflict = false;
  std::atomic<uint64_t> endedJobs = 0;
  /// These two are the first clusters of jobs.
  uint64_t nextToStart = 0, turn = 0;
  /// Those that have ended before their turn, by their first cluster.
  std::map<uint64_t, Job> early;
  std::optional<Crash> crash;

  GridResult result;
  std::vector<Job> waiting;
  size_t waitingAtNextRound = 1;
  uint64_t memoryChanges = 0, workSinceLastEnd = 0;
};

} // namespace

GridResult exec::runGrid(const GridProblem &grid) {
  const SyncProblem &problem = grid.problem;
  Paths paths(grid.model);
  ValueFacts facts(grid.model, paths);
  Layout layout(grid.model, problem.sharedSizes);
  Program program(grid.model, paths, facts, {Depth::Values});
  Setup setup{grid.model,
              facts,
              layout,
              {*problem.bounds.block, *problem.cluster},
              problem.entryCount};

  constexpr uint64_t kMostThreads = 256;
  unsigned threads = std::min(
      {uint64_t(grid.threads ? grid.threads
                             : hardware_concurrency().compute_thread_count()),
       volume(clustersOf(problem)), kMostThreads});
  grid.memory.findRanges();
  for (;; threads = 1) {
    if (std::optional<GridResult> result =
            Attempt(grid, setup, program, threads).run())
      return std::move(*result);
    grid.memory.restore();
  }
}
