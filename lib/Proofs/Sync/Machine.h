//===- Machine.h - One run of one cluster ---------------------------------===//
//
// Each warp runs until it has to wait, and then the next one does. The lanes of
// a warp that part at a branch form groups. The group that is furthest back in
// the code runs first, so that they meet again where their paths do.
//
// Some things are put off until no warp can run: the end of a tensor copy whose
// size is not known, the start of a tensor store whose size is read from what
// was written, and letting lanes run ahead of a group that waits.
//
// The methods are defined in the files that their headings name.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_SYNC_MACHINE_H
#define KOPT_LIB_PROOFS_SYNC_MACHINE_H

#include "Proofs/Sync/Footprints.h"
#include "Proofs/Sync/GroupQueue.h"
#include "Proofs/Sync/MBarrier.h"
#include "Proofs/Sync/Shadow.h"
#include "Proofs/Sync/SharedValues.h"
#include "Proofs/Sync/TmemShadow.h"
#include "Proofs/Tmem/Allocations.h"

namespace kopt::interpreter {

/// The lanes of a warp that are at one place.
struct LaneGroup {
  unsigned at = 0;
  Lanes lanes = 0;
  /// If set, it cannot go on until this counter differs from `seen`.
  const uint32_t *watched = nullptr;
  uint32_t seen = 0;
  /// It waits for the warp's other lanes, so they must not wait for it.
  bool gathers = false;
  /// If it waits on an mbarrier, which.
  const MBarrier *barrier = nullptr;

  bool isReady() const { return !watched || *watched != seen; }
  void watch(const uint32_t &counter) {
    watched = &counter;
    seen = counter;
  }
};

struct NamedBarrier {
  uint32_t phase = 0;
  /// Null if it is for the whole block.
  std::optional<unsigned> threads;
  /// One bit for each warp of the block.
  uint32_t arrived = 0, waiting = 0;
  /// A warp can arrive twice, and then counts twice.
  unsigned arrivals = 0;
  Actor firstArrival;
  Clock clock, previousClock;
  bool wasAwaited = false;
  /// An arrival out of order matters only once someone waits.
  std::optional<std::pair<Actor, unsigned>> suspect;
};

struct Warp {
  Warp(SlotFiles &files, unsigned index)
      : values(files, index), index(index),
        rank(index / files.setting.warpsPerBlock()),
        inBlock(index % files.setting.warpsPerBlock()),
        groups{{0, values.existing}} {}

  WarpValues values;
  unsigned index, rank, inBlock;
  /// In the order of their places. None once it has exited.
  llvm::SmallVector<LaneGroup, 2> groups;
  bool isLost = false, mayRunAhead = false, hasLetOthersRun = false;

  /// A test of an mbarrier that was not a wait.
  struct Peek {
    const MBarrier *barrier;
    bool parity;
    unsigned phasesKnown;
  };
  llvm::SmallVector<Peek, 2> peeks;
  /// Its last wait, if that passed before any phase had ended, and the same if
  /// it then read a number that nothing had written.
  const Event *freeWait = nullptr, *prematureWait = nullptr;
  /// The waits in here are skipped if a peek has succeeded.
  const Region *peekedRegion = nullptr;

  /// The lanes that have come to a named barrier, while others have not.
  struct Gathering {
    Lanes lanes = 0;
    unsigned id = 0;
    std::optional<unsigned> threads;
    const Event *event = nullptr;
  } gathering;
  bool isAtBarrier = false;
  Lanes atWarpSync = 0, pastWarpSync = 0;
  /// For the cluster's barrier: the lanes that have arrived in this phase, and
  /// those that have not waited since they last did.
  Lanes inClusterPhase = 0, owingClusterWait = 0;
  uint32_t clusterPhase = 0;
  /// Counts whatever may let a group of this warp go on.
  uint32_t changes = 0;
  unsigned registers = 0;

  GroupQueue copies, bulkCopies;
  /// How many wgmma it has issued, and how many it had at each commit.
  unsigned wgmmaCount = 0;
  llvm::SmallVector<unsigned, 0> wgmmaGroups;
  Completion lastTcgen05 = 0;
  /// Those that it has not waited for.
  std::vector<TmemAccess> tmemLoads, tmemStores;
};

struct TmemAllocation {
  Actor actor;
  unsigned first = 0, count = 0;
  /// False while only the other block of the pair has run the alloc.
  bool isClaimed = false;
};

struct BlockTmem {
  llvm::SmallVector<TmemAllocation, 1> allocations;
  /// The warp that has run each alloc and dealloc.
  llvm::SmallDenseMap<const Event *, unsigned> runners;
  unsigned lastCount = UINT_MAX;
  bool lacksPermit = false;
};

struct Block {
  static constexpr unsigned kNamedBarriers = 16, kPools = 4;
  std::array<NamedBarrier, kNamedBarriers> barriers;
  uint32_t liveWarps = 0;
  /// All that the warps which have exited did.
  Clock exits;
  std::array<uint32_t, kPools> freeRegisters = {};
  BlockTmem tmem;
};

/// A wgmma is one op, which the four warps of a warpgroup issue together.
struct Warpgroup {
  struct Mma {
    Completion ending = 0;
    Clock issues = {};
    unsigned warps = 0;
    uint64_t descriptor = 0;
    llvm::SmallVector<uint32_t, 4> writesRead = {};
  };
  std::vector<Mma> ops;
  uint32_t issues = 0;
};

class Machine {
public:
  /// `sizes` is null unless the program checks accesses.
  Machine(SlotFiles &files, const Launch &launch, const TensorSizes *sizes,
          uint64_t mostWork);
  Outcome run();

private:
  /// Lanes of a warp at an event.
  struct Step {
    Warp &warp;
    const Site &site;
    Lanes lanes;
    /// Null behind a branch that could go either way.
    LaneGroup *group;

    const Event *operator->() const { return site.place.event; }
    Actor actor() const { return {warp.index, site.place.event}; }
    Step only(Lanes some) const { return {warp, site, some, group}; }
  };
  struct Target {
    Place place;
    const Layout::Variable *variable;
  };
  /// How an instruction reads an address.
  struct Reach {
    uint64_t bytes = 0, alignment = 1;
    bool isCluster = false;
    Taint taint = 0;
    bool isInferred = false;
  };
  /// The size of a bulk copy.
  struct Extent {
    std::optional<uint64_t> bytes;
    uint64_t map = 0;
    Taint taint = 0;
  };

  // Machine.cpp
  bool resolveStall();
  /// False if the group has to wait.
  bool happen(const Step &step);
  /// Null, and the run is lost, unless it is a number in all of the lanes.
  const Slot *require(const Step &step, Operand operand);
  void exit(Warp &warp, Lanes lanes);
  void finish();

  // Branches.cpp
  bool runWarp(Warp &warp);
  /// Until it waits, parts, exits, or comes to the place of the next group.
  bool runGroup(Warp &warp, size_t index);
  /// The lanes for which the condition holds, fails, and is not known.
  std::array<Lanes, 3> sidesOf(Warp &warp, const Op &op, Lanes lanes);
  bool branch(Warp &warp, size_t index, const Op &op);
  void countVisit(const Warp &warp, unsigned fork, unsigned side);
  void runBothSides(Warp &warp, const Op &op, Lanes lanes);

  // Barriers.cpp
  void gatherAtBarrier(const Step &step);
  void arriveIfGathered(Warp &warp);
  void checkPhaseOf(Actor actor, unsigned id);
  void endPhaseIfDue(unsigned rank, unsigned id);
  void misuse(Actor actor, std::string message, llvm::StringRef fix,
              const Event *other = nullptr);
  bool syncWarp(const Step &step);
  void arriveInCluster(const Step &step);
  void endClusterPhaseIfDue();
  bool waitInCluster(const Step &step);
  bool changeRegisters(const Step &step);

  // MBarrierOps.cpp
  std::optional<Target> locateBarrier(const Step &step, uint64_t address);
  MBarrier *useBarrier(const Step &step, std::optional<Target> target);
  /// Calls `visit` once for each barrier, with the lanes that name it.
  void forEachBarrier(const Step &step,
                      llvm::function_ref<void(const Step &, Target)> visit);
  void initialiseBarriers(const Step &step);
  void arriveOnBarriers(const Step &step);
  void arrive(const Step &step, Target target, Completion ending);
  bool testBarriers(const Step &step);

  // Accesses.cpp
  /// Null, after a fault or with the run stopped, unless the bytes exist.
  std::optional<Target> locate(const Step &step, uint64_t address, Reach reach);
  void reportOutOfBounds(const Step &step, Place place, Reach reach);
  void touch(const Step &step, Target target, uint64_t bytes, Completion ending,
             unsigned lane = 0);
  void access(const Step &step);
  StoredLanes *beginAccess(const Step &step, Reach reach, Completion ending);
  void noteConflict(const Step &step, const Conflict &conflict);
  static Scalar storedBy(const Step &step, unsigned lane);
  Scalar accessGlobal(const Step &step, unsigned lane, uint64_t address,
                      unsigned bytes);
  Scalar moveValue(const Step &step, unsigned lane, Target target,
                   unsigned bytes);
  void doubtAccess(const Step &step, const llvm::Twine &what);

  // AsyncOps.cpp
  bool copy(const Step &step);
  void copyByLane(const Step &step);
  Extent extentOf(const Step &step);
  void copyOut(const Step &step, Extent extent, Completion ending);
  void copyIn(const Step &step, Extent extent);
  Scalar answerLaunchControl();
  void editMap(const Step &step);
  void multiply(const Step &step);
  void readMatrix(const Step &step, MatrixRows rows, Operand operand,
                  Completion ending);
  bool waitForGroups(const Step &step);
  static Stream streamOf(unsigned warp, AsyncQueue queue) {
    return 4 * warp + unsigned(queue) + 1;
  }
  Warpgroup &warpgroupOf(const Warp &warp) {
    return warpgroups[warp.index - warp.inBlock % 4];
  }

  // TmemOps.cpp
  void breakTmemRule(Actor actor, const TmemFault &fault, Taint taint = 0);
  /// Null, with a doubt, unless it is a number. It adds to `taint`.
  std::optional<uint64_t> readTmemOperand(const Step &step, Operand operand,
                                          Taint &taint);
  void manageTmem(const Step &step);
  void allocateTmem(const Step &step, unsigned count, Taint taint);
  void freeTmem(const Step &step, unsigned count, Taint taint);
  void findTmemLeaks();
  /// The access's columns count from the address.
  void touchTmem(const Step &step, uint64_t address, TmemAccess access);
  void transferTmem(const Step &step);
  void waitForTmem(const Step &step);
  /// For an accumulator of which each block has these rows.
  void multiplyInTmem(const Step &step, unsigned rows, unsigned columns,
                      Completion ending);

  // Deadlock.cpp
  struct Stand;
  Stand standOf(Warp &warp, const LaneGroup &group);
  void reportDeadlock();

  SlotFiles &files;
  const Setting &setting;
  const Program &program;
  const Launch &launch;
  const TensorSizes *sizes;
  uint64_t mostWork;
  Order order;
  Journal journal;
  Outcome &outcome;
  Shadow shadow;
  TmemShadow tmem;
  SharedValues memory;

  std::vector<Warp> warps;
  std::vector<Block> blocks;
  /// By the index of the first warp.
  std::vector<Warpgroup> warpgroups;
  std::map<uint64_t, MBarrier> mbarriers;
  /// Those that hold a tensor copy, the oldest first.
  std::vector<MBarrier *> holding;
  uint32_t clusterPhase = 0, stalls = 0;
  Clock clusterClock, previousClusterClock, lateExits;
  bool waitsForStall = false;

  /// For each instruction, warp and block, the last access that the block has
  /// to stay for: any from another block, and a bulk copy into its memory.
  struct Visit {
    Stamp stamp;
    Completion ending;
  };
  llvm::MapVector<std::tuple<const Event *, unsigned, unsigned>, Visit>
      lastVisits;
  /// Both by address: in shared memory while it is edited, and then in global.
  std::map<uint64_t, EditedMap> editedMaps, publishedMaps;
  std::map<uint64_t, Scalar> counters;
  uint64_t cancels = 0;

  /// For each side of each fork, how often each warp took it, and the most.
  std::vector<uint8_t> visits, mostVisits;
  std::vector<Taint> forkTaints;
};

inline BarrierKey keyOfNamedBarrier(unsigned id) {
  return (uint64_t(1) << kRankShift) + id;
}
inline constexpr BarrierKey kClusterBarrierKey = uint64_t(2) << kRankShift;

} // namespace kopt::interpreter

#endif // KOPT_LIB_PROOFS_SYNC_MACHINE_H
