//===- MBarrierText.h - How far an mbarrier's phase has got, in words -----===//

#ifndef KOPT_LIB_CHECKS_MBARRIERTEXT_H
#define KOPT_LIB_CHECKS_MBARRIERTEXT_H

#include "Device/MBarrier.h"
#include "Report/Names.h"

namespace kopt::exec {

/// For example `256 of 257 arrivals`.
inline std::string describeProgress(const MBarrier &barrier) {
  std::string text = llvm::utostr(barrier.count - barrier.pending) + " of " +
                     counted(barrier.count, "arrival");
  if (barrier.bytesExpected || barrier.bytesDelivered)
    text += llvm::formatv(" and {0:N} of {1:N} bytes", barrier.bytesDelivered,
                          barrier.bytesExpected);
  return text;
}

} // namespace kopt::exec

#endif // KOPT_LIB_CHECKS_MBARRIERTEXT_H
