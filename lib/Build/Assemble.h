//===- Assemble.h - The one path from PTX to a verified cubin -------------===//

#ifndef KOPT_LIB_BUILD_ASSEMBLE_H
#define KOPT_LIB_BUILD_ASSEMBLE_H

#include "Build/SplitSearch.h"
#include "Verify/KernelProofs.h"
#include "kopt/Pipeline/Options.h"

namespace kopt {

/// The user's arguments for ptxas, plus `-c` for --relocatable.
std::vector<std::string> ptxasArgumentsOf(const Options &options);

/// Returns a copy with only the options that describe the launch to check.
Options launchOf(const Options &options);

/// Returns evidence that holds only what the options say. The options must
/// outlive it.
Evidence evidenceFor(llvm::StringRef file, const Options &options);

/// Starts ptxas as a `PtxBuild` would for a small module with line information,
/// which is the usual case.
void startPtxasEarly(Ptxas &ptxas, Arch arch, const Options &options);

/// Assembles and verifies one PTX module, whether a user or LLVM wrote it.
class PtxBuild {
public:
  PtxBuild(std::unique_ptr<PtxModule> module, Ptxas ptxas, Options options,
           KernelPlans plans = {}, std::vector<SplitRequest> splits = {});
  PtxBuild(const PtxBuild &) = delete;

  /// Adds the launch bounds that make ptxas keep setmaxnreg. Returns a finding
  /// for each kernel whose bounds cannot be derived.
  std::vector<Finding> addLaunchBounds();
  /// Chooses the `auto` register counts, and runs ptxas. An error means that
  /// the toolchain is broken; for bad PTX, see `wasRejected`. With
  /// `willVerify`, the proofs that `verify` needs run while ptxas does.
  llvm::Error assemble(bool willVerify = true);
  bool wasRejected() const { return assembly.cubin.empty(); }
  /// Runs every check on the PTX that was assembled and on the output of ptxas.
  Report verify() const;

  const PtxModule &ptx() const { return *module; }
  llvm::ArrayRef<std::string> ptxasArguments() const { return arguments; }
  const Assembly &output() const { return assembly; }
  const KernelPlans &plans() const { return evidence.plans; }
  /// The plans and the search for `auto` counts, in the form of a report, which
  /// is how a gpu.binary stores them.
  Report describePlans() const;
  /// The model of each kernel, as text.
  std::string printModels() const;

private:
  Evidence evidenceWithTrials() const;

  std::unique_ptr<PtxModule> module;
  Assembler assembler;
  Options options;
  std::vector<std::string> arguments;
  /// What is known before ptxas runs.
  const Evidence evidence;
  const std::vector<SplitRequest> splits;
  Assembly assembly;
  PtxasTrials trials;
  EarlyProofs early;
};

} // namespace kopt

#endif // KOPT_LIB_BUILD_ASSEMBLE_H
