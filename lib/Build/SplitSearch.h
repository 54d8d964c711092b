//===- SplitSearch.h - Choosing `auto` register counts --------------------===//

#ifndef KOPT_LIB_BUILD_SPLITSEARCH_H
#define KOPT_LIB_BUILD_SPLITSEARCH_H

#include "Build/Assembler.h"
#include "Verify/Verify.h"

namespace kopt {

/// A kernel in which some roles' counts are `auto`.
struct SplitRequest {
  std::string kernel;
  /// For each role. A count of 0 is to be chosen.
  std::vector<unsigned> warpgroups, counts;
  /// Every count is given, and is only where a shorter search starts.
  bool revisesCounts = false;
};

/// Assembles the PTX with other counts until no kernel spills or has its wgmma
/// serialized, or no better split is left to try. Leaves the best in `ptx`, and
/// the trials in the evidence's plan. `known` is the PTX as it stands, if that
/// has been assembled with the same arguments. `meanwhile` runs beside each
/// ptxas.
llvm::Expected<Assembly>
searchSplits(PtxModule &ptx, Evidence &evidence,
             llvm::ArrayRef<SplitRequest> requests, const Assembler &ptxas,
             llvm::ArrayRef<std::string> arguments, const Assembly *known,
             llvm::function_ref<void()> meanwhile = nullptr);

} // namespace kopt

#endif // KOPT_LIB_BUILD_SPLITSEARCH_H
