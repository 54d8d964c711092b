//===- ClusterJob.h - One cluster of a real launch, as a thread runs it ---===//

#ifndef KOPT_LIB_LAUNCHES_CLUSTERJOB_H
#define KOPT_LIB_LAUNCHES_CLUSTERJOB_H

#include "Checks/Check.h"
#include "Launches/Footprint.h"
#include "Launches/Grid.h"

namespace kopt::exec {

class ClusterJob;

/// The launch that a job belongs to. Jobs take turns, in the order of their
/// clusters, to merge their results (see Grid.h).
class JobQueue {
public:
  explicit JobQueue(const Program &program) : order(program) {}
  virtual ~JobQueue() = default;

  /// Blocks until it is the job's turn. Returns false if the launch ends first.
  virtual bool awaitTurn(ClusterJob &job) = 0;
  /// Merges the job's footprint with those of the others. The job must hold the
  /// turn.
  virtual void mergeFootprint(ClusterJob &job) = 0;
  virtual bool isStopping() = 0;
  /// Starts the launch again, because memory whose reads were not tracked has
  /// been written.
  virtual void restart() = 0;
  /// The linear index of the cluster that has this turn, for `pointOf`.
  virtual uint64_t clusterAt(uint64_t turn) = 0;
  /// The most work that the cluster of this turn may do.
  virtual uint64_t workFor(uint64_t turn) const = 0;

  SharedOrder order;
  /// The history of accesses to global memory. Null if each job has its own.
  std::unique_ptr<GlobalHistory> history;
};

/// The clusters from `first` up to `end`, which one host thread runs. A job has
/// several clusters only if the first can cancel the others.
class ClusterJob final : public RealLaunch {
public:
  ClusterJob(const GridProblem &grid, JobQueue &queue, uint64_t first,
             uint64_t end);

  /// Runs the job until it ends or pauses. `files` must be set.
  Pause advance();
  /// Ends the paused cluster, as `Endless` or as `OutOfWork`.
  void giveUp(Outcome::End end);
  /// Moves the clusters that have not started into a new job, which holds the
  /// turn. Returns null if there are none.
  std::unique_ptr<ClusterJob> splitOff();
  /// Records that another cluster has changed memory.
  void wake();

  const uint64_t first;
  std::unique_ptr<SlotFiles> files;
  Footprint footprint;
  GridResult result;
  bool holdsTurn = false;
  /// Totals over all clusters of the job. The caller may reset them.
  uint64_t work = 0, memoryChanges = 0;
  /// The last result of `advance`, and the launch's count of memory changes at
  /// that time.
  Pause pause = Pause::Polling;
  uint64_t changesAtPause = 0;

private:
  Scalar clusterIndex(unsigned dimension) override {
    return {index[dimension]};
  }
  Scalar clusterCount(unsigned dimension) override {
    return {clusters[dimension]};
  }
  Scalar load(uint64_t address, unsigned bytes, const llvm::Value *) override;
  Scalar counterAt(uint64_t) override { return {}; }
  uint64_t addressOfVariable(llvm::StringRef) override { return 0; }
  MapFacts mapAt(uint64_t address) override;
  Scalar cancelCluster(uint64_t) override;
  void noteAccess(const GlobalArray &array, uint64_t address, uint64_t bytes,
                  Touch touch) override;
  bool awaitTurn() override {
    hasAskedForTurn = true;
    return holdsTurn || queue.awaitTurn(*this);
  }
  bool dependsOnOthers() const override { return hasAskedForTurn; }
  void print(llvm::StringRef text) override;
  bool shouldStop() override;

  void endCluster();
  std::optional<Ending> describeEnding() const;

  const GridProblem &grid;
  JobQueue &queue;
  uint64_t next, end;
  std::optional<GlobalHistory> ownHistory;
  bool hasAskedForTurn = false;
  Dim3 clusters, index = {};
  std::unique_ptr<Run> run;
  std::unique_ptr<AllChecks> checks;
  llvm::unique_function<Pause()> resume;
};

/// The size of the grid, in clusters.
Dim3 clustersOf(const SyncProblem &problem);

/// Adds the result of a later cluster to that of the whole grid.
void append(GridResult &whole, GridResult part);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_CLUSTERJOB_H
