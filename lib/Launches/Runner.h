//===- Runner.h - Runs launches of one kernel, and keeps them -------------===//

#ifndef KOPT_LIB_LAUNCHES_RUNNER_H
#define KOPT_LIB_LAUNCHES_RUNNER_H

#include "Exec/Values.h"
#include "Launches/Trial.h"

namespace kopt::exec {

class Runner {
public:
  Runner(const KernelModel &model, const SyncProblem &problem);
  ~Runner();

  /// Runs a launch, or returns its trial if it has been run before. Without
  /// `mostWork`, it gets enough work for any sensible launch.
  Trial &run(const Launch &launch, Depth depth, Origin origin,
             std::optional<uint64_t> mostWork = {});
  /// Runs a launch again to record its timeline. This does not count as a
  /// trial.
  Trial draw(const Launch &launch);
  /// Forgets the last trial, which has shown nothing.
  void dropLast();
  /// Later runs with all accesses take the sizes of tensor copies from this
  /// trial.
  void inferSizesFrom(const Trial &trial) {
    sizes.emplace(trial.outcome.tensorCopies, layout);
  }

  const KernelModel &model;
  const SyncProblem &problem;
  const Paths paths;
  const ValueFacts facts;
  const Layout layout;
  LaunchInputs inputs;
  Trials trials;
  /// The work of all runs so far.
  uint64_t work = 0;

private:
  /// A program, with the slots of its runs for one shape of cluster.
  struct Prepared;
  using Key =
      std::tuple<Dim3, Dim3, Depth, Taint, std::map<unsigned, uint64_t>>;

  static Key keyOf(const Launch &launch, Depth depth) {
    return {launch.shape.block, launch.shape.cluster, depth, launch.known,
            launch.values};
  }
  SlotFiles &filesFor(const ClusterShape &shape, Depth depth);
  Trial execute(const Launch &launch, Depth depth, Origin origin,
                std::optional<uint64_t> mostWork, bool draws);

  std::array<std::unique_ptr<Prepared>, 3> byDepth;
  EventSet comparedStores;
  std::optional<TensorSizes> sizes;
  std::map<Key, Trial *> known;
};

/// An allowance of a runner's work, counted from when it is made. Work is
/// counted and not timed, so every machine tries the same launches.
class Budget {
public:
  Budget(const Runner &runner, uint64_t work)
      : runner(runner), end(runner.work + work) {}

  uint64_t left() const { return end - std::min(end, runner.work); }
  explicit operator bool() const { return left(); }

private:
  const Runner &runner;
  uint64_t end;
};

} // namespace kopt::exec

#endif // KOPT_LIB_LAUNCHES_RUNNER_H
