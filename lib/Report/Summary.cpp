//===- Summary.cpp - Summarising a long report ----------------------------===//

#include "Report/Summary.h"

#include "Report/Catalogue.h"
#include "Report/Names.h"
#include "Report/ShortNames.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace kopt;
using namespace llvm;

/// Keeps the end of a long path, which is its most informative part.
static std::string shortPath(StringRef path) {
  constexpr size_t kLongest = 48;
  if (path.size() <= kLongest)
    return path.str();
  StringRef tail = path.take_back(kLongest);
  return ("..." + (tail.contains('/') ? tail.substr(tail.find('/')) : tail))
      .str();
}

namespace {

enum Column {
  Kernels,
  Kept,
  Dropped,
  Pipelined,
  Serialized,
  Spilling,
  Safe,
  Conditional,
  Unknown,
  Broken
};
constexpr StringLiteral kHeadings[] = {
    "kernels",  "setmaxnreg", "dropped",     "pipelined", "serialized",
    "spilling", "sync safe",  "conditional", "unknown",   "broken"};

struct Tally {
  std::array<size_t, std::size(kHeadings)> counts{};

  void operator+=(const Tally &other) {
    for (auto [count, more] : zip_equal(counts, other.counts))
      count += more;
  }
  auto harm() const {
    return std::tuple(counts[Broken] + counts[Dropped], counts[Conditional],
                      counts[Serialized], counts[Spilling]);
  }
};

} // namespace

static Tally tallyOf(const KernelReport &kernel) {
  SyncVerdict sync = kernel.sync ? kernel.sync->verdict : SyncVerdict::Unknown;
  return {{1, kernel.setmaxnreg.status == SetmaxnregStatus::Kept,
           kernel.setmaxnreg.status == SetmaxnregStatus::Dropped,
           kernel.wgmma == WgmmaStatus::Pipelined,
           kernel.wgmma == WgmmaStatus::Serialized,
           kernel.spillInstructions > 0u || kernel.spillStoreBytes > 0u,
           sync == SyncVerdict::Safe, sync == SyncVerdict::Conditional,
           sync == SyncVerdict::Unknown,
           sync == SyncVerdict::Broken ||
               kernel.setmaxnreg.pool == PoolVerdict::Hangs}};
}

Rows kopt::summariseKernels(const Report &report) {
  constexpr size_t kMostFiles = 16;
  using FileAndArch = std::pair<StringRef, StringRef>;
  std::map<FileAndArch, Tally> tallies;
  for (const KernelReport &kernel : report.kernels)
    tallies[{kernel.file, kernel.arch}] += tallyOf(kernel);
  std::vector<std::pair<FileAndArch, Tally>> ranked(tallies.begin(),
                                                    tallies.end());
  stable_sort(ranked, [](auto &left, auto &right) {
    return left.second.harm() > right.second.harm();
  });

  // Columns that are all zero are left out, since a zero could be read as a
  // verdict when the value is only unknown.
  Tally total;
  for (const Tally &tally : make_second_range(ranked))
    total += tally;
  Rows rows;
  auto addRow = [&](StringRef arch, auto cellOf, std::string file) {
    rows.push_back({arch.str()});
    for (auto [column, count] : enumerate(total.counts))
      if (count)
        rows.back().push_back(cellOf(column));
    rows.back().push_back(std::move(file));
  };
  auto addTally = [&](StringRef arch, const Tally &tally, std::string file) {
    addRow(
        arch,
        [&](size_t column) {
          size_t count = tally.counts[column];
          return count ? formatv("{0:N}", count).str() : "-";
        },
        std::move(file));
  };
  addRow("arch", [](size_t column) { return kHeadings[column].str(); }, "file");
  std::map<StringRef, std::pair<size_t, Tally>> rest;
  for (const auto &[key, tally] : ranked) {
    if (rows.size() <= kMostFiles) {
      addTally(key.second, tally, shortPath(key.first));
    } else {
      ++rest[key.second].first;
      rest[key.second].second += tally;
    }
  }
  for (const auto &[arch, files] : rest)
    addTally(arch, files.second, "(" + counted(files.first, "more file") + ")");
  return rows;
}

/// The sort key of a finding. Within one severity, hazards in synchronisation
/// and in memory come first, since a wrong result is worse
/// than a slow one.
static auto rankOf(const Finding &finding) {
  const RuleInfo *info = findRule(finding.id);
  Rule rule = info ? Rule(info - allRules().begin()) : Rule::PtxasNote;
  bool isHazard =
      rule == Rule::SwizzleIgnored ||
      (rule >= Rule::SyncDeadlock && rule <= Rule::TmemMisuse) ||
      (rule >= Rule::GlobalOutOfBounds && rule <= Rule::LocalOutOfBounds);
  return std::tuple(finding.severity, !isHazard, rule,
                    StringRef(finding.ptxasCode), StringRef(finding.cause));
}

static std::string replaceAll(StringRef text, StringRef old, StringRef with) {
  return old.empty() ? text.str() : join(split(text, old), with);
}

namespace {
/// The kernels that share a name. A library can have one kernel for several
/// targets, or in several objects.
struct SameNameKernels {
  size_t count = 0;
  uint64_t mostLocalBytes = 0;
};
} // namespace

static std::string extentOf(ArrayRef<const Finding *> findings,
                            const StringMap<SameNameKernels> &kernels) {
  StringMap<size_t> seen;
  size_t blamed = count_if(findings, [&](const Finding *finding) {
    return ++seen[finding->kernel] <= kernels.lookup(finding->kernel).count;
  });
  if (blamed == findings.size())
    return counted(blamed, "kernel");
  return counted(findings.size(), "finding") +
         (blamed ? " in " + counted(blamed, "kernel") : "");
}

static FindingGroup groupOf(MutableArrayRef<const Finding *> findings,
                            const StringMap<SameNameKernels> &kernels) {
  // A small group is listed in full, and a large one by a few examples.
  constexpr size_t kMostListed = 10, kExamples = 3;
  auto weight = [&](const Finding *finding) {
    return kernels.lookup(finding->kernel).mostLocalBytes;
  };
  stable_sort(findings, [&](const Finding *left, const Finding *right) {
    return weight(left) > weight(right);
  });
  SmallVector<const Finding *> shown;
  for (const Finding *finding : findings)
    if (findings.size() <= kMostListed ||
        (shown.size() < kExamples && none_of(shown, [&](const Finding *other) {
           return !other->kernel.empty() && other->kernel == finding->kernel;
         })))
      shown.push_back(finding);
  SmallVector<StringRef> symbols;
  for (const Finding *finding : shown)
    symbols.push_back(finding->kernel);
  std::vector<std::string> names = shortNames(symbols);

  FindingGroup group{*shown.front()};
  group.worst.message = replaceAll(
      group.worst.message, readableName(symbols.front()), names.front());
  if (!group.worst.location.line)
    group.worst.location.file = shortPath(group.worst.location.file);
  group.extent = extentOf(findings, kernels);
  for (auto [finding, name] : drop_begin(zip_equal(shown, names)))
    group.others.push_back(shortPath(finding->location.str()) + ": " +
                           (name.empty() ? finding->message : name));
  if (shown.size() < findings.size())
    group.others.push_back(
        formatv("and {0:N} more", findings.size() - shown.size()));
  return group;
}

std::vector<FindingGroup> kopt::groupFindings(const Report &report) {
  StringMap<SameNameKernels> kernels;
  for (const KernelReport &kernel : report.kernels) {
    SameNameKernels &entry = kernels[kernel.name];
    entry = {entry.count + 1, std::max(entry.mostLocalBytes,
                                       kernel.localMemorySize.value_or(0))};
  }
  std::map<decltype(rankOf({})), std::vector<const Finding *>> kinds;
  for (const Finding &finding : report.diagnostics)
    kinds[rankOf(finding)].push_back(&finding);
  std::vector<FindingGroup> groups;
  for (std::vector<const Finding *> &findings : make_second_range(kinds))
    groups.push_back(groupOf(findings, kernels));
  return groups;
}
