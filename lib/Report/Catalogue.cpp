//===- Catalogue.cpp - The cause, cost and cure of each finding -----------===//

#include "Report/Catalogue.h"

#include "Report/Names.h"
#include "Support/Guard.h"
#include "Support/IoError.h"
#include "Support/Spelling.h"

using namespace kopt;
using namespace llvm;

static constexpr RuleInfo kRules[] = {
#define RULE(name, id, severity, ...) {id, Severity::severity, __VA_ARGS__},
#include "Report/Rules.def"
};

static constexpr RuleInfo kCauses[] = {
#define CAUSE(name, id, cause, cure)                                           \
  {id, Severity::Error, false, cause, "Nothing is written.", cure},
#include "Report/InputCauses.def"
};

static constexpr PtxasNoteInfo kNotes[] = {
#define NOTE(name, codes, rule, ...)                                           \
  {NoteKind::name, codes, Rule::rule, __VA_ARGS__},
#include "Report/PtxasNotes.def"
};

char FindingError::ID;

ArrayRef<RuleInfo> kopt::allRules() { return kRules; }

const RuleInfo *kopt::findRule(StringRef id) {
  const RuleInfo *found =
      find_if(kRules, [&](auto &rule) { return rule.id == id; });
  return found == std::end(kRules) ? nullptr : found;
}

const PtxasNoteInfo &kopt::infoOf(NoteKind kind) {
  return kNotes[size_t(kind)];
}

const PtxasNoteInfo *kopt::classifyPtxasMessage(StringRef message) {
  // A wrapped line gains or loses a space.
  auto withoutSpaces = [](StringRef text) {
    return join(split(text, ' '), "");
  };
  std::string letters = withoutSpaces(message);
  const PtxasNoteInfo *found = find_if(kNotes, [&](auto &note) {
    return StringRef(letters).contains(withoutSpaces(note.text));
  });
  return found == std::end(kNotes) ? nullptr : found;
}

Finding kopt::makeFinding(Rule rule, SourceLocation location,
                          const Twine &message, const Twine &fix) {
  assert(rule != Rule::InvalidInput && "name its cause instead");
  Finding finding;
  if (size_t(rule) >= std::size(kRules)) {
    finding.cause = kCauses[size_t(rule) - std::size(kRules)].id.str();
    rule = Rule::InvalidInput;
  }
  finding.id = idOf(rule).str();
  finding.severity = kRules[size_t(rule)].severity;
  finding.location = std::move(location);
  finding.message = message.str();
  finding.fix = fix.str();
  return finding;
}

void kopt::applyPolicy(Finding &finding, ArrayRef<std::string> allow,
                       ArrayRef<std::string> deny) {
  const RuleInfo *rule = findRule(finding.id);
  if (is_contained(deny, finding.id))
    finding.severity = Severity::Error;
  else if (finding.id == idOf(Rule::SyncUnproven) &&
           is_contained(allow, finding.id))
    finding.severity = Severity::Remark;
  else if (rule && rule->allowable && finding.severity == Severity::Error &&
           is_contained(allow, finding.id))
    finding.severity = Severity::Warning;
}

static std::string asSentence(StringRef clause) {
  return toUpper(clause.front()) + clause.drop_front().str() + ".";
}

static void writeEntry(raw_ostream &os, bool markdown, const Twine &title,
                       StringRef cause, StringRef cost, StringRef cure) {
  os << (markdown ? "\n### " : "") << title << "\n\n";
  for (auto [label, text] :
       {std::pair("Cause", cause), {"Cost", cost}, {"Cure", cure}})
    os << (markdown ? "- " : "  ") << label << ": " << text << "\n";
}

static void writeEntry(raw_ostream &os, bool markdown, const RuleInfo &rule) {
  writeEntry(os, markdown, rule.id + " (" + nameOf(rule.severity) + ")",
             rule.cause, rule.cost, rule.cure);
}

static void writeCause(raw_ostream &os, bool markdown, const RuleInfo &cause) {
  writeEntry(os, markdown, cause.id + " (" + idOf(Rule::InvalidInput) + ")",
             cause.cause, cause.cost, cause.cure);
}

static void writeEntry(raw_ostream &os, bool markdown,
                       const PtxasNoteInfo &note) {
  StringRef cost = note.rule == Rule::PtxasNote
                       ? "ptxas puts the added instruction where it is safe, "
                         "which may limit how much work overlaps the wgmma."
                       : kRules[size_t(note.rule)].cost;
  writeEntry(os, markdown,
             join(split(note.codes, ' '), ", ") + " (" + idOf(note.rule) + ")",
             asSentence(note.cause), cost, asSentence(note.cure));
}

bool kopt::explain(StringRef idOrCode, raw_ostream &os) {
  if (const RuleInfo *rule = findRule(idOrCode.lower())) {
    writeEntry(os, /*markdown=*/false, *rule);
    if (rule->id == idOf(Rule::InvalidInput))
      for (const RuleInfo &cause : kCauses)
        os << "    " << cause.id << "\n";
    return true;
  }
  for (const RuleInfo &cause : kCauses) {
    if (idOrCode.equals_insensitive(cause.id)) {
      writeCause(os, /*markdown=*/false, cause);
      return true;
    }
  }
  std::string code = "C" + idOrCode.trim("()").ltrim("cC").str();
  bool found = false;
  for (const PtxasNoteInfo &note : kNotes) {
    if (!is_contained(split(note.codes, ' '), code))
      continue;
    if (std::exchange(found, true))
      os << "\n";
    writeEntry(os, /*markdown=*/false, note);
  }
  return found;
}

void kopt::writeCatalogueMarkdown(raw_ostream &os) {
  os << "<!-- Generated by `./dev docs` from lib/Report/*.def. -->\n\n"
        "# Findings\n\n"
        "`kopt explain ID` prints one entry. `--allow ID` lowers an error to a "
        "warning and `--deny ID` raises a warning to an error.\n\n## Ids\n";
  for (const RuleInfo &rule : kRules) {
    writeEntry(os, /*markdown=*/true, rule);
    if (!rule.allowable)
      os << "- `--allow` has no effect on it.\n";
  }
  os << "\n## Causes of invalid input\n\nEach `invalid-input` finding has one "
        "of these as its `cause`.\n";
  for (const RuleInfo &cause : kCauses)
    writeCause(os, /*markdown=*/true, cause);
  os << "\n## ptxas codes\n\nkopt recognises a note by its text, because "
        "codes change their meaning between ptxas versions.\n";
  for (const PtxasNoteInfo &note : kNotes)
    if (!note.codes.empty())
      writeEntry(os, /*markdown=*/true, note);
}

StringRef kopt::nearestRuleId(StringRef word) {
  SmallVector<StringRef> ids;
  for (const RuleInfo &rule : kRules)
    ids.push_back(rule.id);
  return nearestSpelling(word, ids);
}

Error kopt::makeError(Rule rule, SourceLocation location, const Twine &message,
                      const Twine &fix) {
  return make_error<FindingError>(
      makeFinding(rule, std::move(location), message, fix));
}

Error kopt::makeCancelledError() {
  return makeError(Rule::ToolchainFailed, {}, "the work was cancelled");
}

Error kopt::makeError(const Crash &crash, StringRef file) {
  if (crash.neverStarted)
    return makeError(Rule::ToolchainFailed, {}, crash.message,
                     "raise the limit on address space (ulimit -v) or on "
                     "processes (ulimit -u)");
  return makeError(Rule::CompilerCrash,
                   crash.location.file.empty() ? SourceLocation{file.str()}
                                               : crash.location,
                   "kopt cannot go on from here: " +
                       StringRef(crash.message).split('\n').first);
}

Finding kopt::toFinding(Error error, const SourceLocation &fallback,
                        Rule plain) {
  Finding finding;
  handleAllErrors(
      std::move(error),
      [&](FindingError &carried) { finding = std::move(carried.finding); },
      [&](const IoError &io) {
        Rule rule = io.kind == IoError::Unreadable  ? Rule::InvalidUsage
                    : io.kind == IoError::Malformed ? Rule::MalformedFile
                                                    : Rule::ToolchainFailed;
        finding = makeFinding(rule, io.location, io.text, io.fix);
      },
      [&](const ErrorInfoBase &other) {
        finding = makeFinding(plain, fallback, other.message());
      });
  return finding;
}

Report kopt::toReport(Error error, const SourceLocation &fallback) {
  Report report;
  report.diagnostics.push_back(toFinding(std::move(error), fallback));
  return report;
}
