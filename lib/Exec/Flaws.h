//===- Flaws.h - What may be wrong with a value, until it is used ---------===//
//
// To load garbage, or to let a sum wrap, is no fault: kernels drop the one and
// hash with the other. So in a run with values, a register carries such a flaw
// along, and the observers hear of it only when the value is put to use.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_EXEC_FLAWS_H
#define KOPT_LIB_EXEC_FLAWS_H

#include "Device/Cluster.h"

#include "llvm/IR/Instruction.h"

namespace kopt::exec {

/// A read of bytes that nothing had written.
struct UnwrittenRead {
  Actor actor;
  /// Generic. For tensor memory, that of `addressOfCell`.
  uint64_t address = 0;
  uint8_t lane = 0;
  /// Since then, its bits have only been moved.
  bool isCopy = true;
};

/// No generic address is so low.
inline uint64_t addressOfCell(unsigned block, unsigned column) {
  return Place{block, column}.key();
}

/// The bits of a value that depend on such bytes.
struct UnwrittenBits {
  uint64_t bits = 0;
  UnwrittenRead read;
};

/// A value that arithmetic in 32 bits has changed.
struct Wrap {
  /// What it would be otherwise.
  int64_t exact = 0;
  /// The instruction that has wrapped, and its exact operands.
  const llvm::Instruction *origin = nullptr;
  std::array<int64_t, 2> operands = {};
  /// How it was widened.
  bool isSigned = true;
};

struct Flaws {
  Lanes unwritten = 0, wrapped = 0;
  std::array<UnwrittenBits, kWarpSize> unwrittenBits;
  std::array<Wrap, kWarpSize> wraps;
};

} // namespace kopt::exec

#endif // KOPT_LIB_EXEC_FLAWS_H
