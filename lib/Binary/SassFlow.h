//===- SassFlow.h - The control flow of a kernel's machine code -----------===//

#ifndef KOPT_LIB_BINARY_SASSFLOW_H
#define KOPT_LIB_BINARY_SASSFLOW_H

#include "kopt/Hardware/Arch.h"

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace kopt {

/// What the control flow says about one instruction.
struct SassPlace {
  /// Null where a jump that kopt cannot follow could close a loop.
  std::optional<bool> isInLoop;
  /// The lowest register count with which the instruction can run, which is the
  /// limit that ptxas has to keep to. Null if no path to it is known.
  std::optional<unsigned> count;
};

/// Follows the kernel's branches, and returns one entry for each offset.
std::vector<SassPlace> locateInSass(llvm::StringRef code, Arch arch,
                                    unsigned entryCount,
                                    llvm::ArrayRef<uint32_t> offsets);

/// An LDG.CONSTANT, and its position relative to the kernel's ACQBULK, which is
/// what `griddepcontrol.wait` becomes.
struct ReadOnlyLoad {
  uint32_t offset;
  /// The load can run before any wait, and a wait can follow it.
  bool isAheadOfWait;
  /// The load can follow a wait with no barrier between the two.
  bool isAheadOfBarrier;
};
std::vector<ReadOnlyLoad> findReadOnlyLoads(llvm::StringRef code, Arch arch);

} // namespace kopt

#endif // KOPT_LIB_BINARY_SASSFLOW_H
