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

  /// Whether ptxas can work out the register count at entry from these bounds.
  bool determineEntryCount() const {
    return maxRegisters || (block && minBlocks);
  }
  /// The most registers that ptxas gives a thread at entry, with the bounds
  /// that `pinned` returns.
  unsigned entryCap() const;
  /// These bounds, plus a minimum of one block per SM if ptxas needs that to
  /// keep setmaxnreg.
  ///
  /// The caller writes all the returned bounds into the kernel. An exact block
  /// size must be there, because a smaller launch would leave an alloc waiting
  /// for a dealloc that never runs. A register bound from a flag must be there,
  /// because ptxas ignores --maxrregcount beside .reqntid (C7508), but obeys
  /// the directive.
  LaunchBounds pinned() const;
};

bool isLaunchable(const Dim3 &block);

} // namespace kopt

#endif // KOPT_LIB_HARDWARE_LAUNCHBOUNDS_H
