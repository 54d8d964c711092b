//===- Fault.cpp - A finding, and the launch that shows it ----------------===//

#include "Report/Html/Sections.h"

using namespace kopt;
using namespace kopt::html;
using namespace llvm;

static void writeLocation(const SourceLocation &location, SourceLines &sources,
                          raw_ostream &os) {
  os << "<small>" << escaped(location.str()) << "</small>";
  if (std::optional<StringRef> line = sources.at(location))
    os << "<code class='source'>" << escaped(line->trim()) << "</code>";
}

void html::writeFinding(const Finding &finding, SourceLines &sources,
                        raw_ostream &os) {
  os << formatv("<div class='finding {0}'><b>{0}: {1}</b><p>{2}</p>",
                nameOf(finding.severity), escaped(finding.id),
                escaped(finding.message));
  writeLocation(finding.location, sources, os);
  for (const Note &note : finding.notes) {
    os << "<div class='note'>" << escaped(note.message) << " ";
    writeLocation(note.location, sources, os);
    os << "</div>";
  }
  if (!finding.fix.empty())
    os << "<p><b>Fix:</b> " << escaped(finding.fix) << "</p>";
  os << "</div>\n";
}

static void writeWarps(ArrayRef<HungWarps> all, SourceLines &sources,
                       raw_ostream &os) {
  constexpr StringLiteral kStates[] = {"stuck", "waiting on stuck warps",
                                       "exited"};
  os << "<h3>Who waits for whom</h3><table class='ruled "
        "warps'><tr><th>warps<th>state<th>waiting for<th>signalled "
        "by<th>where\n";
  for (const HungWarps &warps : all) {
    os << formatv("<tr class='{0}'><td>{1}<td>{2}<td>{3}<td>{4}<td>",
                  nameOf(warps.state), escaped(warps.warps),
                  kStates[warps.state], escaped(warps.awaits),
                  escaped(warps.signallers));
    writeLocation(warps.location, sources, os);
    os << "\n";
  }
  os << "</table>\n";
}

static void writeBarriers(ArrayRef<HungBarrier> barriers, raw_ostream &os) {
  auto writeTable = [&](bool areAwaited) {
    os << "<table class='ruled "
          "barriers'><tr><th>barrier<th>phase<th>arrivals<th>bytes<th>last to "
          "arrive\n";
    for (const HungBarrier &barrier : barriers)
      if (barrier.isAwaited == areAwaited)
        os << formatv(
            "<tr><td>{0}<td>{1}<td>{2} of {3}<td>{4:N} of {5:N}<td>{6}\n",
            escaped(barrier.name), barrier.phase, barrier.arrivals,
            barrier.count, barrier.bytes, barrier.expectedBytes,
            barrier.lastArrival.empty() ? "nobody"
                                        : escaped(barrier.lastArrival));
    os << "</table>\n";
  };
  size_t awaited = count_if(barriers, std::mem_fn(&HungBarrier::isAwaited));
  os << "<h3>The mbarriers at the deadlock</h3>";
  if (awaited)
    writeTable(/*areAwaited=*/true);
  if (awaited == barriers.size())
    return;
  os << "<details><summary>" << counted(barriers.size() - awaited, "mbarrier")
     << " that no warp waits on</summary>";
  writeTable(/*areAwaited=*/false);
  os << "</details>\n";
}

void html::writeWitness(const Witness &witness, SourceLines &sources,
                        raw_ostream &os) {
  const std::optional<Hang> &hang = witness.hang;
  os << "<table class='witness'>";
  if (hang && !hang->counts.empty())
    os << "<tr><th>the counts that disagree<td class='counts'>"
       << escaped(hang->counts) << "\n";
  os << "<tr><th>the smallest launch with the fault<td>"
     << escaped(witness.launch) << "\n";
  if (!witness.cleanLaunch.empty())
    os << "<tr><th>the nearest launch without it<td>"
       << escaped(witness.cleanLaunch) << "\n";
  os << "<tr><th>to check it again<td><code class='command'>"
     << escaped(witness.command) << "</code></table>\n";
  if (hang)
    writeWarps(hang->warps, sources, os);
  if (hang && !hang->barriers.empty())
    writeBarriers(hang->barriers, os);
}
