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
  /// With the bound that makes ptxas keep setmaxnreg, if it needs one more.
  ///
  /// All of the result goes into the kernel. An exact block must, because a
  /// smaller launch would leave an alloc waiting for a dealloc that never runs.
  /// A register bound from a flag must, because ptxas ignores --maxrregcount
  /// beside .reqntid (C7508), but not the directive.
  LaunchBounds pinned() const;
};

bool isLaunchable(const Dim3 &block);

} // namespace kopt

#endif // KOPT_LIB_HARDWARE_LAUNCHBOUNDS_H
