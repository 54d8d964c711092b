//===- Device.h - The hardware that one cluster runs on -------------------===//
//
// Each part of the device is a state machine that knows nothing of instructions
// or messages. It refuses what the PTX ISA leaves undefined, and records the
// ordering that it creates in `Order`.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_DEVICE_DEVICE_H
#define KOPT_LIB_DEVICE_DEVICE_H

#include "Device/ClusterBarrier.h"
#include "Device/FenceLog.h"
#include "Device/GroupQueue.h"
#include "Device/MBarrier.h"
#include "Device/NamedBarrier.h"
#include "Device/RegisterFile.h"
#include "Device/SharedMemory.h"
#include "Device/TensorCores.h"
#include "Device/TensorMemory.h"
#include <deque>

namespace kopt::exec {

struct Block {
  RegisterFile registers;
  std::vector<WgmmaQueue> warpgroups = {};
  std::array<NamedBarrier, kNamedBarriers> barriers = {};
  TensorMemory tmem = {};
  /// One bit for each warp that has not exited.
  uint32_t liveWarps = 0;
  /// The joined clocks of the warps that have exited.
  Clock exits = {};
};

struct Device {
  Device(const ClusterShape &shape, std::optional<unsigned> entryCount,
         bool keepsOrder);

  Order order;
  /// The fences of the async proxy, and of the tensor map proxy.
  FenceLog asyncFences, mapFences;
  std::vector<Block> blocks;
  ClusterBarrier clusterBarrier;
  SharedMemory memory;
  /// The mbarriers in order of their first init, and indexed by `Place::key`.
  std::deque<MBarrier> mbarriers;
  llvm::DenseMap<uint32_t, MBarrier *> mbarriersByPlace;
};

/// The stream of lane 0 for this queue. The other lanes' streams follow it.
inline Stream streamOf(unsigned warp, AsyncQueue queue) {
  constexpr unsigned kQueues = 4;
  return (warp * kQueues + unsigned(queue)) * kWarpSize + 1;
}

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_DEVICE_H
