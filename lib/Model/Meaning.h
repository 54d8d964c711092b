//===- Meaning.h - How to compute the values that a model only names ------===//
//
// Most proofs know only that a `Pure` value or a load gives equal results for
// equal operands. A check that runs the kernel needs the result itself, and a
// `Meaning` says how to compute it.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_MODEL_MEANING_H
#define KOPT_LIB_MODEL_MEANING_H

#include "kopt/Hardware/Arch.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/MathExtras.h"

#include <functional>

namespace kopt {

/// As on the GPU, a shared address has its block's rank from this bit up.
inline constexpr unsigned kRankShift = 24;
inline constexpr uint64_t kRankMask = uint64_t(UINT8_MAX) << kRankShift;
/// The bits of a generic address from this one up select a window. There is one
/// window for shared memory, one for the parameters, one for local memory, and
/// one for each buffer in global memory.
inline constexpr unsigned kWindowShift = 40;
inline constexpr uint64_t kSharedWindow = 1, kParameterWindow = 2,
                          kLocalWindow = 3, kFirstBufferWindow = 4;
/// In a run with values, an array starts in the middle of its window. So an
/// address that runs off either end still tells which array it came from.
inline constexpr uint64_t kMostArrayBytes = uint64_t(1) << (kWindowShift - 1);
inline constexpr uint64_t addressOfArray(uint64_t index) {
  return ((kFirstBufferWindow + index) << kWindowShift) + kMostArrayBytes;
}
/// The first array holds all of constant memory.
inline constexpr uint64_t kConstantBank = addressOfArray(0);
/// The most local memory that a thread can have.
inline constexpr uint64_t kMostLocalBytes = 512 << 10;
/// The address of a parameter has the parameter's position from this bit up.
/// The address fits in 32 bits, as on the GPU.
inline constexpr unsigned kPositionShift = 16;
/// A parameter's position, and an offset in it.
inline std::pair<unsigned, uint64_t> parameterAt(uint64_t address) {
  return {uint16_t(address >> kPositionShift),
          address & llvm::maskTrailingOnes<uint64_t>(kPositionShift)};
}
inline uint64_t addressOfParameter(unsigned position, uint64_t offset) {
  return (kParameterWindow << kWindowShift | uint64_t(position)
                                                 << kPositionShift) +
         offset;
}

/// The first bit of each field in the first half of a response of
/// clusterlaunchcontrol.try_cancel: the block's x, y and z, and whether a block
/// was cancelled. PTX leaves the layout opaque, so kopt has its own.
inline constexpr std::array<unsigned, 4> kCancelResponseShifts = {0, 31, 47,
                                                                  63};

using LaneValues = std::array<uint64_t, kWarpSize>;
/// Computes the results of all lanes from their operands.
using LaneFunction =
    std::function<void(llvm::ArrayRef<const uint64_t *>, LaneValues &)>;

struct Meaning {
  enum Kind {
    Opaque,
    /// `compute` gives the value.
    Function,
    /// The value equals its first operand.
    Same,
    SharedToGeneric,
    ParameterToGeneric,
    /// mapa, whose operands are an address and the rank of a block.
    MapToBlock,
    /// `detail` is the variable's size, or 0 for the dynamic array.
    SharedVariable,
    /// The address of a variable whose contents depend on the launch.
    GlobalVariable,
    /// `detail` is the parameter's position.
    ParameterAddress,
    /// Both kinds of load read `bytes` bytes, at offset `detail` from an
    /// address.
    Load,
    ParameterLoad,
    /// The shared memory that the system keeps for libraries.
    ReservedSmem,
    DynamicSmemBytes,
    ClusterRank,
    ClusterVolume,
    /// For these four, `detail` is the dimension.
    BlockInCluster,
    ClusterSize,
    ClusterId,
    ClusterCount,
  };
  Kind kind = Opaque;
  uint64_t detail = 0;
  /// For a shared variable, its alignment.
  unsigned bytes = 0;
  /// For a shared variable, its position in ptxas's layout order.
  unsigned order = 0;
  bool readsFloats = false;
  LaneFunction compute = {};
};

} // namespace kopt

#endif // KOPT_LIB_MODEL_MEANING_H
