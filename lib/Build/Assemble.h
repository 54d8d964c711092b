//===- Assemble.h - From PTX to a cubin that keeps its setmaxnreg ---------===//

#ifndef KOPT_LIB_BUILD_ASSEMBLE_H
#define KOPT_LIB_BUILD_ASSEMBLE_H

#include "Toolchain/Toolchain.h"
#include "Verify/Verify.h"

namespace kopt {

/// Follows the setmaxnreg of an `auto` role in the PTX, with the role's index.
inline constexpr llvm::StringLiteral kRoleComment = "// kopt role ";

/// The PTX, with the bounds that make ptxas keep setmaxnreg added to each
/// kernel that lacks them. Every line keeps its number. A kernel for which no
/// bound can be derived gets a finding.
std::string pinPtx(const Evidence &evidence, std::vector<Finding> &findings);

/// The user's arguments, and those that kopt adds: line tables, and threads for
/// a module of many kernels. Neither changes the machine code.
std::vector<std::string> ptxasArgumentsFor(const PtxModule &ptx,
                                           const Ptxas &ptxas,
                                           std::vector<std::string> arguments,
                                           bool lineInfo);

/// A kernel in which some roles' counts are `auto`.
struct SplitRequest {
  std::string kernel;
  /// For each role. A count of 0 is to be chosen.
  std::vector<unsigned> warpgroups, counts;
  /// Filled in by the search.
  std::vector<SplitTrial> trials;
  unsigned entryCount = 0;
};

/// Assembles the PTX with other counts until no kernel spills or has its wgmma
/// serialized, or no better split is left to try. Leaves the best in `ptx`.
llvm::Expected<Assembly>
searchSplits(std::unique_ptr<PtxModule> &ptx,
             llvm::MutableArrayRef<SplitRequest> requests, const Ptxas &ptxas,
             Arch arch, llvm::ArrayRef<std::string> arguments);

} // namespace kopt

#endif // KOPT_LIB_BUILD_ASSEMBLE_H
