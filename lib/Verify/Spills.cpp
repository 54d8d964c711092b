//===- Spills.cpp - Which roles and lines spill registers -----------------===//

#include "Verify/Spills.h"

#include "Binary/SassFlow.h"
#include "Report/Names.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

Finding kopt::describeSpills(const KernelReport &report,
                             SourceLocation location) {
  std::string amount =
      report.spillStoreBytes
          ? formatv("{0} bytes stored and {1} bytes loaded",
                    *report.spillStoreBytes, report.spillLoadBytes.value_or(0))
                .str()
          : counted(*report.spillInstructions, "instruction");
  StringRef fix = "keep fewer values live, or let each thread have more "
                  "registers through the kernel's launch bounds";
  if (report.setmaxnreg.status == SetmaxnregStatus::Dropped)
    fix = "restore setmaxnreg first: without it every thread has only the "
          "registers that it starts with";
  else if (report.setmaxnreg.status == SetmaxnregStatus::Kept)
    fix = "give that warpgroup more registers, or keep fewer values live";
  return makeFinding(
      Rule::RegisterSpill, std::move(location),
      "'" + readableName(report.name) + "' spills registers: " + amount, fix);
}

/// The threads that run with `count` registers, such as `role 'consumer'` or
/// `warpgroups 1 and 2`.
static std::string holdersOf(unsigned count, const KernelReport &report) {
  constexpr unsigned kWarpsPerWarpgroup = kWarpgroupSize / kWarpSize;
  std::vector<std::string> groups;
  SetVector<StringRef> roles;
  for (auto [group, counts] : enumerate(report.setmaxnreg.warpgroups)) {
    if (!is_contained(ArrayRef(counts).drop_front(counts.size() > 1), count))
      continue;
    groups.push_back(utostr(group));
    for (const Role &role : report.roles)
      if (!role.name.empty() &&
          role.firstWarp < (group + 1) * kWarpsPerWarpgroup &&
          role.firstWarp + role.warps > group * kWarpsPerWarpgroup)
        roles.insert(role.name);
  }
  if (!roles.empty())
    return "role '" + join(roles, "' or '") + "'";
  if (groups.size() <= 1)
    return groups.empty() ? "the code before the split"
                          : "warpgroup " + groups.front();
  return "warpgroups " + join(drop_end(groups), ", ") + " and " + groups.back();
}

/// The roles with the most spills come first.
static std::string describeRoles(ArrayRef<SassPlace> places,
                                 const KernelReport &report) {
  MapVector<unsigned, size_t> spillsAt;
  for (const SassPlace &place : places)
    if (place.count)
      ++spillsAt[*place.count];
  auto ranked = spillsAt.takeVector();
  stable_sort(ranked, [](auto &left, auto &right) {
    return left.second > right.second;
  });
  if (ranked.empty())
    return "";
  if (report.setmaxnreg.warpgroups.empty())
    return ", in code with " + joinNumbers(make_first_range(ranked), " or ") +
           " registers";
  SmallVector<std::string> parts;
  for (unsigned count : make_first_range(ranked))
    parts.push_back(
        formatv("in {0} ({1} registers)", holdersOf(count, report), count));
  return ", " + join(parts, " and ");
}

static std::string describeLoops(ArrayRef<SassPlace> places) {
  size_t inLoop =
      count_if(places, [](auto &place) { return place.isInLoop == true; });
  if (inLoop)
    return formatv("; {0:N} of its {1:N} spills {2} in a loop", inLoop,
                   places.size(), inLoop == 1 ? "is" : "are");
  return all_of(places, [](auto &place) { return place.isInLoop == false; })
             ? "; no spill is in a loop"
             : "";
}

/// The lines that spill most, and how often.
static std::vector<Note> findLines(ArrayRef<uint32_t> offsets,
                                   const Evidence &evidence,
                                   const CubinKernel &kernel,
                                   std::optional<LineTable> &lines) {
  constexpr size_t kMostNotes = 5;
  const PtxFunction *source =
      evidence.ptx ? evidence.ptx->findFunction(kernel.name) : nullptr;
  bool hasSourceLines =
      !source || source->body.empty() || source->body.back().source.line;
  if (!lines)
    lines.emplace(*evidence.cubin,
                  hasSourceLines ? ".debug_line" : ".nv_debug_line_sass");
  MapVector<std::string, std::pair<SourceLocation, unsigned>,
            std::map<std::string, unsigned>>
      counts;
  for (uint32_t offset : offsets) {
    SourceLocation place = lines->lookup(kernel, offset);
    if (!hasSourceLines)
      place.file = evidence.ptx->file;
    if (place.line)
      ++counts.try_emplace(place.str(), place, 0).first->second.second;
  }
  auto places = counts.takeVector();
  stable_sort(places, [](auto &left, auto &right) {
    return left.second.second > right.second.second;
  });
  std::vector<Note> notes;
  for (auto &[text, place] : ArrayRef(places).take_front(kMostNotes))
    notes.push_back(
        {place.first, counted(place.second, "spill instruction") + " here"});
  return notes;
}

/// Empty if kopt has not looked for another split.
static std::string adviseSplit(const KernelReport &report,
                               const Evidence &evidence) {
  if (!report.setmaxnreg.trials.empty())
    return "keep fewer values live: `auto` found no split that spills less";
  std::vector<SplitTrial> trials =
      evidence.trials.otherSplits.lookup(report.name);
  if (trials.empty())
    return "";
  auto best = find_if(trials, std::mem_fn(&SplitTrial::chosen));
  if (best == trials.begin() || best == trials.end() || !best->spillBytes)
    return "keep fewer values live: kopt found no split that spills less";
  std::string outcome =
      *best->spillBytes
          ? formatv("it spills {0} bytes in place of {1}", *best->spillBytes,
                    trials.front().spillBytes.value_or(0))
                .str()
          : "nothing spills";
  return formatv(
      "give the warpgroups {0} registers: kopt has tried that split, and {1}",
      joinNumbers(best->counts, " / "), outcome);
}

Finding kopt::explainSpills(const KernelReport &report,
                            const Evidence &evidence,
                            const KernelEvidence &kernel,
                            std::optional<LineTable> &lines) {
  ArrayRef<uint32_t> offsets = kernel.code.spillOffsets;
  Finding finding = describeSpills(report, locationOfKernel(report));
  if (std::string advice = adviseSplit(report, evidence);
      !advice.empty() && report.setmaxnreg.status == SetmaxnregStatus::Kept)
    finding.fix = advice;
  finding.notes =
      findLines(offsets.empty() ? ArrayRef(kernel.sass.localStores) : offsets,
                evidence, kernel.code, lines);
  if (!finding.notes.empty())
    finding.location = finding.notes.front().location;
  // Without ptxas's list of spills, a store to local memory may be to an array.
  if (offsets.empty())
    return finding;
  std::vector<SassPlace> places = locateInSass(
      kernel.code.code, kernel.arch, report.registerCount.value_or(0), offsets);
  if (!kernel.sass.changes.empty())
    finding.message += describeRoles(places, report);
  finding.message += describeLoops(places);
  return finding;
}
