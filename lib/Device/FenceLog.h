//===- FenceLog.h - The proxy fences that lie between two accesses --------===//

#ifndef KOPT_LIB_DEVICE_FENCELOG_H
#define KOPT_LIB_DEVICE_FENCELOG_H

#include "Device/Order.h"

namespace kopt::exec {

/// The fences of one proxy.
class FenceLog {
public:
  /// An ordinary access.
  struct Access {
    Stamp stamp;
    bool isStore = true;
    /// The block whose memory it touched.
    unsigned block = 0;
  };

  void add(Order &order, unsigned warp, unsigned block,
           event::ProxyFence fence);
  /// Whether a fence that covers the access lies between it and the clock.
  bool separates(Access access, const Clock &clock) const {
    return separates(access, clock, event::ProxyFence::Whole);
  }

private:
  struct Entry {
    event::ProxyFence fence;
    unsigned block = 0;
    /// The `Ordered::Execution` part of the warp's clock.
    Clock clock;
  };

  bool separates(Access access, const Clock &clock,
                 event::ProxyFence::Half half) const;

  /// For each warp, the oldest first.
  std::vector<std::vector<Entry>> entries;
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_FENCELOG_H
