//===- Run.h - The state of one run of one cluster ------------------------===//
//
// The executor follows each warp's 32 lanes together. A value is a number or is
// unknown, lane by lane. What it does goes to the device, and is told to the
// observers; it judges nothing itself.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_RUN_H
#define KOPT_LIB_EXEC_RUN_H

#include "Exec/Guide.h"
#include "Exec/Observer.h"

#include "Exec/Outcome.h"
#include "llvm/ADT/FunctionExtras.h"

namespace kopt::exec {

/// What an instruction needs of an address.
struct AddressRules {
  uint64_t bytes = 0, alignment = 1;
  Window window = Window::OwnBlock;
  Taint taint = 0;
  bool isSizeInferred = false;
};

class Run {
public:
  /// `sizes` is null unless the program follows accesses.
  Run(SlotFiles &files, LaunchValues &launch, const TensorSizes *sizes);

  /// For a program with values.
  Run(SlotFiles &files, RealLaunch &launch);

  bool followsAccesses() const {
    return program.purpose.depth >= Depth::Accesses;
  }
  Block &blockOf(const Warp &warp) { return device.blocks[warp.rank]; }
  const Block &blockOf(const Warp &warp) const {
    return device.blocks[warp.rank];
  }
  /// For a group that is blocked.
  const Event &eventOf(const LaneGroup &group) const {
    return *program.sites[program.code[group.at].detail].event;
  }
  /// With values: the cluster's place in the grid, where x counts fastest.
  uint64_t clusterNumber() const;
  /// With values: for example `block 3` or `block (3, 1)`, by its place in the
  /// grid, and `block 3, thread 64`. The cluster is this one by default.
  std::string nameOfBlock(unsigned rank,
                          std::optional<uint64_t> cluster = {}) const;
  std::string nameOfThread(unsigned warp, unsigned lane,
                           std::optional<uint64_t> cluster = {}) const;
  /// From the kernel's own edits, or else from the launch.
  MapFacts mapAt(uint64_t address) const;

  template <typename... Parameters, typename... Arguments>
  void notify(void (Observer::*method)(Parameters...),
              const Arguments &...arguments) {
    for (Observer *observer : observers)
      (observer->*method)(arguments...);
  }

  bool hasStopped() const { return outcome.end != Outcome::Finished; }
  void stop(Outcome::End end) {
    outcome.end = hasStopped() ? outcome.end : end;
  }
  /// The run goes on, but no longer proves anything.
  void doubt(const Event *event, const llvm::Twine &what, Taint taint = 0);
  void doubtAccess(const Step &step, const llvm::Twine &what, Taint taint = 0);
  void giveUp(const Event *event, const llvm::Twine &what, Taint taint = 0);
  void trap(const Step &step, const llvm::Twine &what, Taint taint = 0);
  /// For what the ISA leaves undefined, and no check knows of.
  void refuse(const Step &step, const llvm::Twine &what);
  void notePhaseEnd(BarrierKey barrier, unsigned phases);

  /// Reads an input, and notes that the run depends on it.
  const Slot &use(const Step &step, Input input,
                  UnwrittenUse::Kind kind = UnwrittenUse::Operand);
  /// The `source` of a byte that is a copy of what the read has found.
  uint8_t sourceOf(const UnwrittenRead &read);
  /// Null, and the run is lost, unless it is a number in all of the lanes.
  const Slot *require(const Step &step, Input input);
  /// Null unless the bytes exist. The observers hear of any bad address.
  std::optional<Target> locate(const Step &step, uint64_t address,
                               const AddressRules &rules);
  /// For a number that the hardware writes.
  void storeShared(Target target, unsigned bytes, Scalar value);
  /// Tells the observers, and makes what it writes unknown.
  void touch(const SharedAccess &access);

  SlotFiles &files;
  const Setup &setup;
  const ClusterShape &shape;
  const Program &program;
  LaunchValues &launch;
  const TensorSizes *sizes;
  llvm::SmallVector<Observer *, 32> observers;
  Guide *guide = nullptr;

  Device device;
  std::vector<Warp> warps;
  Outcome outcome;

  /// The mbarriers that have an unsized copy, the oldest first.
  std::vector<MBarrier *> awaitingSizes;
  /// How often no warp could run. A tensor store of unknown size waits for
  /// that.
  uint32_t stalls = 0;
  bool waitsForStall = false;
  /// Tensor maps that the kernel fills in, by their shared or global address.
  std::map<uint64_t, EditedMap> editedMaps;
  /// What atomics have left in global memory.
  std::map<uint64_t, Scalar> counters;
  uint64_t cancelledClusters = 0;

  /// Null unless the run has values.
  RealLaunch *real = nullptr;
  /// It counts whatever a loop that waits could notice.
  uint64_t memoryChanges = 0;
  /// Since no warp could last run, one has gone round a loop in a new state.
  bool isBusy = false;
  /// One for each instruction, as an example of its reads.
  std::vector<UnwrittenRead> unwrittenReads;
};

/// Runs the cluster until it ends, or has done that much work.
void runCluster(Run &run, uint64_t mostWork);

/// Why a cluster has stopped running for now.
enum class Pause {
  Ended,
  /// It seems to wait for another cluster.
  Polling,
  /// It will do nothing new until global memory changes.
  Idle,
  /// It has a guide, and no warp can run.
  Held
};

/// Each call of the result runs the cluster until it pauses.
llvm::unique_function<Pause()> startCluster(Run &run, uint64_t mostWork);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_RUN_H
