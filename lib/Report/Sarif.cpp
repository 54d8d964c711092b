//===- Sarif.cpp - Findings as SARIF 2.1.0, for code scanning -------------===//

#include "Report/Sarif.h"

#include "Report/Catalogue.h"
#include "Report/Json.h"
#include "Report/Names.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace kopt;
using namespace llvm;

static json::Object textOf(StringRef text) {
  return json::Object{{"text", validUtf8(text)}};
}

/// Code scanning finds a file by its path from the root of the checkout, which
/// is taken to be the current folder.
static std::string uriOf(StringRef file) {
  SmallString<256> whole(file), here;
  std::ignore = sys::fs::make_absolute(whole);
  std::ignore = sys::fs::current_path(here);
  sys::path::remove_dots(whole, /*remove_dot_dot=*/true);
  StringRef path = whole;
  std::string uri = path.consume_front((here + "/").str()) ? "" : "file://";
  for (char c : path)
    uri += isAlnum(c) || StringRef("/-._~").contains(c)
               ? std::string(1, c)
               : "%" + toHex(StringRef(&c, 1));
  return uri;
}

/// Returns the location if its file exists, or else the start of the archive or
/// library that contains the file.
static std::optional<SourceLocation>
inRealFile(const SourceLocation &location) {
  if (sys::fs::is_regular_file(location.file))
    return location;
  for (StringRef file = location.file; file.contains('(');) {
    file = file.rsplit('(').first;
    if (sys::fs::is_regular_file(file))
      return SourceLocation{file.str()};
  }
  return std::nullopt;
}

static json::Object locationOf(const SourceLocation &location) {
  return json::Object{
      {"physicalLocation",
       json::Object{
           {"artifactLocation", json::Object{{"uri", uriOf(location.file)}}},
           {"region",
            json::Object{{"startLine", std::max(location.line, 1u)},
                         {"startColumn", std::max(location.column, 1u)}}}}}};
}

namespace {

/// Gives each finding the nearest location that is in an existing file.
class Locator {
public:
  Locator(const Report &report, ArrayRef<std::string> inputs) {
    for (const KernelReport &kernel : report.kernels) {
      files.try_emplace(kernel.name, kernel.file);
      if (!fallback)
        fallback = inRealFile({kernel.file});
    }
    for (const std::string &input : inputs)
      if (!fallback)
        fallback = inRealFile({input});
  }

  std::optional<SourceLocation> locate(const Finding &finding) const {
    std::optional<SourceLocation> location = inRealFile(finding.location);
    location =
        location ? location : inRealFile({files.lookup(finding.kernel).str()});
    return location ? location : fallback;
  }

private:
  StringMap<StringRef> files;
  std::optional<SourceLocation> fallback;
};

} // namespace

static StringRef levelOf(const Finding &finding) {
  return finding.severity == Severity::Remark ? "note"
                                              : nameOf(finding.severity);
}

/// Prefixes the message with its location if SARIF cannot link to that
/// location.
static std::string messageWithLocation(const SourceLocation &location,
                                       StringRef message) {
  return location.file.empty() || sys::fs::is_regular_file(location.file)
             ? message.str()
             : location.str() + ": " + message.str();
}

static json::Object resultOf(const Finding &finding,
                             const std::optional<SourceLocation> &location) {
  std::string text = messageWithLocation(finding.location, finding.message);
  json::Array related;
  for (const Note &note : finding.notes) {
    std::optional<SourceLocation> other = inRealFile(note.location);
    if (!other || !location) {
      text += "\n" + messageWithLocation(note.location, note.message);
      continue;
    }
    json::Object entry = locationOf(*other);
    entry["id"] = int64_t(related.size());
    entry["message"] = textOf(messageWithLocation(note.location, note.message));
    related.push_back(std::move(entry));
  }
  if (!finding.fix.empty())
    text += "\nFix: " + finding.fix;
  json::Object result{{"level", levelOf(finding)}, {"message", textOf(text)}};
  if (!location) {
    result["associatedRule"] = json::Object{{"id", finding.id}};
    return result;
  }
  result["ruleId"] = finding.id;
  result["locations"] = json::Array{locationOf(*location)};
  result["relatedLocations"] = std::move(related);
  return result;
}

void kopt::writeSarif(const Report &report, raw_ostream &os) {
  writeSarifOf(report, {}, os);
}

void kopt::writeSarifOf(const Report &report, ArrayRef<std::string> inputs,
                        raw_ostream &os) {
  // Code scanning rejects the whole file if any result has no location.
  json::Array rules, results, unlocated;
  for (const RuleInfo &rule : allRules())
    rules.push_back(json::Object{{"id", rule.id},
                                 {"shortDescription", textOf(rule.cause)},
                                 {"fullDescription", textOf(rule.cost)},
                                 {"help", textOf(rule.cure)}});
  Locator locator(report, inputs);
  for (const Finding &finding : report.diagnostics) {
    std::optional<SourceLocation> location = locator.locate(finding);
    (location ? results : unlocated).push_back(resultOf(finding, location));
  }

  json::Object driver{
      {"name", "kopt"}, {"version", KOPT_VERSION}, {"rules", std::move(rules)}};
  json::Object invocation{{"executionSuccessful", report.exitStatus() != 2},
                          {"toolExecutionNotifications", std::move(unlocated)}};
  json::Object run{{"tool", json::Object{{"driver", std::move(driver)}}},
                   {"invocations", json::Array{std::move(invocation)}},
                   {"results", std::move(results)}};
  json::Value log =
      json::Object{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                   {"version", "2.1.0"},
                   {"runs", json::Array{std::move(run)}}};
  os << escapeControls(formatv("{0:1}", log).str()) << "\n";
}
