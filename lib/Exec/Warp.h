//===- Warp.h - A warp, and some of its lanes at an event -----------------===//

#ifndef KOPT_LIB_EXEC_WARP_H
#define KOPT_LIB_EXEC_WARP_H

#include "Device/Device.h"
#include "Exec/Values.h"

namespace kopt::exec {

/// The lanes of a warp that are at the same op of the program.
struct LaneGroup {
  unsigned at = 0;
  Lanes lanes = 0;
  /// The group has tried this op before, and was blocked.
  bool hasTried = false;
  /// If set, the group is blocked until this counter differs from `seen`.
  const uint32_t *watched = nullptr;
  uint32_t seen = 0;
  /// The group waits for the warp's other lanes, so they must not wait for it.
  bool gathers = false;
  /// The mbarrier that the group waits on, if any.
  const MBarrier *barrier = nullptr;

  bool isReady() const { return !watched || *watched != seen; }
};

/// Lanes that wait at a `bar.warp.sync`, a shuffle or a vote for others.
struct Meeting {
  const Site *site;
  Lanes lanes;
};

/// A test of an mbarrier that is not repeated until it succeeds.
struct Peek {
  const MBarrier *barrier;
  bool parity;
  unsigned phasesKnown;
};

/// A tcgen05.ld or tcgen05.st that the warp has not waited for.
struct OpenTransfer {
  const Event *event;
  Completion ending;
  bool isCertain;
};

/// The state of some lanes at the end of a loop iteration.
struct LoopState {
  uint64_t round = 0, hash = 0, memoryChanges = 0;
  bool repeats = false;
};

/// Where the lanes of a warp are, and what they wait for.
struct WarpControl {
  /// Sorted by position in the program. Empty once the warp has exited.
  llvm::SmallVector<LaneGroup, 2> groups;
  /// Lanes that reached a branch on an unknown condition and skipped to its
  /// join. Until the warp reconverges, they may really be anywhere.
  Lanes uncertainLanes = 0;
  /// For the last such branch: the inputs that it depends on, and whether its
  /// lanes could diverge.
  Taint unknownBranchTaint = 0;
  bool unknownBranchMayDiverge = false;
  bool isLost = false, mayRunAhead = false;
  /// Whether the warp is stopped at an `Op::Hold`, and whether it may pass the
  /// next one.
  bool isHeld = false, mayPassHold = false;
  /// Counts the changes that may unblock one of its groups.
  uint32_t changes = 0;

  /// Collects the lanes that have reached a named barrier, until all have.
  NamedArrival arrival;
  bool isAtBarrier = false;
  /// The result of the last named barrier that reduced.
  Scalar reduction;
  llvm::SmallVector<Meeting, 0> meetings;
  /// The lanes whose meeting is complete, but which have not continued yet.
  Lanes haveMet = 0;
  /// For each lane of `haveMet`, all the lanes of its meeting.
  std::array<Lanes, kWarpSize> metWith = {};
};

struct Warp : WarpControl {
  Warp(SlotFiles &files, unsigned index)
      : values(files, index), index(index),
        rank(files.setup.shape.rankOf(index)),
        inBlock(index % files.setup.shape.warpsPerBlock()) {
    groups.push_back({0, values.existing});
  }

  unsigned warpgroup() const { return inBlock / kWarpsPerWarpgroup; }
  unsigned inWarpgroup() const { return inBlock % kWarpsPerWarpgroup; }
  /// In a deadlock, the group to report: if possible, one that is not just
  /// waiting for the warp's other lanes.
  const LaneGroup &blockedGroup() const {
    const LaneGroup *first = llvm::find_if(
        groups, [](const LaneGroup &group) { return !group.gathers; });
    return first == groups.end() ? groups.front() : *first;
  }

  WarpValues values;
  unsigned index, rank, inBlock;

  llvm::SmallVector<Peek, 2> peeks;
  /// The waits in this region are skipped if a peek has succeeded.
  const Region *peekedRegion = nullptr;

  GroupQueue copies, bulkCopies;
  Tcgen05Queue tcgen05;
  std::vector<OpenTransfer> transfers;

  // The fields below are for a run with values. The first two are indexed by
  // lane, and are empty until used.
  std::vector<ByteBuffer> localMemory;
  std::vector<std::string> openLines;
  /// The state of the local bytes that the warp has not touched yet.
  ByteState freshLocalState = ByteState::known();
  /// Keyed by the loop and the group's first lane.
  llvm::DenseMap<std::pair<const Site *, unsigned>, LoopState> loops;
  /// Since the last stall: whether the warp has run at all, and whether it has
  /// waited in a polling loop.
  bool hasMoved = false, hasPolled = false;
};

/// Some lanes of a warp at an event.
struct Step {
  Warp &warp;
  const Site &site;
  Lanes lanes;
  /// Null inside a branch whose condition is unknown.
  LaneGroup *group;

  const Event &event() const { return *site.event; }
  template <typename Kind>
  const Kind *as() const {
    return site.event->as<Kind>();
  }
  Actor actor() const { return {warp.index, site.event}; }
  /// False if the lanes may not really reach the event.
  bool isCertain() const { return group; }
  unsigned firstLane() const { return llvm::countr_zero(lanes); }
  Step only(Lanes some) const { return {warp, site, some, group}; }

  /// False for an input that is null, or that this run does not compute.
  bool has(Input input) const { return input && site.inputs[input.position]; }
  const Slot &operator[](Input input) const {
    return warp.values[*site.inputs[input.position]];
  }
  /// The value in the first lane. Null unless it is known in all of the step's
  /// lanes.
  std::optional<uint64_t> numberOf(Input input) const {
    const Slot &slot = (*this)[input];
    return slot.unusable() & lanes ? std::nullopt
                                   : std::optional(slot[firstLane()]);
  }
  /// The lanes in which the input is known to differ from that in the first.
  Lanes lanesThatDiffer(Input input) const {
    const Slot &slot = (*this)[input];
    Lanes different = 0;
    for (unsigned lane : BitsOf{slot.differs && numberOf(input) ? lanes : 0})
      different |= Lanes(slot[lane] != slot[firstLane()]) << lane;
    return different;
  }

  /// For a load with values: the lanes that may use what they load.
  Lanes lanesThatUse() const {
    Lanes found = site.guardsOfUses ? 0 : lanes;
    for (size_t index = 0; found != lanes && index < site.guardsOfUses->size();
         ++index) {
      Lanes passing = lanes;
      for (auto [ref, holds] : (*site.guardsOfUses)[index]) {
        const Slot &condition = warp.values[ref];
        for (unsigned lane : BitsOf{passing & ~condition.unknown})
          passing &= ~(Lanes(bool(condition[lane]) != holds) << lane);
      }
      found |= passing;
    }
    return found;
  }

  /// With values: the input in each lane. A uniform value is expanded into
  /// `storage`.
  const uint64_t *lanesOf(Input input, LaneValues &storage) const {
    return WarpValues::lanesOf((*this)[input], storage);
  }
  uint64_t inFirstLane(Input input) const {
    return (*this)[input][firstLane()];
  }
  /// With values: sets a result to `valueOf(lane)`, which is called for all 32
  /// lanes.
  template <typename Function>
  void setEachLane(size_t index, Function valueOf) const {
    if (index >= site.results.size() || !site.results[index])
      return;
    LaneValues &values = warp.values.spare();
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      values[lane] = valueOf(lane);
    warp.values.set(*site.results[index], values, 0, 0, lanes);
  }
  void setResult(Scalar value) const {
    if (!site.results.empty())
      warp.values.set(*site.results.front(), value, lanes);
  }
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_WARP_H
