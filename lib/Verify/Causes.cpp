//===- Causes.cpp - Explaining ptxas's messages at the op they concern ----===//

#include "Verify/Causes.h"

#include "Ptx/PtxModel.h"
#include "Report/Names.h"
#include "Verify/Cures.h"
#include "Verify/KernelProofs.h"

#include "llvm/Support/FormatVariadic.h"

using namespace kopt;
using namespace llvm;

/// The widest instruction that can run from `start` on, before any setmaxnreg.
static const PtxInstruction *widestFrom(const PtxFunction &function,
                                        unsigned start) {
  const PtxInstruction *widest = nullptr;
  for (unsigned index :
       function.reachableFrom(start, [](const PtxInstruction &next) {
         return next.is("setmaxnreg");
       }))
    if (function.body[index].widestVector() >
        (widest ? widest->widestVector() : 0))
      widest = &function.body[index];
  return widest;
}

/// Moves the finding to the setmaxnreg that was measured to be too low, and
/// returns its count.
static std::optional<unsigned> blameLowCount(Finding &finding,
                                             const PtxFunction &kernel,
                                             const Evidence &evidence) {
  const PtxModule &ptx = *evidence.ptx;
  for (const PtxFunction *function : ptx.callTreeOf(kernel)) {
    for (auto [index, op] : enumerate(function->body)) {
      unsigned least = evidence.trials.leastCounts.lookup(&op);
      if (!least)
        continue;
      unsigned count = op.asRegisterChange()->count;
      finding.location = ptx.locationOf(op);
      finding.notes.clear();
      if (const PtxInstruction *widest = widestFrom(*function, index + 1))
        finding.notes.push_back(
            {ptx.locationOf(*widest),
             formatv(
                 "this {0} has a vector of {1} registers, and runs with {2}",
                 widest->mnemonic, widest->widestVector(), count)});
      finding.fix =
          formatv("raise this count from {0} to {1}, the least that "
                  "ptxas accepts, or move the instruction to a larger role",
                  count, least);
      return count;
    }
  }
  return std::nullopt;
}

/// The first call for which `matches` holds, given its callee's name.
static const PtxInstruction *findCall(
    const PtxFunction &kernel, const PtxModule &ptx,
    function_ref<bool(const PtxFunction &caller, StringRef callee)> matches) {
  for (const PtxFunction *function : ptx.callTreeOf(kernel))
    for (const PtxInstruction &instruction : function->body)
      if (!instruction.callee().empty() &&
          matches(*function, instruction.callee()))
        return &instruction;
  return nullptr;
}

static const PtxInstruction *findAnyCall(const PtxFunction &kernel,
                                         const PtxModule &ptx) {
  return findCall(kernel, ptx, [](auto &, StringRef) { return true; });
}

/// An indirect, external or recursive call.
static const PtxInstruction *findOpaqueCall(const PtxFunction &kernel,
                                            const PtxModule &ptx) {
  return findCall(kernel, ptx, [&](const PtxFunction &caller, StringRef name) {
    const PtxFunction *callee = ptx.findFunction(name);
    return callee ? is_contained(ptx.callTreeOf(*callee), &caller)
                  : !isSystemCall(name);
  });
}

/// The reasons that can apply to the kernel, in the order that ptxas tests
/// them.
static SmallVector<NoteKind> suspectedCauses(const PtxFunction &kernel,
                                             const Evidence &evidence) {
  SmallVector<NoteKind> causes;
  if (evidence.ptx->isDebug)
    causes.push_back(NoteKind::Debug);
  if (evidence.cubin->relocatable)
    causes.push_back(NoteKind::Relocatable);
  LaunchBounds bounds = boundsOf(kernel, evidence);
  if (!kernel.bounds.block)
    bounds.block.reset();
  if (!bounds.determineEntryCount())
    causes.push_back(NoteKind::NoEntryCount);
  if (findOpaqueCall(kernel, *evidence.ptx))
    causes.push_back(NoteKind::ExternCall);
  return causes;
}

static const PtxasMessage *findRemovalNote(const PtxFunction &kernel,
                                           const Evidence &evidence) {
  if (!evidence.log)
    return nullptr;
  SmallVector<NoteKind> order{NoteKind::Debug, NoteKind::Relocatable};
  append_range(order, suspectedCauses(kernel, evidence));
  if (findAnyCall(kernel, *evidence.ptx))
    order.push_back(NoteKind::ExternCall);
  order.append({NoteKind::CountTooLow, NoteKind::ExternCall,
                NoteKind::NoEntryCount, NoteKind::DroppedOtherwise});
  for (NoteKind kind : order)
    for (const PtxasMessage &message : evidence.log->messages)
      if (message.known && message.known->kind == kind)
        return &message;
  return nullptr;
}

Finding kopt::explainRemoval(const PtxFunction &kernel,
                             ArrayRef<RegisterRequest> missing,
                             const Evidence &evidence) {
  const PtxModule &ptx = *evidence.ptx;
  PtxasMessage cause;
  cause.text = "there is no log to say why";
  if (const PtxasMessage *note = findRemovalNote(kernel, evidence)) {
    cause = *note;
  } else if (SmallVector<NoteKind> causes = suspectedCauses(kernel, evidence);
             !causes.empty()) {
    cause.known = &infoOf(causes.front());
    cause.code = cause.known->usualCode().str();
  }

  Finding finding =
      makeFinding(Rule::SetmaxnregDropped, missing.front().location,
                  formatv("ptxas removed setmaxnreg from '{0}': {1}",
                          readableName(kernel.name), causeOf(cause, evidence)),
                  cause.known ? cureOf(cause, evidence)
                              : "run `kopt check` on the PTX, which assembles "
                                "it and reads the log");
  finding.ptxasCode = cause.code;
  for (const RegisterRequest &request : missing)
    finding.notes.push_back(
        {request.location,
         "'" + request.change.str() + "' is not in the machine code"});
  if (cause.known && cause.known->kind == NoteKind::CountTooLow)
    blameLowCount(finding, kernel, evidence);
  if (cause.known && cause.known->kind == NoteKind::ExternCall) {
    const PtxInstruction *call = findOpaqueCall(kernel, ptx);
    call = call ? call : findAnyCall(kernel, ptx);
    if (call)
      finding.notes.push_back({ptx.locationOf(*call), "the call is here"});
  }
  return finding;
}

static const PtxInstruction *findFirstWgmma(const PtxFunction &kernel,
                                            const PtxModule &ptx) {
  for (const PtxFunction *function : ptx.callTreeOf(kernel))
    for (const PtxInstruction &instruction : function->body)
      if (instruction.isWgmma())
        return &instruction;
  return nullptr;
}

/// Says which op and which count are at fault. ptxas's own text names others.
static void explainRegisterFailure(Finding &finding,
                                   const PtxasMessage &message,
                                   const PtxFunction &kernel,
                                   const PtxInstruction *op,
                                   const Evidence &evidence) {
  unsigned entryCount =
      checkPtxPool(*buildModel(*evidence.ptx, kernel), kernel, evidence)
          .entryCount;
  if (message.known->kind == NoteKind::DeallocAboveEntry) {
    if (op && op->asRegisterChange())
      finding.message +=
          formatv("; this one asks for {0}, and the kernel starts with {1}",
                  op->asRegisterChange()->count, entryCount);
    return;
  }
  if (std::optional<unsigned> count =
          blameLowCount(finding, kernel, evidence)) {
    finding.message = formatv("ptxas: one instruction needs more than the {0} "
                              "registers that this op leaves it ({1})",
                              *count, message.code);
    return;
  }
  if (!op)
    for (const PtxInstruction &other : kernel.body)
      if (other.widestVector() > (op ? op->widestVector() : 0))
        op = &other;
  if (!op)
    return;
  finding.location = evidence.ptx->locationOf(*op);
  StringRef asked = StringRef(message.text)
                        .split("register target of ")
                        .second.take_while(isDigit);
  finding.message += formatv("; the kernel starts with {0}", entryCount);
  if (!asked.empty())
    finding.message +=
        formatv(", and ptxas asks for {0} for this {1}", asked, op->mnemonic);
}

/// Points the finding at the PTX that the message is about.
static void locateInPtx(Finding &finding, const PtxasMessage &message,
                        const Evidence &evidence) {
  const PtxModule &ptx = *evidence.ptx;
  const PtxInstruction *op = ptx.instructionAt(message.ptxLine);
  const PtxFunction *function = ptx.findFunction(message.function);
  if (!function && message.ptxLine)
    function = ptx.functionAt(message.ptxLine);
  if (!function && isAbout(message, Rule::PtxasFailed) &&
      !message.known->cause.empty() && ptx.functions.size() == 1)
    function = &ptx.functions.front();
  StringRef unresolved = StringRef(message.text)
                             .split("Unresolved extern function '")
                             .second.split('\'')
                             .first;
  for (const PtxFunction &caller : ptx.functions) {
    if (op || unresolved.empty())
      break;
    op = findCall(caller, ptx,
                  [&](auto &, StringRef name) { return name == unresolved; });
    function = op ? &caller : function;
  }
  if (!op && function && isAbout(message, Rule::WgmmaSerialized))
    op = findFirstWgmma(*function, ptx);

  finding.location = op         ? ptx.locationOf(*op)
                     : function ? ptx.locationOf(*function)
                                : SourceLocation{ptx.file, message.ptxLine};
  if (!function)
    return;
  if (function->isKernel)
    finding.kernel = function->name.str();
  if (!message.known)
    return;
  if (is_contained({NoteKind::DeallocAboveEntry, NoteKind::AllocationFailed,
                    NoteKind::InstructionTooWide},
                   message.known->kind))
    explainRegisterFailure(finding, message, *function, op, evidence);
  if (is_contained({NoteKind::SerializedByCall, NoteKind::SerializedByExtern},
                   message.known->kind))
    if (const PtxInstruction *call = findAnyCall(*function, ptx))
      finding.notes.push_back({ptx.locationOf(*call), "the call is here"});
}

static Rule ruleOf(const PtxasMessage &message) {
  if (!message.known)
    return message.isError ? Rule::PtxasFailed : Rule::PtxasNote;
  Rule rule = message.known->rule;
  if (!message.isError && message.known->cause.empty() &&
      rule != Rule::SetmaxnregDropped && rule != Rule::WgmmaSerialized)
    return Rule::PtxasNote;
  return rule == Rule::UnsupportedOnTarget &&
                 StringRef(message.text).contains("'setmaxnreg")
             ? Rule::SetmaxnregUnsupported
             : rule;
}

static Finding explainMessage(const PtxasMessage &message,
                              const Evidence &evidence) {
  Rule rule = ruleOf(message);
  std::string lead = "ptxas: ";
  if (rule == Rule::SetmaxnregDropped)
    lead = "ptxas removed setmaxnreg: ";
  else if (rule == Rule::WgmmaSerialized)
    lead = "ptxas serialized the wgmma in '" + readableName(message.function) +
           "': ";
  else if (rule == Rule::SmemCapacity)
    lead = "ptxas refused '" + readableName(message.function) + "': ";

  Finding finding =
      makeFinding(rule, {evidence.file, message.logLine},
                  lead + causeOf(message, evidence), cureOf(message, evidence));
  finding.ptxasCode = message.code;
  finding.kernel = message.function;
  if (evidence.ptx)
    locateInPtx(finding, message, evidence);
  if (message.known && !message.known->cause.empty() &&
      (message.isError || rule == Rule::PtxasNote))
    finding.notes.push_back({finding.location, "ptxas says: " + message.text});
  return finding;
}

/// ptxas adds fences and waits to wgmma that it has given up on, however well
/// the source has placed its own.
static bool isSideEffect(const PtxasMessage &message,
                         const Evidence &evidence) {
  return isAbout(message, Rule::PtxasNote) &&
         (isUnoptimized(evidence) ||
          any_of(evidence.log->messages, [&](const PtxasMessage &other) {
            return other.known && other.function == message.function &&
                   other.known->kind == NoteKind::SerializedByPipelineRegisters;
          }));
}

/// Messages with the same key have one cause. Empty for one that stands alone.
static std::string causeKeyOf(const PtxasMessage &message) {
  if (std::optional<Arch> target = refusedTargetOf(message))
    return target->name();
  if (isAbout(message, Rule::UnsupportedOnTarget))
    return StringRef(message.text).split("requires").second.str();
  if (!message.known || message.function.empty())
    return "";
  return utostr(unsigned(message.known->kind)) + " " + message.function;
}

/// When an architecture lacks several instructions, the finding for setmaxnreg
/// comes first, since its id is the more exact.
static void merge(Finding &into, Finding other) {
  constexpr size_t kMostNotes = 5;
  if (other.id != into.id && other.id == idOf(Rule::SetmaxnregUnsupported)) {
    std::swap(into, other);
    std::swap(into.notes, other.notes);
  }
  if (into.notes.size() < kMostNotes &&
      (other.message != into.message ||
       other.location.str() != into.location.str()))
    into.notes.push_back({other.location, other.message == into.message
                                              ? "also here"
                                              : other.message});
}

std::vector<Finding> kopt::explainMessages(const Evidence &evidence,
                                           bool withRemovals) {
  std::vector<Finding> findings;
  StringMap<size_t> findingOfCause;
  for (const PtxasMessage &message : evidence.log->messages) {
    if (StringRef(message.text).starts_with("Ptx assembly aborted") ||
        (!withRemovals && isAbout(message, Rule::SetmaxnregDropped)) ||
        (!message.function.empty() &&
         !isSelected(message.function, evidence)) ||
        isSideEffect(message, evidence))
      continue;
    Finding finding = explainMessage(message, evidence);
    std::string key = causeKeyOf(message);
    auto [first, isNew] = findingOfCause.try_emplace(key, findings.size());
    if (isNew || key.empty())
      findings.push_back(std::move(finding));
    else
      merge(findings[first->second], std::move(finding));
  }
  return findings;
}
