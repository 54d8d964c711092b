//===- SplitAdvice.cpp - Trying other counts for a kernel that spills -----===//

#include "Build/SplitAdvice.h"

#include "Ptx/PtxModel.h"
#include "Verify/Causes.h"
#include "Verify/KernelProofs.h"

using namespace kopt;
using namespace llvm;

/// Treats neighbouring warpgroups with the same register count as one role.
/// Returns null unless the split is safe and each warpgroup changes to at most
/// one count.
static std::optional<SplitRequest> readRoles(const PtxFunction &kernel,
                                             const Evidence &evidence) {
  if (evidence.ptx->registerChangesOf(kernel).empty())
    return std::nullopt;
  PoolAnswer answer =
      checkPtxPool(*buildModel(*evidence.ptx, kernel), kernel, evidence);
  if (answer.verdict != PoolVerdict::Safe)
    return std::nullopt;
  SplitRequest request{kernel.name.str(), {}, {}, /*revisesCounts=*/true};
  for (const std::vector<unsigned> &held : answer.warpgroups) {
    if (held.empty() || held.size() > 2)
      return std::nullopt;
    if (request.counts.empty() || request.counts.back() != held.back()) {
      request.counts.push_back(held.back());
      request.warpgroups.push_back(0);
    }
    ++request.warpgroups.back();
  }
  return request.counts.size() > 1 ? std::optional(request) : std::nullopt;
}

Expected<SplitTrials> kopt::tryOtherSplits(const Assembly &assembly,
                                           bool hasLines,
                                           const Assembler &ptxas,
                                           ArrayRef<std::string> arguments,
                                           const Evidence &evidence) {
  PtxasRun log = parsePtxasLog(assembly.log);
  if (any_of(log.messages, [](const PtxasMessage &message) {
        return isAbout(message, Rule::SetmaxnregDropped);
      }))
    return SplitTrials();
  std::vector<SplitRequest> requests;
  for (const KernelLog &kernelLog : log.kernels) {
    const PtxFunction *kernel = evidence.ptx->findFunction(kernelLog.name);
    if (kernel && kernelLog.spillStoreBytes > 0u &&
        isSelected(kernelLog.name, evidence) &&
        evidence.trials.autoSplits.lookup(kernelLog.name).empty())
      if (std::optional<SplitRequest> request = readRoles(*kernel, evidence))
        requests.push_back(std::move(*request));
  }
  if (requests.empty())
    return SplitTrials();

  auto copy = PtxModule::parse(evidence.ptx->text(), evidence.file);
  if (!copy)
    return copy.takeError();
  Expected<SplitSearchResult> search =
      searchSplits(**copy, evidence, requests, ptxas, arguments,
                   hasLines ? &assembly : nullptr);
  if (!search)
    return search.takeError();
  for (const SplitRequest &request : requests)
    for (SplitTrial &trial : search->trials[request.kernel])
      for (auto [count, warpgroups] :
           zip_equal(std::exchange(trial.counts, {}), request.warpgroups))
        trial.counts.insert(trial.counts.end(), warpgroups, count);
  return std::move(search->trials);
}
