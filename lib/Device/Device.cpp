//===- Device.cpp - The hardware that one cluster runs on -----------------===//

#include "Device/Device.h"

using namespace kopt;
using namespace kopt::exec;
using namespace llvm;

Device::Device(const ClusterShape &shape, std::optional<unsigned> entryCount,
               bool keepsOrder)
    : order(keepsOrder ? shape.warps() : 0), clusterBarrier(shape) {
  unsigned warps = shape.warpsPerBlock();
  blocks.reserve(shape.blocks());
  while (blocks.size() < shape.blocks()) {
    Block &block = blocks.emplace_back(Block{{warps, entryCount}});
    block.liveWarps = maskTrailingOnes<uint32_t>(warps);
    for (unsigned first = 0; first < warps; first += kWarpsPerWarpgroup)
      block.warpgroups.emplace_back(
          std::min(warps - first, kWarpsPerWarpgroup));
  }
}
