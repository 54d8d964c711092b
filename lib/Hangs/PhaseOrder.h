//===- PhaseOrder.h - Orderings that make all schedules equivalent --------===//
//
// These are the rules of MBarrierPhases.cpp and NamedBarrierRules.cpp, stated
// as needs of an `OrderGraph`. A signal comes after the end of the phase before
// its own. A wait comes after the end of the phase before the one that it
// awaits, and before the end of the next. A word of shared memory that the run
// depends on (SteeringWords.h) has no race.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_HANGS_PHASEORDER_H
#define KOPT_LIB_HANGS_PHASEORDER_H

#include "Exec/Run.h"
#include "Hangs/OrderProof.h"

namespace kopt::exec {

/// The orderings that a stretch of a run establishes, and those that it needs.
struct OrderTrace {
  std::vector<OrderStep> steps;
  /// For each step, the event that has caused it.
  std::vector<const Event *> events;
};

class PhaseOrder : public Observer {
public:
  explicit PhaseOrder(Run &run);

  /// These two record an access to a word that `SteeringWords` follows.
  void noteRead(const Step &step, uint32_t word);
  void noteWrite(const Step &step, uint32_t word);
  /// Must be called after an event or an exit, as the cluster barrier notifies
  /// no observer when its phase ends.
  void noteClusterPhase();
  /// Must be called when the run has been put into another state.
  void restart();
  OrderTrace takeTrace() { return std::exchange(trace, {}); }
  /// A graph with all holders, facts and groups so far, and no nodes.
  OrderGraph emptyGraph() const;

  EventKinds watchedKinds() const override;
  void onInstruction(const Step &step) override;
  void onClusterWait(const Step &step) override;
  void onNamedArrival(const NamedArrival &arrival) override;
  void onNamedPhaseEnd(unsigned block, unsigned id) override;
  void onMBarrierReset(const Step &step, const MBarrier &barrier) override;
  void onMBarrierSignal(const Step &step, const MBarrier &barrier,
                        const MBarrierSignal &signal) override;
  void onMBarrierPhaseEnd(const MBarrier &barrier) override;
  void onMBarrierWait(const Step &step, const MBarrier &barrier,
                      unsigned phasesKnown) override;

private:
  /// A fact, and the group that contains only this fact.
  struct Single {
    unsigned fact, group;
  };
  /// A fact for each warp that has one, and the group of them all.
  struct ByWarp {
    unsigned group;
    std::map<unsigned, unsigned> facts;
  };
  struct OfMBarrier {
    /// The holders for the arrivals so far, for those and the copies, and for
    /// the last phase that has ended.
    unsigned arrivals, signals, ended;
    Single end, endBefore;
    /// Waits and expectations, which must come before the next end.
    ByWarp visits;
  };
  struct OfNamedBarrier {
    unsigned arrivals;
    Single end;
  };
  struct OfWord {
    Single write;
    ByWarp reads;
  };

  unsigned addGroup();
  Single addSingle();
  unsigned factOf(ByWarp &all, unsigned warp);
  OfMBarrier &stateOf(const MBarrier &barrier);
  OfNamedBarrier &stateOf(unsigned block, unsigned id);
  OfWord &stateOf(uint32_t word);
  void add(OrderStep::Kind kind, unsigned first, unsigned second);

  Run &run;
  OrderGraph graph;
  OrderTrace trace;
  const Event *current = nullptr;
  std::vector<OfMBarrier> mbarriers;
  llvm::DenseMap<unsigned, OfNamedBarrier> namedBarriers;
  std::map<uint32_t, OfWord> words;
  /// The words that the current copy writes, before it signals its barrier.
  llvm::SmallVector<uint32_t> arriving;
  unsigned clusterArrivals, clusterEnded;
  uint32_t clusterPhase = 0;
};

} // namespace kopt::exec

#endif // KOPT_LIB_HANGS_PHASEORDER_H
