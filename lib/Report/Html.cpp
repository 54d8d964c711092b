//===- Html.cpp - A report as one self-contained page ---------------------===//

#include "Hardware/TensorMemory.h"
#include "Report/Names.h"
#include "Report/Summary.h"
#include "Report/Table.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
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
.finding { border-left: 4px solid var(--dim); padding: .2rem .8rem; margin: .7rem 0;
  white-space: pre-wrap; overflow-wrap: anywhere; }
.lanes { width: 100%; } .lanes th { white-space: nowrap; width: 1%; }
.lane { position: relative; height: 1.5rem; border-bottom: 1px solid var(--line); }
.lane div { position: absolute; box-sizing: border-box; min-width: 3px; top: 15%; height: 70%; }
.lane .wait { top: 38%; height: 24%; border-right: 2px solid var(--dim); }
.lane .copy { border-radius: 50%; outline: 1px solid var(--dim); } .lane .mma { top: 30%; height: 40%; }
.lane .exit { border-right: 3px double var(--dim); }
.lane .fault { top: 0; height: 100%; outline: 2px solid var(--red); background: #d336; z-index: 1; }
.error { border-color: var(--red); } .warning { border-color: #e90; }
</style></head><body>
)";

static std::string escaped(StringRef text) {
  std::string result;
  raw_string_ostream os(result);
  printHTMLEscaped(printable(text), os);
  return result;
}

static std::string percent(uint64_t part, uint64_t whole) {
  return formatv("{0:f3}%",
                 100.0 * double(part) / double(std::max<uint64_t>(whole, 1)));
}

/// Steps of the golden angle keep neighbours apart.
static std::string colorOf(size_t index) {
  return formatv("hsl({0} 65% 76%)", (210 + index * 137) % 360);
}

static void writeFinding(const Finding &finding, raw_ostream &os) {
  StringRef severity = nameOf(finding.severity);
  os << formatv(
      "<div class='finding {0}'><b>{0}: {1}</b> <small>{2}</small>\n{3}",
      severity, escaped(finding.id), escaped(finding.location.str()),
      escaped(finding.message));
  for (const Note &note : finding.notes)
    os << "\n<small>" << escaped(note.location.str()) << "</small> "
       << escaped(note.message);
  if (!finding.fix.empty())
    os << "\n<b>Fix:</b> " << escaped(finding.fix);
  os << "</div>\n";
}

/// The ranges of bytes below the total that no buffer takes, as offset and
/// size.
static std::vector<std::pair<uint64_t, uint64_t>>
paddingOf(std::vector<SmemBuffer> buffers) {
  sort(buffers,
       [](auto &left, auto &right) { return left.offset < right.offset; });
  std::vector<std::pair<uint64_t, uint64_t>> gaps;
  uint64_t end = 0;
  for (const SmemBuffer &buffer : buffers) {
    if (buffer.offset > end)
      gaps.emplace_back(end, buffer.offset - end);
    end = std::max(end, buffer.offset + buffer.size);
  }
  return gaps;
}

namespace {
struct MemoryMap {
  StringRef title, unit;
  std::vector<SmemBuffer> buffers;
  uint64_t total, limit;
};
} // namespace

static MemoryMap mapOfSharedMemory(const KernelReport &kernel) {
  std::optional<Arch> arch = Arch::parse(kernel.arch);
  return {"Shared memory", "bytes", *kernel.smem,
          kernel.dynamicSmemBytes.value_or(0),
          arch && arch->limits() ? arch->limits()->smemBytesPerBlock -
                                       kernel.staticSmemBytes.value_or(0)
                                 : 0};
}

/// PTX tells how many columns there are, and not what they hold.
static MemoryMap mapOfTensorMemory(const KernelReport &kernel) {
  SmemBuffer all{"allocated",     0, *kernel.tmemColumns, kLeastTmemAllocation,
                 kernel.location, {}};
  return {"Tensor memory", "columns", kernel.tmem.value_or(std::vector{all}),
          *kernel.tmemColumns, kTmemColumns};
}

/// Offsets run to the right and program order runs down.
static void writeMemoryMap(const MemoryMap &map, raw_ostream &os) {
  const auto &[title, unit, buffers, total, limit] = map;
  uint64_t padding = 0;
  // A small arena would vanish beside the limit.
  bool showsLimit = total * 2 > limit || limit == kTmemColumns;
  uint64_t width = showsLimit ? std::max(total, limit) : total;
  unsigned steps = 1;
  for (const SmemBuffer &buffer : buffers)
    steps = std::max(steps, buffer.lifetime ? (*buffer.lifetime)[1] : 0);

  os << "<h3>" << title
     << " <small>by offset (across) and lifetime "
        "(down)</small></h3><div class='map'>";
  for (auto [offset, size] : paddingOf(buffers)) {
    os << formatv("<div class='padding' style='left:{0};width:{1}' title='{2} "
                  "{3} of padding'></div>",
                  percent(offset, width), percent(size, width), size, unit);
    padding += size;
  }
  for (auto [index, buffer] : enumerate(buffers)) {
    auto [first, end] = buffer.lifetime.value_or(std::array{0u, steps});
    os << formatv(
        "<div class='box' "
        "style='left:{0};width:{1};top:{2};height:{3};background:{4}' "
        "title=\"{5}: {6} {8} at {7}\">{5}</div>\n",
        percent(buffer.offset, width), percent(buffer.size, width),
        percent(first, steps), percent(end - first, steps), colorOf(index),
        escaped(buffer.name), buffer.size, buffer.offset, unit);
  }
  if (showsLimit)
    os << "<div class='limit' style='width:" << percent(limit, width)
       << "'></div>";
  os << formatv("</div><div class='axis'><span>0</span><span>{0:N} {4} used, "
                "{1:N} of them padding; "
                "the limit is {2:N}</span><span>{3:N}</span></div>\n",
                total, padding, limit, width, unit);

  os << "<p><table><tr><th>buffer<th>offset<th>" << unit
     << "<th>alignment<th>source\n";
  for (auto [index, buffer] : enumerate(buffers))
    os << formatv(
        "<tr><td><span class='swatch' style='background:{0}'></span>{1}"
        "<td>{2:N}<td>{3:N}<td>{4}<td><small>{5}</small>\n",
        colorOf(index), escaped(buffer.name), buffer.offset, buffer.size,
        buffer.alignment, escaped(buffer.location.str()));
  os << "</table>\n";
}

static void writeRegisterPool(ArrayRef<std::vector<unsigned>> warpgroups,
                              raw_ostream &os) {
  unsigned entry = warpgroups.front().front();
  os << formatv("<h3>Register pool <small>{0} x {1} = {2}; the dashed line is "
                "the entry count"
                "</small></h3><table>\n",
                warpgroups.size(), entry, warpgroups.size() * entry);
  for (auto [index, counts] : enumerate(warpgroups)) {
    unsigned held =
        counts.size() > 1 ? *max_element(drop_begin(counts)) : entry;
    os << formatv("<tr><th>warpgroup {0}<td><div class='pool'><div class='box' "
                  "style='width:{1};background:{2}'></div><div class='limit' "
                  "style='width:{3}'>"
                  "</div></div><td>{4}\n",
                  index, percent(held, kMaxRegisterCount),
                  colorOf(held > entry), percent(entry, kMaxRegisterCount),
                  joinNumbers(counts, " &rarr; "));
  }
  os << "</table>\n";
}

/// Time runs to the right, and each barrier has a colour.
static void writeTimeline(ArrayRef<TimelineLane> lanes, raw_ostream &os) {
  unsigned steps = 1;
  for (const TimelineLane &lane : lanes)
    for (const TimelineMark &mark : lane.marks)
      steps = std::max(steps, mark.end);
  os << "<h3>One run <small>thin bars wait, tall ones arrive, round ones copy, "
        "grey ones "
        "multiply, and red is the fault</small></h3><table class='lanes'>\n";
  MapVector<StringRef, std::string> colors;
  for (const TimelineLane &lane : lanes) {
    os << "<tr><th>" << escaped(lane.name) << "<td><div class='lane'>";
    for (const TimelineMark &mark : lane.marks) {
      std::string fill =
          mark.kind == TimelineMark::Fault || mark.kind == TimelineMark::Exit
              ? ""
          : mark.barrier.empty()
              ? ";background:var(--dim)"
              : ";background:" +
                    colors.try_emplace(mark.barrier, colorOf(colors.size()))
                        .first->second;
      os << formatv("<div class='{0}' style='left:{1};width:{2}{3}' "
                    "title=\"{0}: {4}\"></div>\n",
                    nameOf(mark.kind), percent(mark.begin, steps),
                    percent(mark.end - mark.begin, steps), fill,
                    escaped(mark.barrier + (mark.barrier.empty() ? "" : ", ") +
                            mark.text));
    }
    os << "</div>\n";
  }
  os << "</table><p><small>\n";
  for (const auto &[barrier, color] : colors)
    os << formatv(
        "<span class='swatch' style='background:{0}'></span>{1} &emsp;\n",
        color, escaped(barrier));
  os << "</small>\n";
}

static void writeKernel(const KernelReport &kernel, raw_ostream &os) {
  os << "<h2>" << escaped(readableName(kernel.name)) << " <small>"
     << escaped(kernel.arch + ", " + kernel.file) << "</small></h2>\n<table>";
  for (const auto &[label, value] : describeFigures(kernel))
    os << "<tr><th>" << label << "<td>" << escaped(value) << "\n";
  os << "</table>\n";
  if (kernel.sync && !kernel.sync->timeline.empty())
    writeTimeline(kernel.sync->timeline, os);
  if (kernel.smem && !kernel.smem->empty())
    writeMemoryMap(mapOfSharedMemory(kernel), os);
  if (kernel.tmemColumns.value_or(0))
    writeMemoryMap(mapOfTensorMemory(kernel), os);
  const auto &warpgroups = kernel.setmaxnreg.warpgroups;
  if (!warpgroups.empty() && !warpgroups.front().empty())
    writeRegisterPool(warpgroups, os);
}

static void writeTitle(const Report &report, raw_ostream &os) {
  os << kHead << "<h1>kopt: " << (report.ok() ? "passed" : "failed")
     << " <small>";
  if (report.diagnostics.empty())
    os << "with no findings";
  os << "</small></h1>\n";
}

void kopt::writeBriefHtml(const Report &report, raw_ostream &os) {
  writeTitle(report, os);
  os << "<table>";
  for (auto [index, row] : enumerate(summariseKernels(report))) {
    os << "\n<tr>";
    for (const std::string &cell : row)
      os << (index ? "<td>" : "<th>") << escaped(cell);
  }
  os << "</table>\n<p><small>" << counted(report.kernels.size(), "kernel")
     << "; --all draws each, and --kernel takes a name or an @tag</small>\n";
  for (const FindingGroup &group : groupFindings(report)) {
    os << "<h2>" << escaped(group.worst.id) << " <small>" << group.extent
       << "</small></h2>\n";
    writeFinding(group.worst, os);
    for (const std::string &other : group.others)
      os << "<div>" << escaped(other) << "</div>\n";
  }
  os << "</body></html>\n";
}

void kopt::writeHtml(const Report &report, raw_ostream &os) {
  writeTitle(report, os);
  for (const Finding &finding : report.diagnostics)
    writeFinding(finding, os);
  for (const KernelReport &kernel : report.kernels)
    writeKernel(kernel, os);
  os << "</body></html>\n";
}
