//===- TensorMemory.h - Blackwell's memory for accumulators ---------------===//

#ifndef KOPT_LIB_HARDWARE_TENSORMEMORY_H
#define KOPT_LIB_HARDWARE_TENSORMEMORY_H

#include "kopt/Hardware/Arch.h"

#include "llvm/ADT/bit.h"

namespace kopt {

// From the PTX ISA, under "Tensor Memory". A cell has 32 bits.
inline constexpr unsigned kTmemColumns = 512, kTmemLanes = 128,
                          kLeastTmemAllocation = 32, kTmemCellBits = 32;
/// The accumulator and the A operand of an MMA must start at a multiple of this
/// column. Otherwise Blackwell reports a misaligned address.
inline constexpr unsigned kMmaColumnAlignment = 4;
/// The columns of an MMA's A operand, which has 32 bytes in each row.
inline constexpr unsigned kColumnsOfA = 8;
/// An address has its tensor-memory lane from this bit up, and its column
/// below.
inline constexpr unsigned kTmemLaneShift = 16;

inline bool hasTensorMemory(Arch arch) {
  return arch.sm >= 100 && arch.sm < 120 && arch.suffix;
}

/// The smallest count that tcgen05.alloc accepts and that holds these columns.
inline uint64_t tmemAllocationFor(uint64_t columns) {
  return llvm::bit_ceil(std::max<uint64_t>(columns, kLeastTmemAllocation));
}

inline bool isTmemAllocation(uint64_t columns) {
  return columns <= kTmemColumns && columns == tmemAllocationFor(columns);
}

} // namespace kopt

#endif // KOPT_LIB_HARDWARE_TENSORMEMORY_H
