//===- KernelProofs.cpp - All that is proven of one kernel in PTX ---------===//

#include "Verify/KernelProofs.h"

#include "Ptx/PtxModel.h"
#include "Report/Catalogue.h"
#include "Support/Guard.h"
#include "Verify/PtxFacts.h"
#include "Verify/VerifySync.h"
#include "Verify/VerifyTmem.h"

using namespace kopt;
using namespace llvm;

PoolAnswer kopt::checkPtxPool(KernelModel &model, const PtxFunction &kernel,
                              const Evidence &evidence,
                              std::optional<unsigned> entryCount) {
  PoolAnswer answer =
      checkRegisterPool(model, {boundsOf(kernel, evidence), entryCount,
                                evidence.ptx->locationOf(kernel)});
  for (Finding &finding : answer.findings)
    finding.kernel = kernel.name.str();
  return answer;
}

static ProofPremises premisesOf(const KernelReport &report,
                                const Evidence &evidence,
                                std::optional<unsigned> entryCount) {
  if (entryCount)
    entryCount = alignTo(*entryCount, kRegisterGranule);
  return {evidence.arch.value_or(evidence.ptx->target), report.staticSmemBytes,
          report.cluster, entryCount};
}

/// A pool that only part of a warpgroup uses is safe only because of how Hopper
/// happens to behave, which the ISA does not promise.
static bool isProvenByTheIsa(const PoolAnswer &pool) {
  return pool.verdict == PoolVerdict::Safe &&
         none_of(pool.findings, [](const Finding &finding) {
           return finding.id == idOf(Rule::WarpgroupDivergence) ||
                  finding.id == idOf(Rule::WarpgroupPartial);
         });
}

static KernelProofs prove(const KernelReport &report, KernelModel &model,
                          const PtxFunction &kernel, const Evidence &evidence,
                          const ProofPremises &premises) {
  KernelProofs proofs{premises, verifySync(report, model, kernel, evidence,
                                           premises.entryCount)};
  proofs.tmem =
      verifyTmem(report.name, model, boundsOf(kernel, evidence), proofs.sync);
  if (evidence.ptx->registerChangesOf(kernel).empty())
    return proofs;
  proofs.pool = checkPtxPool(model, kernel, evidence, premises.entryCount);
  // The proof against hangs leaves the waits for registers to the pool's proof.
  if (!isProvenByTheIsa(*proofs.pool)) {
    proofs.sync.report.hangFree = false;
    proofs.sync.report.anyLaunch &= proofs.sync.waitsAlikeInAllLaunches;
  }
  return proofs;
}

/// ptxas pads the variables up to the alignment of the module's dynamic array.
static uint64_t guessStaticBytes(const KernelModel &model,
                                 const PtxModule &ptx) {
  constexpr unsigned kLeastDynamicAlignment = 16;
  uint64_t bytes = exec::Layout::staticBytesOf(model);
  for (const PtxVariable &variable : ptx.allVariables())
    if (variable.isExtern && variable.space == PtxVariable::Shared)
      bytes =
          alignTo(bytes, std::max(variable.alignment, kLeastDynamicAlignment));
  return bytes;
}

static EarlyProofs proveOnGuesses(const Evidence &evidence) {
  EarlyProofs early;
  for (const PtxFunction &kernel : evidence.ptx->functions) {
    // How many blocks of a given grid fit the GPU depends on the registers.
    if (!kernel.isKernel || !isSelected(kernel.name, evidence) ||
        evidence.launchOf(kernel.name).grid)
      continue;
    KernelReport report = startReport(kernel.name, evidence);
    readPtxFacts(report, kernel, evidence);
    std::unique_ptr<KernelModel> model = buildModel(*evidence.ptx, kernel);
    report.staticSmemBytes = guessStaticBytes(*model, *evidence.ptx);
    std::optional<unsigned> entryCount;
    if (!evidence.ptx->registerChangesOf(kernel).empty())
      entryCount = expectedEntryCount(*model, boundsOf(kernel, evidence));
    early.try_emplace(kernel.name,
                      prove(report, *model, kernel, evidence,
                            premisesOf(report, evidence, entryCount)));
  }
  return early;
}

EarlyProofs kopt::proveEarly(const Evidence &evidence) {
  // The PTX may be malformed, and then ptxas's message is the one to give.
  EarlyProofs early;
  std::ignore = runGuarded([&] { early = proveOnGuesses(evidence); });
  return early;
}

KernelProofs kopt::proveKernel(KernelReport &report, const PtxFunction &kernel,
                               const Evidence &evidence,
                               std::optional<unsigned> entryCount) {
  ProofPremises premises = premisesOf(report, evidence, entryCount);
  KernelProofs proofs = [&] {
    if (evidence.early)
      if (auto found = evidence.early->find(kernel.name);
          found != evidence.early->end() && found->second.premises == premises)
        return found->second;
    return prove(report, *buildModel(*evidence.ptx, kernel), kernel, evidence,
                 premises);
  }();
  report.sync = std::move(proofs.sync.report);
  report.bankConflicts = std::move(proofs.sync.bankConflicts);
  report.tmemColumns = proofs.tmem.columns;
  if (proofs.tmem.columns == 0u && report.smem)
    report.tmem.emplace();
  return proofs;
}
