//===- Diagnostics.cpp - Findings in a compiler's form --------------------===//

#include "Report/Names.h"
#include "Support/Files.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/WithColor.h"

using namespace kopt;
using namespace llvm;

namespace {

/// Prints the source line under a diagnostic, reading each file once.
class SourceQuoter {
public:
  void quote(const SourceLocation &location, raw_ostream &os) {
    constexpr size_t kLongestQuoted = 240;
    if (!location.line || !location.column)
      return;
    ArrayRef<std::string> lines = linesOf(location.file);
    if (location.line > lines.size())
      return;
    StringRef line = lines[location.line - 1];
    if (line.size() > kLongestQuoted || location.column > line.size() + 1)
      return;
    os << printable(line) << "\n";
    for (char c : line.take_front(location.column - 1))
      os << (c == '\t' ? c : ' ');
    WithColor(os, raw_ostream::GREEN, /*Bold=*/true) << "^\n";
  }

private:
  ArrayRef<std::string> linesOf(StringRef path) {
    auto [entry, isNew] = files.try_emplace(path);
    if (!isNew || !sys::fs::is_regular_file(path))
      return entry->second;
    if (std::optional<std::string> text =
            expectedToOptional(readTextFile(path)))
      for (StringRef line : split(*text, '\n'))
        entry->second.push_back(line.str());
    return entry->second;
  }

  StringMap<std::vector<std::string>> files;
};

} // namespace

static void writeHeading(const SourceLocation &location, StringRef label,
                         HighlightColor color, raw_ostream &os) {
  WithColor(os, raw_ostream::SAVEDCOLOR, /*Bold=*/true)
      << (location.file.empty() ? "kopt" : printable(location.str())) << ": ";
  WithColor(os, color) << label << ": ";
}

void kopt::writeDiagnostics(const Report &report, raw_ostream &os) {
  constexpr HighlightColor colors[] = {
      HighlightColor::Error, HighlightColor::Warning, HighlightColor::Remark};
  SourceQuoter sources;
  for (const Finding &finding : report.diagnostics) {
    writeHeading(finding.location, nameOf(finding.severity),
                 colors[size_t(finding.severity)], os);
    os << printable(finding.message) << " [" << finding.id << "]\n";
    sources.quote(finding.location, os);
    for (const Note &note : finding.notes) {
      writeHeading(note.location, "note", HighlightColor::Note, os);
      os << printable(note.message) << "\n";
    }
    if (!finding.fix.empty())
      os << "  fix: " << printable(finding.fix) << "\n";
    if (!finding.cause.empty())
      os << "  see: kopt explain " << printable(finding.cause) << "\n";
  }
}
