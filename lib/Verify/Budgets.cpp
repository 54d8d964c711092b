//===- Budgets.cpp - Limits that a project sets for its kernels -----------===//

#include "Verify/Budgets.h"

#include "Report/Catalogue.h"
#include "Report/Names.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/Regex.h"

#include <map>

using namespace kopt;
using namespace llvm;

bool kopt::matchesKernel(StringRef pattern, StringRef symbol) {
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
      rule,
      kernel.location.file.empty() ? SourceLocation{kernel.file}
                                   : kernel.location,
      "'" + readableName(kernel.name) + "' (" + kernel.arch + ") " + what, fix);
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
  for (const KernelReport &kernel : report.kernels) {
    auto enforce = [&](std::optional<uint64_t> actual,
                       std::optional<uint64_t> limit, StringRef unit) {
      if (limit && actual > limit)
        blame(report, kernel, Rule::LimitExceeded,
              formatv("has {0} {1}, over the limit of {2}", *actual, unit,
                      *limit));
    };
    enforce(kernel.registerCount, registers, "registers");
    enforce(kernel.localMemorySize, localBytes, "bytes of local memory");
    enforce(spillBytesOf(kernel), spillBytes, "bytes of spills");
    if (spillBytes && !spillBytesOf(kernel) &&
        kernel.localMemorySize > spillBytes)
      blame(report, kernel, Rule::LimitExceeded,
            formatv("has {0} bytes of local memory, and without a log its "
                    "spills cannot be shown to be within {1}",
                    *kernel.localMemorySize, *spillBytes),
            "check the build log, or use --max-local-bytes");
  }
}

static SmallVector<std::string> regressionsOf(const KernelReport &now,
                                              const KernelReport &before) {
  SmallVector<std::string> changes;
  auto compare = [&](StringRef what, std::optional<uint64_t> old,
                     std::optional<uint64_t> current, bool moreIsWorse = true) {
    if (old && current && (moreIsWorse ? *current > *old : *current < *old))
      changes.push_back(formatv("{0} {1} -> {2}", what, *old, *current));
  };
  compare("registers", before.registerCount, now.registerCount);
  compare("local bytes", before.localMemorySize, now.localMemorySize);
  compare("spill bytes", spillBytesOf(before), spillBytesOf(now));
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
  return changes;
}

void kopt::compareWithBaseline(Report &report, const Report &baseline) {
  // Paths differ between builds, so kernels of one name are paired in order.
  std::map<std::pair<StringRef, StringRef>,
           SmallVector<const KernelReport *, 1>>
      known;
  for (const KernelReport &kernel : reverse(baseline.kernels))
    known[{kernel.name, kernel.arch}].push_back(&kernel);
  for (const KernelReport &kernel : report.kernels) {
    auto &earlier = known[{kernel.name, kernel.arch}];
    if (earlier.empty())
      continue;
    if (SmallVector<std::string> changes =
            regressionsOf(kernel, *earlier.pop_back_val());
        !changes.empty())
      blame(report, kernel, Rule::BaselineRegression,
            "is worse than in the baseline: " + join(changes, ", "),
            "undo the change, or store this report as the new baseline");
  }
}
