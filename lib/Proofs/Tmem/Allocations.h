//===- Allocations.h - How much tensor memory does a block hold? ----------===//
//
// The warp that allocates is followed along its route, with the least and the
// most columns that it can hold at each step. The report shows the maximum. A
// finding is based on the minimum, so it holds on every path to its step and
// for every launch that gets there. For example, a step that holds at least 64
// columns, and from which no dealloc can be reached, is a leak.
//
// What depends on the path, on addresses, or on the order of two warps is left
// to the synchronisation check.
//
//===----------------------------------------------------------------------===//

#ifndef KOPT_LIB_PROOFS_TMEM_ALLOCATIONS_H
#define KOPT_LIB_PROOFS_TMEM_ALLOCATIONS_H

#include "Hardware/LaunchBounds.h"
#include "Model/KernelModel.h"
#include "Report/Catalogue.h"

namespace kopt {

struct TmemAnswer {
  /// The most columns that a block holds at once. Null if that is not known.
  std::optional<unsigned> columns = 0;
  /// The location of an alloc, if the kernel never gives up the right to
  /// allocate (tcgen05.relinquish_alloc_permit).
  std::optional<SourceLocation> unrelinquishedAlloc = {};
  std::vector<Finding> findings = {};
};

TmemAnswer checkTmemAllocations(const KernelModel &model,
                                const LaunchBounds &bounds);

/// A broken rule of allocation. This proof and the synchronisation check share
/// these messages.
struct TmemFault {
  Rule rule;
  std::string message, fix;

  static TmemFault badCount(uint64_t columns);
  static TmemFault partOfWarp(unsigned lanes);
  static TmemFault severalWarps(const llvm::Twine &who);
  static TmemFault overCapacity(uint64_t held, uint64_t more);
  static TmemFault allocAfterRelinquish();
  static TmemFault growing(uint64_t before, uint64_t now);
  static TmemFault leak(uint64_t columns);
};

} // namespace kopt

#endif // KOPT_LIB_PROOFS_TMEM_ALLOCATIONS_H
