//===- Cluster.h - Lanes, warps and blocks --------------------------------===//

#ifndef KOPT_LIB_DEVICE_CLUSTER_H
#define KOPT_LIB_DEVICE_CLUSTER_H

#include "Model/Event.h"
#include "Model/Meaning.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/Support/MathExtras.h"

namespace kopt::exec {

/// One bit for each lane.
using Lanes = uint32_t;
inline constexpr Lanes kAllLanes = UINT32_MAX;
inline constexpr unsigned kWarpsPerWarpgroup = kWarpgroupSize / kWarpSize;

/// Iterates over the numbers of the bits that are set.
struct BitsOf {
  uint64_t rest;

  BitsOf begin() const { return *this; }
  static BitsOf end() { return {0}; }
  bool operator!=(BitsOf other) const { return rest != other.rest; }
  unsigned operator*() const { return llvm::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
};

/// A serialised state of part of the device, without its clocks and without
/// counts that only grow. Two parts with equal words behave alike.
using StateWords = std::vector<uint64_t>;

/// Converts a linear index into a point of the box, with x fastest.
inline Dim3 pointOf(uint64_t index, Dim3 box) {
  return {unsigned(index % box[0]), unsigned(index / box[0] % box[1]),
          unsigned(index / box[0] / box[1] % box[2])};
}

/// The distinct corners of a grid, starting with the origin.
inline llvm::SmallVector<Dim3, 8> cornersOf(Dim3 extent) {
  llvm::SmallVector<Dim3, 8> corners{Dim3{}};
  for (unsigned dimension = 0; dimension < 3; ++dimension)
    for (size_t i = 0, known = corners.size();
         extent[dimension] > 1 && i < known; ++i) {
      Dim3 corner = corners[i];
      corner[dimension] = extent[dimension] - 1;
      corners.push_back(corner);
    }
  return corners;
}

/// The warps of a cluster are numbered block by block.
struct ClusterShape {
  Dim3 block = {1, 1, 1}, cluster = {1, 1, 1};

  unsigned blocks() const { return volume(cluster); }
  unsigned warpsPerBlock() const {
    return llvm::divideCeil(volume(block), kWarpSize);
  }
  unsigned warps() const { return blocks() * warpsPerBlock(); }
  /// The last warp of a block may have fewer than 32.
  Lanes lanesOf(unsigned warp) const {
    uint64_t threads =
        volume(block) - uint64_t(warp % warpsPerBlock()) * kWarpSize;
    return llvm::maskTrailingOnes<Lanes>(
        std::min<uint64_t>(threads, kWarpSize));
  }
  unsigned rankOf(unsigned warp) const { return warp / warpsPerBlock(); }

  bool operator==(const ClusterShape &other) const {
    return block == other.block && cluster == other.cluster;
  }
};

/// A warp at an event.
struct Actor {
  unsigned warp = 0;
  const Event *event = nullptr;
};

/// An address in the shared memory of one block of the cluster.
struct Place {
  unsigned block = 0;
  uint32_t address = 0;

  /// Decodes an address that includes its block's rank.
  static Place of(uint64_t key) {
    return {uint8_t(key >> kRankShift),
            uint32_t(key) & llvm::maskTrailingOnes<uint32_t>(kRankShift)};
  }
  uint32_t key() const { return block << kRankShift | address; }
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_CLUSTER_H
