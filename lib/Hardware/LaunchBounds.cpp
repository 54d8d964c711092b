//===- LaunchBounds.cpp - A kernel's block, and its register bounds -------===//

#include "Hardware/LaunchBounds.h"

#include "llvm/Support/MathExtras.h"

using namespace kopt;
using namespace llvm;

unsigned LaunchBounds::entryCap() const {
  // ptxas lets an explicit bound overrule the block size.
  unsigned cap = maxRegisters ? std::max(*maxRegisters, kMinRegisterCount)
                              : kMaxRegisterCount;
  if (block && (minBlocks || !maxRegisters))
    cap = std::min(cap, registerCap(volume(*block), minBlocks.value_or(1)));
  return std::clamp<unsigned>(alignTo(cap, kRegisterGranule), kMinRegisterCount,
                              kMaxRegisterCount);
}

LaunchBounds LaunchBounds::pinned() const {
  LaunchBounds bounds = *this;
  if (block && !determineEntryCount())
    bounds.minBlocks = 1;
  return bounds;
}

bool kopt::isLaunchable(const Dim3 &block) {
  return std::max(block[0], block[1]) <= kMaxThreadsPerBlock &&
         block[2] <= kMaxBlockDepth && volume(block) > 0 &&
         volume(block) <= kMaxThreadsPerBlock;
}
