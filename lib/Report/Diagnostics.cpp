//===- Diagnostics.cpp - Printing findings as a compiler would ------------===//

#include "Report/Names.h"
#include "Report/SourceLines.h"
#include "Report/Summary.h"

#include "llvm/Support/WithColor.h"

using namespace kopt;
using namespace llvm;

static void quote(const SourceLocation &location, SourceLines &sources,
                  raw_ostream &os) {
  std::optional<StringRef> line = sources.at(location);
  if (!line)
    return;
  os << replaceControls(*line, [](unsigned c) {
    return c == '\t' ? "\t" : "?";
  }) << "\n";
  for (char c : line->take_front(location.column - 1))
    os << (c == '\t' ? c : ' ');
  WithColor(os, raw_ostream::GREEN, /*Bold=*/true) << "^\n";
}

static void writeHeading(const SourceLocation &location, StringRef label,
                         HighlightColor color, raw_ostream &os) {
  WithColor(os, raw_ostream::SAVEDCOLOR, /*Bold=*/true)
      << (location.file.empty() ? "kopt" : printable(location.str())) << ": ";
  WithColor(os, color) << label << ": ";
}

static HighlightColor colorOf(Severity severity) {
  constexpr HighlightColor colors[] = {
      HighlightColor::Error, HighlightColor::Warning, HighlightColor::Remark};
  return colors[size_t(severity)];
}

static void writeFinding(const Finding &finding, SourceLines &sources,
                         raw_ostream &os) {
  writeHeading(finding.location, nameOf(finding.severity),
               colorOf(finding.severity), os);
  os << printable(finding.message) << " [" << printable(finding.id) << "]\n";
  quote(finding.location, sources, os);
  for (const Note &note : finding.notes) {
    writeHeading(note.location, "note", HighlightColor::Note, os);
    os << printable(note.message) << "\n";
  }
  if (!finding.fix.empty())
    os << "  fix: " << printable(finding.fix) << "\n";
  if (!finding.cause.empty())
    os << "  see: kopt explain " << printable(finding.cause) << "\n";
}

void kopt::writeDiagnostics(const Report &report, raw_ostream &os) {
  SourceLines sources;
  for (const Finding &finding : report.diagnostics)
    writeFinding(finding, sources, os);
}

static void writeWrapped(const Twine &text, raw_ostream &os) {
  constexpr size_t kWidth = 140;
  std::string safe = printable(text.str());
  size_t column = 1;
  os << " ";
  for (StringRef word : split(safe, ' ')) {
    if (column + word.size() >= kWidth) {
      os << "\n   ";
      column = 3;
    }
    os << " " << word;
    column += 1 + word.size();
  }
  os << "\n";
}

void kopt::writeBriefDiagnostics(const Report &report, raw_ostream &os) {
  for (const auto &[worst, extent, others] : groupFindings(report)) {
    WithColor(os, colorOf(worst.severity)) << nameOf(worst.severity) << ": ";
    os << extent << " [" << printable(worst.id) << "]\n";
    writeWrapped(worst.location.str() +
                     (worst.location.file.empty() ? "" : ": ") + worst.message,
                 os);
    for (const std::string &other : others)
      writeWrapped(other, os);
    if (!worst.fix.empty())
      writeWrapped("fix: " + worst.fix, os);
  }
}
