//===- Catalogue.h - The cause, cost and cure of each finding -------------===//

#ifndef KOPT_LIB_REPORT_CATALOGUE_H
#define KOPT_LIB_REPORT_CATALOGUE_H

#include "kopt/Report/Report.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Twine.h"

namespace kopt {

struct Crash;

/// A finding's id, or a cause of `invalid-input`. A finding made from a cause
/// has the id `invalid-input`.
enum class Rule {
#define RULE(name, ...) name,
#include "Report/Rules.def"
#define CAUSE(name, ...) name,
#include "Report/InputCauses.def"
};

struct RuleInfo {
  llvm::StringLiteral id;
  Severity severity;
  bool allowable;
  llvm::StringLiteral cause, cost, cure;
};

enum class NoteKind {
#define NOTE(name, ...) name,
#include "Report/PtxasNotes.def"
};

struct PtxasNoteInfo {
  NoteKind kind;
  /// Every code that the message has had, with the usual one first.
  llvm::StringLiteral codes;
  Rule rule;
  llvm::StringLiteral text, cause, cure;

  llvm::StringRef usualCode() const { return codes.split(' ').first; }
};

llvm::ArrayRef<RuleInfo> allRules();
const RuleInfo *findRule(llvm::StringRef id);
inline llvm::StringRef idOf(Rule rule) { return allRules()[size_t(rule)].id; }

const PtxasNoteInfo &infoOf(NoteKind kind);
/// Null for a message that kopt does not know.
const PtxasNoteInfo *classifyPtxasMessage(llvm::StringRef message);

/// A finding with the rule's id and default severity.
Finding makeFinding(Rule rule, SourceLocation location,
                    const llvm::Twine &message, const llvm::Twine &fix = "");

/// Applies --allow and --deny. `deny` wins.
void applyPolicy(Finding &finding, llvm::ArrayRef<std::string> allow,
                 llvm::ArrayRef<std::string> deny);

/// Explains a finding id, a cause or a ptxas code. False if there is no such
/// entry.
bool explain(llvm::StringRef idOrCode, llvm::raw_ostream &os);
void writeCatalogueMarkdown(llvm::raw_ostream &os);

llvm::StringRef nearestRuleId(llvm::StringRef word);

/// A finding that travels as an llvm::Error.
class FindingError : public llvm::ErrorInfo<FindingError> {
public:
  static char ID;
  explicit FindingError(Finding finding) : finding(std::move(finding)) {}
  void log(llvm::raw_ostream &os) const override { os << finding.message; }
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  Finding finding;
};

llvm::Error makeError(Rule rule, SourceLocation location,
                      const llvm::Twine &message, const llvm::Twine &fix = "");

/// For work that was cancelled.
llvm::Error makeCancelledError();

/// The error is located at the crash, or at `file` if that location is unknown.
llvm::Error makeError(const Crash &crash, llvm::StringRef file);

/// Returns the finding in `error`. An error that carries none becomes a finding
/// with the rule `plain`, located at `fallback`.
Finding toFinding(llvm::Error error, const SourceLocation &fallback = {},
                  Rule plain = Rule::MalformedFile);
/// A report that holds only `error`.
Report toReport(llvm::Error error, const SourceLocation &fallback = {});

} // namespace kopt

#endif // KOPT_LIB_REPORT_CATALOGUE_H
