//===- Findings.cpp - Findings as MLIR diagnostics, and back --------------===//

#include "Dialect/Analysis/Findings.h"

#include "Dialect/IR/Attributes.h"
#include "Report/Json.h"

using namespace kopt;
using namespace mlir;

SourceLocation kopt::toSourceLocation(Location location) {
  auto range = location->findInstanceOf<FileLineColRange>();
  if (!range)
    return {};
  return {range.getFilename().str(), range.getStartLine(),
          range.getStartColumn()};
}

Location kopt::toLocation(MLIRContext *context,
                          const SourceLocation &location) {
  if (location.file.empty())
    return UnknownLoc::get(context);
  return FileLineColLoc::get(context, location.file, location.line,
                             location.column);
}

Reporter::Reporter(Operation *anchor) : context(anchor->getContext()) {
  for (Operation *op = anchor; op; op = op->getParentOp())
    for (auto [name, ids] : {std::pair(kAllowAttr, &allow), {kDenyAttr, &deny}})
      if (auto list = op->getAttrOfType<ArrayAttr>(name))
        for (Attribute entry : list)
          if (auto id = dyn_cast<StringAttr>(entry))
            ids->push_back(id.str());
}

void Reporter::applyPolicyTo(Finding &finding) const {
  applyPolicy(finding, allow, deny);
}

void Reporter::emit(Finding finding) {
  applyPolicyTo(finding);
  if (finding.kernel.empty())
    finding.kernel = kernel;
  errorCount += finding.severity == Severity::Error;
  constexpr DiagnosticSeverity kSeverities[] = {DiagnosticSeverity::Error,
                                                DiagnosticSeverity::Warning,
                                                DiagnosticSeverity::Remark};
  Diagnostic diagnostic(toLocation(context, finding.location),
                        kSeverities[size_t(finding.severity)]);
  diagnostic << finding.message + " [" + finding.id + "]" +
                    (finding.fix.empty() ? "" : "; fix: " + finding.fix);
  for (const Note &note : finding.notes)
    diagnostic.attachNote(toLocation(context, note.location))
        << Twine(note.message);

  // The whole finding rides along, for a handler that wants more than text.
  std::string json = toJson({"", "", {}, {std::move(finding)}});
  diagnostic.getMetadata().emplace_back(
      Attribute(StringAttr::get(context, json)));
  context->getDiagEngine().emit(std::move(diagnostic));
}

void Reporter::emit(llvm::Error error, Location fallback) {
  emit(toFinding(std::move(error), toSourceLocation(fallback)));
}

LogicalResult Reporter::emit(Rule rule, Location location, const Twine &message,
                             const Twine &fix, std::vector<Note> notes) {
  Finding finding = makeFinding(rule, toSourceLocation(location), message, fix);
  finding.notes = std::move(notes);
  emit(std::move(finding));
  return failure();
}

/// Upstream's messages can quote a whole op, regions and all.
static std::string shortened(StringRef message) {
  constexpr size_t kLongest = 600;
  StringRef line = message.split('\n').first.take_front(kLongest);
  return (line + (line.size() < message.rtrim().size() ? " ..." : "")).str();
}

Finding kopt::toFinding(Diagnostic &diagnostic) {
  for (const DiagnosticArgument &argument : diagnostic.getMetadata())
    if (argument.getKind() ==
        DiagnosticArgument::DiagnosticArgumentKind::Attribute)
      if (auto json = dyn_cast<StringAttr>(argument.getAsAttribute()))
        if (auto report = llvm::expectedToOptional(readJson(json));
            report && report->diagnostics.size() == 1)
          return std::move(report->diagnostics.front());

  std::string message = diagnostic.str();
  bool isUnsupported = StringRef(message).contains("is not supported on sm_");
  Finding finding = makeFinding(
      isUnsupported ? Rule::UnsupportedOnTarget : Rule::InvalidInput,
      toSourceLocation(diagnostic.getLocation()), shortened(message));
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
    finding.severity = diagnostic.getSeverity() == DiagnosticSeverity::Warning
                           ? Severity::Warning
                           : Severity::Remark;
  for (Diagnostic &note : diagnostic.getNotes())
    if (!StringRef(note.str()).starts_with("see current operation"))
      finding.notes.push_back(
          noteAt(note.getLocation(), shortened(note.str())));
  return finding;
}
