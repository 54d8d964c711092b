//===- Assemble.h - The one path from PTX to a verified cubin -------------===//

#ifndef KOPT_LIB_BUILD_ASSEMBLE_H
#define KOPT_LIB_BUILD_ASSEMBLE_H

#include "Build/SplitSearch.h"
#include "Verify/KernelProofs.h"
#include "kopt/Pipeline/Options.h"

namespace kopt {

/// With `-c` for --relocatable.
std::vector<std::string> ptxasArgumentsOf(const Options &options);

/// Only the options that describe the launch to check.
Options launchOf(const Options &options);

/// Evidence with nothing but what the options say, which must outlive it.
Evidence evidenceFor(llvm::StringRef file, const Options &options);

/// One module on its way through ptxas, whether a user wrote it or LLVM did.
class PtxBuild {
public:
  PtxBuild(std::unique_ptr<PtxModule> module, Ptxas ptxas, Options options);
  PtxBuild(const PtxBuild &) = delete;

  /// What MLIR says of a kernel, for the report and for its exact block.
  void addPlan(KernelReport kernel);
  void requestSplit(SplitRequest request) {
    splits.push_back(std::move(request));
  }

  /// Adds the bounds that make ptxas keep setmaxnreg. A kernel for which none
  /// can be derived gets a finding.
  std::vector<Finding> pin();
  /// Chooses the `auto` counts, and runs ptxas. An error means that the
  /// toolchain is broken, and not the PTX. If `verify` will follow, its proofs
  /// run beside ptxas.
  llvm::Error assemble(bool willVerify = true);
  bool wasRejected() const { return assembly.cubin.empty(); }
  /// Every verdict, from the PTX that was assembled and from what came of it.
  Report verify() const;

  const PtxModule &ptx() const { return *module; }
  llvm::ArrayRef<std::string> ptxasArguments() const { return arguments; }
  const Assembly &output() const { return assembly; }
  /// With the trials of the search for `auto` counts.
  Report plan() const;
  /// The model of each kernel, as text.
  std::string printModels() const;

private:
  std::unique_ptr<PtxModule> module;
  Assembler assembler;
  Options options;
  std::vector<std::string> arguments;
  Evidence evidence;
  std::vector<SplitRequest> splits;
  Assembly assembly;
  EarlyProofs early;
};

} // namespace kopt

#endif // KOPT_LIB_BUILD_ASSEMBLE_H
