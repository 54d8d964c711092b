//===- Sarif.cpp - Findings as SARIF 2.1.0, for code scanning -------------===//

#include "Report/Catalogue.h"
#include "Report/Names.h"

#include "llvm/Support/JSON.h"

using namespace kopt;
using namespace llvm;

static json::Object textOf(StringRef text) {
  return json::Object{{"text", validUtf8(text)}};
}

static std::string uriOf(StringRef path) {
  std::string uri = path.starts_with("/") ? "file://" : "";
  for (char c : path)
    uri += isAlnum(c) || StringRef("/-._~").contains(c)
               ? std::string(1, c)
               : "%" + toHex(StringRef(&c, 1));
  return uri;
}

static json::Object locationOf(const SourceLocation &location) {
  json::Object physical{
      {"artifactLocation", json::Object{{"uri", uriOf(location.file)}}}};
  if (location.line)
    physical["region"] =
        json::Object{{"startLine", location.line},
                     {"startColumn", std::max(location.column, 1u)}};
  return json::Object{{"physicalLocation", std::move(physical)}};
}

static json::Object resultOf(const Finding &finding) {
  json::Array locations, related;
  if (!finding.location.file.empty())
    locations.push_back(locationOf(finding.location));
  for (const Note &note : finding.notes) {
    json::Object entry =
        note.location.file.empty() ? json::Object() : locationOf(note.location);
    entry["id"] = int64_t(related.size());
    entry["message"] = textOf(note.message);
    related.push_back(std::move(entry));
  }
  StringRef level =
      finding.severity == Severity::Remark ? "note" : nameOf(finding.severity);
  std::string fix = finding.fix.empty() ? "" : "\nFix: " + finding.fix;
  return json::Object{{"ruleId", finding.id},
                      {"level", level},
                      {"message", textOf(finding.message + fix)},
                      {"locations", std::move(locations)},
                      {"relatedLocations", std::move(related)}};
}

void kopt::writeSarif(const Report &report, raw_ostream &os) {
  json::Array rules, results;
  for (const RuleInfo &rule : allRules())
    rules.push_back(json::Object{{"id", rule.id},
                                 {"shortDescription", textOf(rule.cause)},
                                 {"fullDescription", textOf(rule.cost)},
                                 {"help", textOf(rule.cure)}});
  for (const Finding &finding : report.diagnostics)
    results.push_back(resultOf(finding));

  json::Object driver{
      {"name", "kopt"}, {"version", KOPT_VERSION}, {"rules", std::move(rules)}};
  json::Object run{{"tool", json::Object{{"driver", std::move(driver)}}},
                   {"results", std::move(results)}};
  json::OStream(os, /*IndentSize=*/1)
      .value(json::Object{{"version", "2.1.0"},
                          {"runs", json::Array{std::move(run)}}});
  os << "\n";
}
