//===- Pacing.h - Which warps start their next iteration ------------------===//
//
// Any choice of warps is sound. This one keeps the roles in step, so that few
// states are needed and their counters stay close. A warp that has a full stage
// waiting for it catches up first. Otherwise all warps in the deepest loops
// advance together.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_PACING_H
#define KOPT_LIB_HANGS_PACING_H

#include "Exec/Run.h"
#include "Hangs/Cycles.h"

namespace kopt::exec {

class Pacing : public Observer {
public:
  struct Stage {
    /// The phases that have ended, minus the phases that have been awaited. It
    /// is 1 for a full stage that nobody has taken, and -1 for a free one that
    /// is taken.
    int8_t balance = 0;
    bool isAwaited = false;
  };

  /// How many iterations a warp has begun of the short loop that it is in.
  struct Rounds {
    const llvm::Loop *loop = nullptr;
    unsigned count = 0;
  };

  Pacing(Run &run, const CountedLoops &loops);

  bool isAnyHeld() const;
  /// Where each warp is, and whether it advances next.
  std::vector<LoopGraph::Place> chooseWarps() const;
  void release(llvm::ArrayRef<LoopGraph::Place> places);
  /// Appends how far apart the roles are, regardless of their stages in the
  /// ring, and how far each warp is into a short loop.
  void describe(StateWords &words) const;

  /// The warps that have signalled a barrier of this family, in any state so
  /// far.
  llvm::SmallVector<unsigned> signallersOf(const MBarrier &barrier) const;

  void onMBarrierSignal(const Step &step, const MBarrier &barrier,
                        const MBarrierSignal &) override;
  void onMBarrierReset(const Step &, const MBarrier &barrier) override;
  void onMBarrierPhaseEnd(const MBarrier &barrier) override;
  void onMBarrierWait(const Step &step, const MBarrier &barrier,
                      unsigned phasesKnown) override;

  /// By the index of the mbarrier.
  std::vector<Stage> stages;
  /// By warp.
  std::vector<Rounds> rounds;

private:
  /// The mbarriers that one instruction initialises in one block, as it does
  /// all stages of a ring.
  using Family = std::pair<unsigned, const Event *>;
  static Family familyOf(const MBarrier &barrier) {
    return {barrier.place.block, barrier.initialiser.event};
  }
  const llvm::Loop *loopOf(const Warp &warp) const;
  Rounds roundsOf(const Warp &warp) const;
  bool lags(const Warp &warp, const llvm::Loop &loop,
            llvm::ArrayRef<Family> full) const;

  Run &run;
  const CountedLoops &loops;
  /// Over all states so far: the warps that signal each family, and for each
  /// wait, the instruction that initialises its mbarriers.
  llvm::DenseSet<std::pair<Family, unsigned>> signals;
  llvm::DenseMap<const Site *, const Event *> awaited;
  llvm::DenseMap<const llvm::Loop *, llvm::SmallVector<const Site *>> waitsIn;
};

/// The basic block that the lanes are in. Null for lanes that only wait for the
/// others of their warp.
const llvm::BasicBlock *blockOf(const Program &program, const LaneGroup &group);

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_PACING_H
