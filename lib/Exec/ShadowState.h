//===- ShadowState.h - Unwritten bits and overflows in a value ------------===//
//
// Loading garbage or overflowing an integer is not a fault in itself: kernels
// discard garbage, and hashes overflow on purpose. So in a run with values, a
// register records both in its shadow state, and they are reported to the
// observers only when the value is used.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_SHADOWSTATE_H
#define KOPT_LIB_EXEC_SHADOWSTATE_H

#include "Device/Cluster.h"

#include "llvm/IR/Instruction.h"

namespace kopt::exec {

/// A read of bytes that nothing had written.
struct UnwrittenRead {
  Actor actor;
  /// A generic address. For tensor memory, the result of `addressOfCell`.
  uint64_t address = 0;
  uint8_t lane = 0;
  /// Whether its bits have only been moved since the read, not computed with.
  bool isCopy = true;
};

/// Encodes a column of tensor memory as an address below all generic addresses.
inline uint64_t addressOfCell(unsigned block, unsigned column) {
  return Place{block, column}.key();
}

/// The bits of a value that depend on unwritten bytes.
struct UnwrittenBits {
  uint64_t bits = 0;
  UnwrittenRead read;
};

/// A value that is wrong because 32-bit arithmetic has overflowed.
struct Wrap {
  /// The value without the overflow.
  int64_t exact = 0;
  /// The instruction that has wrapped, and its exact operands.
  const llvm::Instruction *origin = nullptr;
  std::array<int64_t, 2> operands = {};
  /// Whether it was sign-extended rather than zero-extended.
  bool isSigned = true;
};

struct ShadowState {
  Lanes unwritten = 0, wrapped = 0;
  std::array<UnwrittenBits, kWarpSize> unwrittenBits;
  std::array<Wrap, kWarpSize> wraps;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_SHADOWSTATE_H
