//===- LaunchBounds.h - A kernel's block, and its register bounds ---------===//

#ifndef KOPT_LIB_HARDWARE_LAUNCHBOUNDS_H
#define KOPT_LIB_HARDWARE_LAUNCHBOUNDS_H

#include "kopt/Hardware/Arch.h"

namespace kopt {

/// What a kernel says about its launch and its registers.
struct LaunchBounds {
  std::optional<Dim3> block;
  /// `block` is only an upper bound.
  bool blockAssumed = false;
  std::optional<unsigned> minBlocks;
  std::optional<unsigned> maxRegisters;

  /// Whether ptxas can work out the entry count from them.
  bool fixEntryCount() const { return maxRegisters || (block && minBlocks); }
  /// The most registers that ptxas gives a thread at entry, once pinned.
  unsigned entryCap() const;
};

} // namespace kopt

#endif // KOPT_LIB_HARDWARE_LAUNCHBOUNDS_H
