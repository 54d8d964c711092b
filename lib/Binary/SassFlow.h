//===- SassFlow.h - Where an instruction stands in the machine code -------===//

#ifndef KOPT_LIB_BINARY_SASSFLOW_H
#define KOPT_LIB_BINARY_SASSFLOW_H

#include "kopt/Hardware/Arch.h"

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace kopt {

struct SassPlace {
  /// Null where a jump that kopt cannot follow could close a loop.
  std::optional<bool> isInLoop;
  /// The lowest register count with which it can run, which is the one that
  /// ptxas has to keep to. Null if no path to it is known.
  std::optional<unsigned> count;
};

/// Follows the kernel's branches, and gives one place for each offset.
std::vector<SassPlace> locateInSass(llvm::StringRef code, Arch arch,
                                    unsigned entryCount,
                                    llvm::ArrayRef<uint32_t> offsets);

/// An LDG.CONSTANT, and where it stands to the kernel's ACQBULK, which is what
/// `griddepcontrol.wait` becomes.
struct ReadOnlyLoad {
  uint32_t offset;
  /// It can run before any wait, and a wait can follow it.
  bool isAheadOfWait;
  /// It can follow a wait with no barrier between the two.
  bool isAheadOfBarrier;
};
std::vector<ReadOnlyLoad> findReadOnlyLoads(llvm::StringRef code, Arch arch);

} // namespace kopt

#endif // KOPT_LIB_BINARY_SASSFLOW_H
