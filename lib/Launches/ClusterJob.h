//===- ClusterJob.h - One cluster of a real launch, as a thread runs it ---===//

#ifndef KOPT_LIB_LAUNCHES_CLUSTERJOB_H
#define KOPT_LIB_LAUNCHES_CLUSTERJOB_H

#include "Checks/Check.h"
#include "Launches/Footprint.h"
#include "Launches/Grid.h"

namespace kopt::exec {

class ClusterJob;

/// What a job needs of the launch that it belongs to.
class JobQueue {
public:
  explicit JobQueue(const Program &program) : order(program) {}
  virtual ~JobQueue() = default;

  /// False if the launch has ended first.
  virtual bool awaitTurn(ClusterJob &job) = 0;
  /// The job has the turn. Merges its footprint with those of the others.
  virtual void settle(ClusterJob &job) = 0;
  virtual bool isStopping() = 0;
  /// The launch has to begin again, as reads have gone untracked.
  virtual void restart() = 0;
  /// As `pointOf` counts them.
  virtual uint64_t clusterAt(uint64_t turn) = 0;
  /// The most that the cluster of that turn may do.
  virtual uint64_t workFor(uint64_t turn) const = 0;

  SharedOrder order;
  /// Null if each job has its own.
  std::unique_ptr<GlobalHistory> history;
};

/// It has several clusters only if the first can cancel the others.
class ClusterJob final : public RealLaunch {
public:
  ClusterJob(const GridProblem &grid, JobQueue &queue, uint64_t first,
             uint64_t end);

  /// Until it ends or pauses. It needs `files`.
  Pause advance();
  /// Gives it up where it has paused, as `Endless` or as `OutOfWork`.
  void giveUp(Outcome::End end);
  /// The clusters that it has not started, as a job that has the turn. Null if
  /// there are none.
  std::unique_ptr<ClusterJob> splitOff();
  /// Another cluster has changed memory.
  void wake();

  const uint64_t first;
  std::unique_ptr<SlotFiles> files;
  Footprint footprint;
  GridResult result;
  bool holdsTurn = false;
  /// These two count for all its clusters, and the caller may reset them.
  uint64_t work = 0, memoryChanges = 0;
  /// The last result of `advance`, and what the launch's count of changes was.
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

/// Adds what a later cluster has shown.
void append(GridResult &whole, GridResult part);

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_CLUSTERJOB_H
