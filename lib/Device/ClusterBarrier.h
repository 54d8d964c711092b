//===- ClusterBarrier.h - The barrier of a cluster ------------------------===//
//
// In the PTX ISA, a relaxed arrival orders no ordinary accesses. DeepGEMM
// relies on it to order them within a block, so here it does; it still orders
// none between blocks.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DEVICE_CLUSTERBARRIER_H
#define KOPT_LIB_DEVICE_CLUSTERBARRIER_H

#include "Device/Order.h"

namespace kopt::exec {

class ClusterBarrier {
public:
  explicit ClusterBarrier(const ClusterShape &shape);

  /// False if one of the lanes has arrived before, and has not waited since.
  bool canArrive(unsigned warp, Lanes lanes) const {
    return !(warps[warp].owingWait & lanes);
  }
  void arrive(Order &order, unsigned warp, Lanes lanes, bool isRelaxed);
  /// Lanes that exit count as arrived from then on.
  void exit(Order &order, unsigned warp, Lanes lanes);
  /// False if the lanes have to wait longer.
  bool tryWait(Order &order, unsigned warp, Lanes lanes);
  /// The lanes that the current phase still waits for.
  Lanes missingLanesOf(unsigned warp) const {
    return warps[warp].live & ~warps[warp].arrived;
  }
  void describe(StateWords &words) const;

  /// How many phases have ended.
  uint32_t phase = 0;

private:
  struct Member {
    Lanes live = 0, arrived = 0, owingWait = 0;
    uint32_t phase = 0;
  };
  struct Clocks {
    Clock ofCluster;
    /// What relaxed arrivals release to their own block alone.
    std::vector<Clock> ofBlocks;
  };

  void endPhaseIfComplete();

  ClusterShape shape;
  std::vector<Member> warps;
  Clocks current, previous;
  /// The clocks of the warps that exited after arriving in this phase.
  Clock lateExits;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_CLUSTERBARRIER_H
