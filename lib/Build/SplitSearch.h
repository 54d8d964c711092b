//===- SplitSearch.h - Choosing `auto` register counts --------------------===//

#ifndef KOPT_LIB_BUILD_SPLITSEARCH_H
#define KOPT_LIB_BUILD_SPLITSEARCH_H

#include "Build/Assembler.h"
#include "Verify/Evidence.h"

namespace kopt {

/// A kernel in which some roles' counts are `auto`.
struct SplitRequest {
  std::string kernel;
  /// One entry for each role. A count of 0 means `auto`.
  std::vector<unsigned> warpgroups, counts;
  /// If set, all counts are given, and are only the starting point of a shorter
  /// search.
  bool revisesCounts = false;
};

struct SplitSearchResult {
  Assembly assembly;
  SplitTrials trials;
};

/// Assembles the PTX with different register counts until no kernel spills or
/// has its wgmma serialized, or no better split is left to try. Leaves the best
/// split in `ptx`. `known` may be null; otherwise it is the result of
/// assembling the unchanged PTX with the same arguments. `meanwhile` runs
/// during each run of ptxas.
llvm::Expected<SplitSearchResult>
searchSplits(PtxModule &ptx, const Evidence &evidence,
             llvm::ArrayRef<SplitRequest> requests, const Assembler &ptxas,
             llvm::ArrayRef<std::string> arguments, const Assembly *known,
             llvm::function_ref<void()> meanwhile = nullptr);

} // namespace kopt

#endif // KOPT_LIB_BUILD_SPLITSEARCH_H
