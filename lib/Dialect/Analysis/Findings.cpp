//===- Findings.cpp - Findings as MLIR diagnostics, and back --------------===//

#include "Dialect/Analysis/Findings.h"

#include "Dialect/IR/Attributes.h"
#include "Support/Guard.h"
#include "kopt/Dialect/IR/Kopt.h"

#include "mlir/IR/Action.h"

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

void kopt::noteWorkOn(Location location) {
  noteWorkOn(location.getAsOpaquePointer(), [](const void *opaque) {
    return toSourceLocation(Location::getFromOpaquePointer(opaque));
  });
}

void kopt::noteWorkIn(MLIRContext &context) {
  if (context.hasActionHandler())
    return;
  context.registerActionHandler(
      [](function_ref<void()> work, const tracing::Action &action) {
        for (IRUnit unit : action.getContextIRUnits())
          if (auto *op = dyn_cast<Operation *>(unit); op && !isa<ModuleOp>(op))
            noteWorkOn(op->getLoc());
        work();
      });
}

Reporter::Reporter(Operation *anchor) : context(anchor->getContext()) {
  context->getOrLoadDialect<KoptDialect>();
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

  // Attach the separate fields, for a handler that needs more than the text.
  diagnostic.getMetadata().emplace_back(Attribute(
      FindingAttr::get(context, finding.id, finding.kernel, finding.ptxasCode,
                       finding.message, finding.fix, finding.cause)));
  context->getDiagEngine().emit(std::move(diagnostic));
}

void Reporter::emit(llvm::Error error, Location fallback) {
  emit(
      toFinding(std::move(error), toSourceLocation(fallback), Rule::InvalidOp));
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

/// MLIR's own diagnostics can be classified only by their text.
static Rule ruleFor(StringRef message, Rule otherwise) {
  if (message.contains("is not supported on sm_"))
    return Rule::UnsupportedOnTarget;
  if (message.starts_with("cannot read this bytecode"))
    return Rule::MalformedFile;
  if (message.contains("op has no attribute '"))
    return Rule::UnknownAttribute;
  return message.contains("' op ") ? Rule::InvalidOp : otherwise;
}

Finding kopt::toFinding(Diagnostic &diagnostic, Rule otherwise) {
  FindingAttr own;
  for (const DiagnosticArgument &argument : diagnostic.getMetadata())
    if (!own && argument.getKind() ==
                    DiagnosticArgument::DiagnosticArgumentKind::Attribute)
      own = dyn_cast<FindingAttr>(argument.getAsAttribute());

  std::string message = diagnostic.str();
  Finding finding = makeFinding(ruleFor(message, otherwise),
                                toSourceLocation(diagnostic.getLocation()),
                                shortened(message));
  if (own)
    finding = {own.getId().str(),        Severity::Error,
               own.getKernel().str(),    finding.location,
               own.getPtxasCode().str(), own.getMessage().str(),
               own.getFix().str(),       {},
               own.getCause().str()};
  else if (finding.id == idOf(Rule::UnsupportedOnTarget) &&
           StringRef(message).contains("nvvm.tcgen05"))
    finding.fix = "MLIR knows only some of the chips that have this op; for "
                  "another, add verifyTarget = false to the #nvvm.target";
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
    finding.severity = diagnostic.getSeverity() == DiagnosticSeverity::Warning
                           ? Severity::Warning
                           : Severity::Remark;
  for (Diagnostic &note : diagnostic.getNotes())
    if (!StringRef(note.str()).starts_with("see current operation"))
      finding.notes.push_back(
          noteAt(note.getLocation(), own ? note.str() : shortened(note.str())));
  return finding;
}

void kopt::forEachKernel(ModuleOp module, Reporter &reporter,
                         function_ref<void(const Kernel &)> visit) {
  WorkScope scope;
  for (const Kernel &kernel : collectKernels(module)) {
    reporter.kernel = kernel.name();
    noteWorkOn(kernel.location());
    visit(kernel);
  }
  reporter.kernel.clear();
}
