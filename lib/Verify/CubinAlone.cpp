//===- CubinAlone.cpp - Findings from machine code without its PTX --------===//

#include "Verify/CubinAlone.h"

#include "Report/Names.h"
#include "Verify/Spills.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

std::optional<Finding>
kopt::checkCountsAlone(const KernelReport &report,
                       ArrayRef<RegisterChange> changes) {
  if (!report.registerCount.value_or(0))
    return std::nullopt;
  unsigned entry = alignTo(*report.registerCount, kRegisterGranule);
  unsigned least = entry, most = 0;
  for (const RegisterChange &change : changes)
    if (change.direction == RegisterChange::Dec)
      least = std::min(least, change.count);
    else
      most = std::max(most, change.count);
  // The largest block has the most warpgroups that can give registers up.
  uint64_t threads =
      report.block ? volume(*report.block)
                   : std::min(kMaxThreadsPerBlock, kRegistersPerSm / entry);
  uint64_t groups = std::max<uint64_t>(divideCeil(threads, kWarpgroupSize), 1);
  uint64_t need = most + (groups - 1) * least;
  if (need <= groups * entry)
    return std::nullopt;
  return makeFinding(
      Rule::RegisterPoolExceeded, locationOfKernel(report),
      formatv("'{0}' hangs at its 'inc {1}': even with every other warpgroup "
              "at {2}, it needs {1} + {3} x {2} = {4} registers, and the pool "
              "has {5} x {6} = {7}",
              readableName(report.name), most, least, groups - 1, need, groups,
              entry, groups * entry),
      formatv("lower that count to {0}, or let the other warpgroups release "
              "more",
              groups * entry - (groups - 1) * least));
}

std::optional<Finding> kopt::suspectRemoval(const KernelReport &report,
                                            const SassSummary &sass) {
  // Fewer than three warpgroups can each have the most registers at entry.
  constexpr unsigned kFewestThreads = 3 * kWarpgroupSize;
  bool isShort = spills(report) || report.wgmma == WgmmaStatus::Serialized ||
                 (!report.spillInstructions && report.localMemorySize > 0u);
  if (!sass.changes.empty() || !sass.wgmmaCount || report.relocatable ||
      !report.block || volume(*report.block) < kFewestThreads || !isShort)
    return std::nullopt;
  return makeFinding(
      Rule::SetmaxnregSuspectedDrop, locationOfKernel(report),
      formatv("'{0}' has probably lost its setmaxnreg: it has none, and runs "
              "wgmma in {1} threads with {2} registers and {3} bytes of local "
              "memory",
              readableName(report.name), volume(*report.block),
              report.registerCount.value_or(0),
              report.localMemorySize.value_or(0)),
      "run `kopt check` on its PTX or its build log, which shows whether it "
      "has, and why");
}

Finding kopt::describeWaits(const KernelReport &report,
                            const SassSummary &sass) {
  return makeFinding(
      Rule::WgmmaSerialized, locationOfKernel(report),
      formatv("'{0}' waits after each of its {1} wgmma",
              readableName(report.name), sass.wgmmaCount),
      "run `kopt check` on its PTX or its build log, which tells whether ptxas "
      "put the waits there, and why");
}
