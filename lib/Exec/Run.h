//===- Run.h - The state of one run of one cluster ------------------------===//
//
// The executor runs the 32 lanes of a warp together. In each lane, a value is
// either a number or unknown. The executor applies each event to the device and
// reports it to the observers; it finds no faults itself.
//
// A run "with values" executes a model that has all of the kernel's arithmetic
// and memory accesses, as `kopt run` does. Any other run follows only a slice
// of the kernel (see Slice.h).
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_RUN_H
#define KOPT_LIB_EXEC_RUN_H

#include "Exec/Guide.h"
#include "Exec/Observer.h"

#include "Exec/Outcome.h"
#include "llvm/ADT/FunctionExtras.h"

namespace kopt::exec {

/// What an instruction requires of a shared address.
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
  /// The event at which a blocked group waits.
  const Event &eventOf(const LaneGroup &group) const {
    return *program.sites[program.code[group.at].detail].event;
  }
  /// With values: the cluster's linear index in the grid, with x fastest.
  uint64_t clusterNumber() const;
  /// With values: names a block by its index in the grid, as in `block 3` or
  /// `block (3, 1)`, or a thread, as in `block 3, thread 64`. The cluster
  /// defaults to this one.
  std::string nameOfBlock(unsigned rank,
                          std::optional<uint64_t> cluster = {}) const;
  std::string nameOfThread(unsigned warp, unsigned lane,
                           std::optional<uint64_t> cluster = {}) const;
  /// What is known of a tensor map, from the kernel's own edits or else from
  /// the launch.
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
  /// Records why the run no longer proves anything. The run continues.
  void markUnproven(const Event *event, const llvm::Twine &what,
                    Taint taint = 0);
  void noteUnfollowedAccess(const Step &step, const llvm::Twine &what,
                            Taint taint = 0);
  void giveUp(const Event *event, const llvm::Twine &what, Taint taint = 0);
  void trap(const Step &step, const llvm::Twine &what, Taint taint = 0);
  /// Stops the run at behaviour that the ISA leaves undefined and that no check
  /// reports.
  void refuse(const Step &step, const llvm::Twine &what);
  void notePhaseEnd(BarrierKey barrier, unsigned phases);

  /// Reads an input, and notes that the run depends on it.
  const Slot &use(const Step &step, Input input,
                  UnwrittenUse::Kind kind = UnwrittenUse::Operand);
  /// Records the read, and returns the `ByteState::source` for bytes that are
  /// copied from it.
  uint8_t sourceOf(const UnwrittenRead &read);
  /// Reads an input that must be known in all of the step's lanes. If it is
  /// not, ends the run as `Lost` and returns null.
  const Slot *require(const Step &step, Input input);
  /// Resolves a shared address, and reports a bad one to the observers. Null if
  /// the bytes do not exist.
  std::optional<Target> locate(const Step &step, uint64_t address,
                               const AddressRules &rules);
  /// Stores a number that the hardware writes.
  void storeShared(Target target, unsigned bytes, Scalar value);
  /// Reports the access to the observers. Without values, also makes the
  /// written bytes unknown.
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
  /// Counts the stalls: the times that no warp could run. A tensor store of
  /// unknown size waits for a stall.
  uint32_t stalls = 0;
  bool waitsForStall = false;
  /// Tensor maps that the kernel fills in, by their shared or global address.
  std::map<uint64_t, EditedMap> editedMaps;
  /// What atomics have left in global memory.
  std::map<uint64_t, Scalar> counters;
  uint64_t cancelledClusters = 0;

  /// Null unless the run has values.
  RealLaunch *real = nullptr;
  /// Counts the changes that a polling loop could notice.
  uint64_t memoryChanges = 0;
  /// Since the last stall, some warp has repeated a loop in a new state.
  bool isBusy = false;
  /// One sample unwritten read for each instruction that makes any.
  std::vector<UnwrittenRead> unwrittenReads;
};

/// Runs the cluster until it ends or exceeds `mostWork`.
void runCluster(Run &run, uint64_t mostWork);

/// Why a cluster has stopped running for now.
enum class Pause {
  Ended,
  /// The cluster seems to be waiting for another.
  Polling,
  /// The cluster will do nothing new until global memory changes.
  Idle,
  /// The run has a guide, and no warp can continue.
  Held
};

/// Each call of the result runs the cluster until it pauses.
llvm::unique_function<Pause()> startCluster(Run &run, uint64_t mostWork);

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_RUN_H
