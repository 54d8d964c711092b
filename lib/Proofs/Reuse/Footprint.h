//===- Footprint.h - The buffers that a thread keeps busy at each step ----===//

#ifndef KOPT_LIB_PROOFS_REUSE_FOOTPRINT_H
#define KOPT_LIB_PROOFS_REUSE_FOOTPRINT_H

#include "Proofs/Reuse/Reuse.h"

namespace kopt {

/// Adds `from` to `into`, and says whether that changed it.
inline bool mergeBits(llvm::BitVector &into, const llvm::BitVector &from) {
  bool grows = from.test(into);
  into |= from;
  return grows;
}

/// The buffers that one proxy has accessed, and those of them that it has
/// written.
struct ProxyUses {
  llvm::BitVector touched, written;

  explicit ProxyUses(unsigned buffers) : touched(buffers), written(buffers) {}
  bool merge(const ProxyUses &other) {
    bool changed = mergeBits(touched, other.touched);
    return mergeBits(written, other.written) || changed;
  }
};

struct Footprint {
  /// Buffers that the thread accesses, or that work which it started still
  /// uses.
  llvm::BitVector busy;
  /// The thread's ordinary accesses since its last proxy fence.
  ProxyUses unfenced;
  /// Accesses by the async proxy with no proxy fence since the last barrier.
  ProxyUses asyncUnfenced;

  explicit Footprint(unsigned buffers)
      : busy(buffers), unfenced(buffers), asyncUnfenced(buffers) {}
  /// Returns true if anything was added.
  bool merge(const Footprint &other);
};

/// The footprints of all steps of a route.
struct Footprints {
  std::vector<Footprint> at;
  /// For each step, the buffers whose current allocation is accessed before the
  /// step, and at or after it.
  std::vector<llvm::BitVector> past, future;
};

Footprints traceFootprints(const Route &route, const ReuseProblem &problem,
                           std::optional<unsigned> hypothetical);

} // namespace kopt

#endif // KOPT_LIB_PROOFS_REUSE_FOOTPRINT_H
