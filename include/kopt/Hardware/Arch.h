//===- Arch.h - GPU architectures and their limits ------------------------===//

#ifndef KOPT_HARDWARE_ARCH_H
#define KOPT_HARDWARE_ARCH_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace kopt {

// These limits are the same on every supported architecture (CCCL's
// arch_traits.h, PTX ISA).
inline constexpr unsigned kWarpSize = 32;
inline constexpr unsigned kWarpgroupSize = 128;
inline constexpr unsigned kMaxThreadsPerBlock = 1024;
inline constexpr unsigned kMaxBlockDepth = 64;
/// The largest grid in blocks: along x, and along y or z.
inline constexpr unsigned kMaxGridWidth = INT32_MAX, kMaxGridDepth = 65535;
inline constexpr unsigned kNamedBarriers = 16;
inline constexpr unsigned kRegistersPerSm = 65536;
inline constexpr unsigned kRegisterGranule = 8;
inline constexpr unsigned kMinRegisterCount = 24;
inline constexpr unsigned kMaxRegisterCount = 256;
inline constexpr uint64_t kSmemBytesWithoutOptIn = 49152;

/// This needs the attribute that allows non-portable cluster sizes. Without it,
/// the limit is 8.
inline constexpr unsigned kMaxBlocksPerCluster = 16;

/// The largest limit of any supported architecture.
inline constexpr unsigned kMaxThreadsPerSm = 2048;

/// Measured on Hopper: printf, assert and malloc fault below this count.
inline constexpr unsigned kMinRegistersForCall = 32;
/// Measured on Hopper: dynamic shared memory starts at address 1024 whatever
/// alignment the PTX declares.
inline constexpr uint64_t kMaxSmemAlignment = 1024;

/// The extent of a block or a cluster along x, y and z.
using Dim3 = std::array<unsigned, 3>;

inline uint64_t volume(const Dim3 &extent) {
  return uint64_t(extent[0]) * extent[1] * extent[2];
}

struct ArchLimits {
  unsigned sm;
  uint64_t smemBytesPerBlock;
  uint64_t smemBytesPerSm;
  uint64_t reservedSmemBytesPerBlock;
  uint64_t smemGranuleBytes;
  unsigned threadsPerSm;
  unsigned blocksPerSm;
  /// The named barriers of an SM. 0 if they do not limit its number of blocks.
  unsigned barriersPerSm = 0;
  /// The number of SMs in the largest GPU of this architecture.
  unsigned multiprocessors = 0;
};

/// A compilation target, such as sm_90a.
struct Arch {
  unsigned sm = 0;
  /// 'a' for one chip, 'f' for a family, 0 for a portable target.
  char suffix = 0;

  /// Reads `sm_90a`, `sm90a`, `90a`, `SM_90A` or `compute_90a`, whether or not
  /// kopt knows that chip.
  static std::optional<Arch> parse(llvm::StringRef spelling);
  /// Like `parse`, but accepts only targets that kopt compiles for. The error
  /// suggests a supported one.
  static llvm::Expected<Arch> parseSupported(llvm::StringRef spelling);

  std::string name() const;
  bool hasSetmaxnreg() const { return sm >= 90 && suffix; }
  /// Null for a chip whose limits kopt does not know.
  const ArchLimits *limits() const;

  bool operator==(const Arch &other) const {
    return sm == other.sm && suffix == other.suffix;
  }
  bool operator!=(const Arch &other) const { return !(*this == other); }
};

/// The most registers per thread with which `blocks` blocks fit on one SM.
unsigned registerCap(unsigned threads, unsigned blocks);

/// How many blocks of this size one SM runs at a time. A block takes as many
/// named barriers as its highest id plus one.
unsigned blocksPerSm(const ArchLimits &limits, unsigned threads,
                     unsigned regsPerThread, uint64_t smemBytes,
                     unsigned barriers = 0);

/// The most shared bytes a block may use if `blocks` of them share one SM.
uint64_t smemBudgetBytes(const ArchLimits &limits, unsigned blocks);

} // namespace kopt

#endif // KOPT_HARDWARE_ARCH_H
