//===- RegisterFile.h - The registers that a block's warps share ----------===//

#ifndef KOPT_LIB_DEVICE_REGISTERFILE_H
#define KOPT_LIB_DEVICE_REGISTERFILE_H

#include "Device/Cluster.h"

namespace kopt::exec {

/// Warps whose index is equal modulo 4 share a pool. Counts are per thread.
class RegisterFile {
public:
  /// Without a register count at entry, no change ever waits.
  RegisterFile(unsigned warps, std::optional<unsigned> entryCount)
      : counts(entryCount ? warps : 0,
               llvm::alignTo(entryCount.value_or(0), kRegisterGranule)) {}

  /// False if the warp has to wait for registers.
  bool tryChange(unsigned warp, RegisterChange change) {
    // The pool proof reports a change in the wrong direction, so ignore it
    // here.
    if (counts.empty() || (change.direction == RegisterChange::Inc) !=
                              (change.count > counts[warp]))
      return true;
    uint32_t &pool = pools[warp % pools.size()];
    if (change.count > counts[warp] + pool)
      return false;
    pool = pool + counts[warp] - change.count;
    counts[warp] = change.count;
    return true;
  }

  unsigned countOf(unsigned warp) const { return counts[warp]; }
  const uint32_t &poolOf(unsigned warp) const {
    return pools[warp % pools.size()];
  }

private:
  std::vector<unsigned> counts;
  std::array<uint32_t, kWarpsPerWarpgroup> pools = {};
};

} // namespace kopt::exec

#endif // KOPT_LIB_DEVICE_REGISTERFILE_H
