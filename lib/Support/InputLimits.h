//===- InputLimits.h - The largest input that kopt accepts ----------------===//
//
// Each limit is far above real use. docs/cli.md states them.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_SUPPORT_INPUTLIMITS_H
#define KOPT_LIB_SUPPORT_INPUTLIMITS_H

#include <cstdint>

namespace kopt {

inline constexpr uint64_t kMiB = uint64_t(1) << 20;

/// MLIR, PTX, logs and JSON, and anything read from a pipe.
inline constexpr uint64_t kMaxTextBytes = 256 * kMiB;
/// Binaries are mapped, not read.
inline constexpr uint64_t kMaxBinaryBytes = 16384 * kMiB;
inline constexpr uint64_t kMaxDecompressedBytes = 512 * kMiB;
/// Brackets in text.
inline constexpr unsigned kMaxNestingDepth = 1000;
/// In one kernel, once its calls are inlined. LLVM and ptxas take quadratic
/// time on these, and would need many minutes beyond the limits.
inline constexpr unsigned kMaxLoopsInKernel = 8192,
                          kMaxRingStepsInKernel = 8192;
/// Archives within archives.
inline constexpr unsigned kMaxContainerDepth = 8;
/// If a library has more PTX than this, only part of the PTX is read. See
/// Build/Scan.cpp.
inline constexpr uint64_t kMaxPtxBytesReadWhole = 16 * kMiB;

} // namespace kopt

#endif // KOPT_LIB_SUPPORT_INPUTLIMITS_H
