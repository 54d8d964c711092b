//===- GroupQueue.h - The copies that the lanes of a warp have in flight --===//

#ifndef KOPT_LIB_DEVICE_GROUPQUEUE_H
#define KOPT_LIB_DEVICE_GROUPQUEUE_H

#include "Device/Order.h"

namespace kopt::exec {

/// Each lane commits its copies in groups, and waits for its own.
class GroupQueue {
public:
  /// Starts a copy in these lanes, and returns its completion.
  Completion issue(Order &order, Lanes lanes);
  void commit(Lanes lanes);
  /// Waits until each lane has at most `allowed` groups in flight.
  void wait(Order &order, unsigned warp, Lanes lanes, uint64_t allowed);
  /// A completion for all the copies that the lanes have started so far.
  Completion endOfAll(Order &order, Stream stream, Lanes lanes);

private:
  using PerLane = std::array<uint32_t, kWarpSize>;
  struct Batch {
    Completion ending;
    /// The lanes that have not waited for the batch, and the lanes that no
    /// `endOfAll` covers yet.
    Lanes unawaited, unannounced;
    PerLane groups;
  };

  PerLane committed = {};
  std::vector<Batch> batches;
  /// No batch before this one has lanes that are unannounced.
  size_t announced = 0;
  Completion lastAnnouncement = 0;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_GROUPQUEUE_H
