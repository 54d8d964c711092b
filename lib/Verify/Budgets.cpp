//===- Budgets.cpp - Limits that a project sets for its kernels -----------===//

#include "Verify/Budgets.h"

#include "Report/Catalogue.h"
#include "Report/Names.h"
#include "Report/ShortNames.h"
#include "Verify/Gates.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/Regex.h"

#include <map>

using namespace kopt;
using namespace llvm;

bool kopt::matchesKernel(StringRef pattern, StringRef symbol) {
  // No symbol contains '@', and a short name ends with its tag.
  if (pattern.contains('@'))
    return pattern.ends_with(tagOf(symbol));
  std::optional<GlobPattern> glob =
      expectedToOptional(GlobPattern::create(pattern));
  // As a regular expression, `k*` would match every name.
  bool isRegex = pattern.find_first_of("^$|+\\") != StringRef::npos ||
                 pattern.contains(".*");
  auto matches = [&](StringRef name) {
    return name.contains(pattern) ||
           (isRegex ? Regex(pattern).match(name) : glob && glob->match(name));
  };
  return matches(symbol) || matches(readableName(symbol));
}

static void blame(Report &report, const KernelReport &kernel, Rule rule,
                  const Twine &what, const Twine &fix = "") {
  Finding finding = makeFinding(
      rule, locationOfKernel(kernel),
      "'" + readableName(kernel.name) + "' " +
          (kernel.arch.empty() ? "" : "(" + kernel.arch + ") ") + what,
      fix);
  finding.kernel = kernel.name;
  report.diagnostics.push_back(std::move(finding));
}

void kopt::requireSetmaxnreg(Report &report, StringRef pattern) {
  SmallVector<const KernelReport *> matching;
  for (const KernelReport &kernel : report.kernels)
    if (matchesKernel(pattern, kernel.name))
      matching.push_back(&kernel);
  if (matching.empty())
    report.diagnostics.push_back(makeFinding(
        Rule::SetmaxnregMissing, {},
        "no kernel matches --require-setmaxnreg '" + pattern + "'"));
  // A library's builds of the same kernel for older chips are not at fault.
  auto canHaveIt = [](const KernelReport *kernel) {
    return Arch::parse(kernel->arch).value_or(Arch()).hasSetmaxnreg();
  };
  bool someCan = any_of(matching, canHaveIt);
  for (const KernelReport *kernel : matching)
    if (kernel->setmaxnreg.status != SetmaxnregStatus::Kept &&
        (canHaveIt(kernel) || !someCan))
      blame(report, *kernel, Rule::SetmaxnregMissing,
            "must have setmaxnreg, but none is found in its machine code",
            "run `kopt check` on its PTX or its build log for the cause");
}

static std::optional<uint64_t> spillBytesOf(const KernelReport &kernel) {
  if (!kernel.spillStoreBytes || !kernel.spillLoadBytes)
    return std::nullopt;
  return std::max(*kernel.spillStoreBytes, *kernel.spillLoadBytes);
}

void kopt::enforceLimits(Report &report, std::optional<uint64_t> registers,
                         std::optional<uint64_t> localBytes,
                         std::optional<uint64_t> spillBytes) {
  UnevaluatedGates unevaluated;
  for (const KernelReport &kernel : report.kernels) {
    auto enforce = [&](StringRef gate, std::optional<uint64_t> actual,
                       std::optional<uint64_t> limit, StringRef unit) {
      if (limit && !actual)
        unevaluated.addMeasurement(gate, kernel, unit);
      else if (limit && actual > limit)
        blame(report, kernel, Rule::LimitExceeded,
              formatv("has {0} {1}, over the limit of {2}", *actual, unit,
                      *limit));
    };
    enforce("--max-registers", kernel.registerCount, registers, "registers");
    enforce("--max-local-bytes", kernel.localMemorySize, localBytes,
            "bytes of local memory");
    if (spillBytes && !spillBytesOf(kernel) &&
        kernel.localMemorySize > spillBytes)
      blame(report, kernel, Rule::LimitExceeded,
            formatv("has {0} bytes of local memory, and without a log its "
                    "spills cannot be shown to be within {1}",
                    *kernel.localMemorySize, *spillBytes),
            "check the build log, or use --max-local-bytes");
    else
      enforce("--max-spill-bytes", spillBytesOf(kernel), spillBytes,
              "bytes of spills");
  }
  auto stray = find_if(report.diagnostics, [](const Finding &finding) {
    return finding.id == idOf(Rule::RegisterSpill) && finding.kernel.empty();
  });
  if (spillBytes && stray != report.diagnostics.end() &&
      unevaluated.findings().empty())
    report.diagnostics.push_back(makeFinding(
        Rule::GateUnevaluated, stray->location,
        "--max-spill-bytes cannot be evaluated: the log does not show which "
        "kernel these spills belong to",
        "check the linked binary"));
  append_range(report.diagnostics, unevaluated.findings());
}

/// Older reports have no count of spill instructions, but 0 bytes implies 0
/// instructions.
static std::optional<uint64_t> spillCountOf(const KernelReport &kernel) {
  return spillBytesOf(kernel) == 0u ? std::optional(0u)
                                    : kernel.spillInstructions;
}

static void compareSync(const SyncReport &now, const SyncReport &before,
                        SmallVectorImpl<std::string> &changes) {
  static constexpr SyncVerdict kBestFirst[] = {
      SyncVerdict::Safe, SyncVerdict::Conditional, SyncVerdict::Unknown,
      SyncVerdict::Broken};
  if (find(kBestFirst, now.verdict) > find(kBestFirst, before.verdict))
    changes.push_back(formatv("sync {0} -> {1}", nameOf(before.verdict),
                              nameOf(now.verdict)));
  else if (now.verdict == before.verdict &&
           now.preconditions.size() > before.preconditions.size() &&
           now.verdict == SyncVerdict::Conditional)
    changes.push_back(formatv("preconditions {0} -> {1}",
                              before.preconditions.size(),
                              now.preconditions.size()));
  else if (before.hangFree && !now.hangFree)
    changes.emplace_back("it is no longer proven not to hang");
}

static SmallVector<std::string> regressionsOf(const KernelReport &now,
                                              const KernelReport &before,
                                              UnevaluatedGates &unevaluated) {
  SmallVector<std::string> changes;
  bool lacksMeasurement = false;
  auto compare = [&](StringRef what, std::optional<uint64_t> old,
                     std::optional<uint64_t> current, bool moreIsWorse = true) {
    if (old && !current && !std::exchange(lacksMeasurement, true))
      unevaluated.addMeasurement("--baseline", now, what);
    if (old && current && (moreIsWorse ? *current > *old : *current < *old))
      changes.push_back(formatv("{0} {1} -> {2}", what, *old, *current));
  };
  if (!before.registerCount)
    unevaluated.add("--baseline", now,
                    "the baseline has no resource usage for it",
                    "make the baseline from machine code");
  compare("registers", before.registerCount, now.registerCount);
  compare("local bytes", before.localMemorySize, now.localMemorySize);
  if (spillBytesOf(before) && (spillBytesOf(now) || !spillCountOf(before)))
    compare("spill bytes", spillBytesOf(before), spillBytesOf(now));
  else
    compare("spill instructions", spillCountOf(before), spillCountOf(now));
  compare("static shared bytes", before.staticSmemBytes, now.staticSmemBytes);
  compare("dynamic shared bytes", before.dynamicSmemBytes,
          now.dynamicSmemBytes);
  compare("blocks per SM", before.blocksPerSm, now.blocksPerSm,
          /*moreIsWorse=*/false);
  if (before.setmaxnreg.status == SetmaxnregStatus::Kept &&
      now.setmaxnreg.status != SetmaxnregStatus::Kept)
    changes.push_back("setmaxnreg kept -> " +
                      nameOf(now.setmaxnreg.status).str());
  if (before.wgmma == WgmmaStatus::Pipelined &&
      now.wgmma != WgmmaStatus::Pipelined && now.wgmma != WgmmaStatus::None)
    changes.push_back("wgmma pipelined -> " + nameOf(now.wgmma).str());
  if (before.sync && now.sync)
    compareSync(*now.sync, *before.sync, changes);
  else if (before.sync && before.sync->verdict != SyncVerdict::Unknown &&
           !lacksMeasurement)
    unevaluated.add(
        "--baseline", now,
        "the baseline has a verdict on its synchronisation, and here "
        "there is no PTX for it",
        "check the PTX too, or make the baseline from this input");
  return changes;
}

/// nvcc hashes the source's path into the names of anonymous namespaces and
/// of internal symbols.
static std::string stableName(StringRef symbol) {
  if (!symbol.contains("_GLOBAL__N") && !symbol.contains("_INTERNAL_") &&
      !symbol.starts_with("__nv_static_"))
    return symbol.str();
  std::string name = readableName(symbol);
  Regex internal("_INTERNAL_[0-9a-f]{8}_[0-9A-Za-z_]*");
  while (internal.match(name))
    name = internal.sub("(internal)", name);
  return name;
}

void kopt::compareWithBaseline(Report &report, const Report &baseline) {
  // Paths differ between builds, so kernels of one name are paired in order.
  std::map<std::pair<std::string, StringRef>,
           SmallVector<const KernelReport *, 1>>
      known;
  for (const KernelReport &kernel : reverse(baseline.kernels))
    known[{stableName(kernel.name), kernel.arch}].push_back(&kernel);
  UnevaluatedGates unevaluated;
  bool pairsAny = false;
  for (const KernelReport &kernel : report.kernels) {
    auto &earlier = known[{stableName(kernel.name), kernel.arch}];
    if (earlier.empty())
      continue;
    pairsAny = true;
    if (SmallVector<std::string> changes =
            regressionsOf(kernel, *earlier.pop_back_val(), unevaluated);
        !changes.empty())
      blame(report, kernel, Rule::BaselineRegression,
            "is worse than in the baseline: " + join(changes, ", "),
            "undo the change, or store this report as the new baseline");
  }
  append_range(report.diagnostics, unevaluated.findings());
  if (!pairsAny && !report.kernels.empty())
    report.diagnostics.push_back(makeFinding(
        Rule::GateUnevaluated, {report.kernels.front().file},
        "--baseline cannot be evaluated: it has " +
            counted(baseline.kernels.size(), "kernel") +
            ", and none with the name and target of one here",
        "give the report of this same code, or store this one as the new "
        "baseline"));
}
