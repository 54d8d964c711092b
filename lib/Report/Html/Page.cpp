//===- Page.cpp - The report as one page ----------------------------------===//

#include "Report/Html/Sections.h"
#include "Report/Summary.h"
#include "Report/Table.h"

#include "llvm/ADT/SmallPtrSet.h"

using namespace kopt;
using namespace kopt::html;
using namespace llvm;

static constexpr StringLiteral kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>kopt report</title><style>
:root { color-scheme: light dark; --dim: #7a808c; --line: #8884; --red: #d33; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; } h3 { font-size: 1rem; margin: 1.4rem 0 .5rem; }
h2 { font-size: 1.15rem; border-top: 1px solid var(--line); padding-top: 1rem; overflow-wrap: anywhere; }
small, th, .axis { color: var(--dim); font-weight: normal; }
th, td { text-align: left; padding: .1rem 1.4rem .1rem 0; font-variant-numeric: tabular-nums; }
.axis { display: flex; justify-content: space-between; font-size: .85rem; }
.map, .pool { position: relative; border: 1px solid var(--line); overflow: hidden; }
.map { height: 13rem; } .pool { height: 1.5rem; width: min(40rem, 60vw); }
.map div, .pool div { position: absolute; box-sizing: border-box; top: 0; height: 100%; min-width: 2px; }
.box { min-height: 3px; color: #111; font-size: .8rem; text-indent: .3rem; overflow: hidden;
  white-space: nowrap; outline: 1px solid #0004; outline-offset: -1px; }
.padding { background: repeating-linear-gradient(45deg, var(--dim) 0 1px, transparent 1px 5px); }
.limit { border-right: 2px dashed var(--red); left: 0; pointer-events: none; }
.swatch { display: inline-block; width: .7rem; height: .7rem; margin-right: .4rem; }
.finding { border-left: 4px solid var(--dim); padding: .2rem .8rem; margin: .7rem 0; overflow-wrap: anywhere; }
.finding p { margin: .2rem 0; } .note { margin: .4rem 0 .4rem 1.2rem; }
td { overflow-wrap: anywhere; vertical-align: top; } th { vertical-align: top; }
code { display: block; background: #8882; padding: .15rem .5rem; font-size: .85rem; white-space: pre-wrap; }
.command { user-select: all; } .counts { font-size: 1.2rem; font-weight: bold; } .witness td { vertical-align: baseline; }
.witness th { vertical-align: baseline; } .exited { color: var(--dim); }
.ruled { border-collapse: collapse; width: 100%; } .ruled td { border-top: 1px solid var(--line); padding: .3rem 1rem .3rem 0; }
.warps td { overflow-wrap: break-word; } .warps td:last-child { overflow-wrap: anywhere; width: 38%; }
.cause td:nth-child(2) { color: var(--red); font-weight: bold; }
.timeline label { margin-right: 1rem; } .rows { display: flex; gap: .6rem; }
.names { padding-top: 24px; font-size: .85rem; max-width: 35%; flex: none; }
.names div { height: 44px; line-height: 1.1; display: flex; align-items: center; overflow: hidden; }
.scroll { overflow-x: auto; flex: 1; min-width: 0; } .from-end { direction: rtl; }
.scroll > svg { display: block; direction: ltr; width: 100%; font-size: 11px; fill: var(--dim); }
.close:checked ~ .rows .scroll > svg { width: max(100%, var(--close)); }
.whole:checked ~ .rows .mark text { display: none; }
.tick { stroke: var(--line); } .arrow { stroke: var(--dim); opacity: .6; }
.mark rect { fill: var(--color); stroke: Canvas; stroke-width: 2px; }
.mark text { fill: #111; text-anchor: middle; dominant-baseline: central; }
.wait rect { fill: Canvas; stroke: var(--color); stroke-width: 4px; } .wait text { fill: CanvasText; }
.fault rect { fill: var(--red); } .fault text { fill: #fff; font-weight: bold; }
.legend span { display: inline-block; margin-right: 1.2rem; font-size: .85rem; }
.error { border-color: var(--red); } .warning { border-color: #e90; }
</style></head><body>
)";

static size_t countWith(const Report &report, SyncVerdict verdict) {
  return count_if(report.kernels, [&](const KernelReport &kernel) {
    return kernel.sync && kernel.sync->verdict == verdict;
  });
}

/// The title counts the kernels that are not known to be safe, since a build
/// can pass despite them.
static void writeTitle(const Report &report, raw_ostream &os) {
  SmallVector<std::string> reservations;
  for (SyncVerdict verdict :
       {SyncVerdict::Broken, SyncVerdict::Conditional, SyncVerdict::Unknown})
    if (size_t count = countWith(report, verdict))
      reservations.push_back(counted(count, "kernel") +
                             (count == 1 ? " is " : " are ") +
                             nameOf(verdict).str());
  os << kHead << "<h1>kopt: "
     << (!report.ok() ? "failed"
         : reservations.empty()
             ? "passed"
             : "no error, but " + join(reservations, " and "));
  if (!report.ok() && !reservations.empty())
    os << " <small>" << join(reservations, " and ") << "</small>";
  else if (report.diagnostics.empty() && reservations.empty())
    os << " <small>with no findings</small>";
  os << "</h1>\n";
}

static void writeHeading(const KernelReport &kernel, StringRef detail,
                         raw_ostream &os) {
  os << "<h2>" << escaped(readableName(kernel.name)) << " <small>"
     << escaped(detail) << "</small></h2>\n";
}

static bool hasFault(const KernelReport &kernel) {
  return kernel.sync && kernel.sync->witness;
}

void kopt::writeBriefHtml(const Report &report, raw_ostream &os) {
  SourceLines sources;
  writeTitle(report, os);
  os << "<table>";
  for (auto [index, row] : enumerate(summariseKernels(report))) {
    os << "\n<tr>";
    for (const std::string &cell : row)
      os << (index ? "<td>" : "<th>") << escaped(cell);
  }
  os << "</table>\n<p><small>" << counted(report.kernels.size(), "kernel")
     << "; --all shows every kernel, and --kernel takes a name or an "
        "@tag</small>\n";
  for (const FindingGroup &group : groupFindings(report)) {
    os << "<h2>" << escaped(group.worst.id) << " <small>" << group.extent
       << "</small></h2>\n";
    writeFinding(group.worst, sources, os);
    for (const std::string &other : group.others)
      os << "<div>" << escaped(other) << "</div>\n";
  }
  os << "</body></html>\n";
}

/// The faults come first, each with its launch, and the resource usage comes
/// last.
void kopt::writeHtml(const Report &report, raw_ostream &os) {
  SourceLines sources;
  writeTitle(report, os);
  SmallPtrSet<const Finding *, 8> written;
  auto writeFindings = [&](auto isWanted) {
    for (const Finding &finding : report.diagnostics)
      if (isWanted(finding) && written.insert(&finding).second)
        writeFinding(finding, sources, os);
  };
  auto hasNoWitness = [&](const Finding &finding) {
    return none_of(report.kernels, [&](const KernelReport &kernel) {
      return kernel.name == finding.kernel && hasFault(kernel);
    });
  };
  writeFindings([&](const Finding &finding) {
    return finding.severity == Severity::Error && hasNoWitness(finding);
  });
  for (auto [number, kernel] : enumerate(report.kernels)) {
    if (!hasFault(kernel))
      continue;
    const SyncReport &sync = *kernel.sync;
    writeHeading(kernel,
                 sync.preconditions.empty() ||
                         sync.verdict == SyncVerdict::Broken
                     ? summarise(sync)
                     : sync.preconditions.front(),
                 os);
    writeWitness(*sync.witness, sources, os);
    writeFindings([&kernel = kernel](const Finding &finding) {
      return finding.kernel == kernel.name;
    });
    writeTimeline(sync, number, os);
  }
  writeFindings([](const Finding &) { return true; });
  for (auto [number, kernel] : enumerate(report.kernels)) {
    writeHeading(kernel, kernel.arch + ", " + kernel.file, os);
    os << "<table class='figures'>";
    for (const auto &[label, value] : tableRowsOf(kernel))
      os << "<tr><th>" << label << "<td>" << escaped(value) << "\n";
    os << "</table>\n";
    if (kernel.sync && !hasFault(kernel))
      writeTimeline(*kernel.sync, number, os);
    writeResources(kernel, os);
  }
  os << "</body></html>\n";
}
