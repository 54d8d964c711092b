//===- Causes.cpp - Putting ptxas's messages in plain words, at an op -----===//

#include "Verify/Causes.h"

#include "Ptx/PtxModel.h"
#include "Report/Names.h"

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
      unsigned least = evidence.leastCounts.lookup(&op);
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
  if (!bounds.fixEntryCount())
    causes.push_back(NoteKind::NoEntryCount);
  if (findOpaqueCall(kernel, *evidence.ptx))
    causes.push_back(NoteKind::ExternCall);
  return causes;
}

static const PtxasMessage *findDropNote(const PtxFunction &kernel,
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

static std::string inPlainWords(const PtxasMessage &message) {
  std::string words = message.known && !message.known->cause.empty()
                          ? message.known->cause.str()
                          : message.text;
  return message.code.empty() ? words : words + " (" + message.code + ")";
}

Finding kopt::explainDrop(const PtxFunction &kernel,
                          ArrayRef<RegisterRequest> missing,
                          const Evidence &evidence) {
  const PtxModule &ptx = *evidence.ptx;
  PtxasMessage cause;
  cause.text = "there is no log to say why";
  if (const PtxasMessage *note = findDropNote(kernel, evidence)) {
    cause = *note;
  } else if (SmallVector<NoteKind> causes = suspectedCauses(kernel, evidence);
             !causes.empty()) {
    cause.known = &infoOf(causes.front());
    cause.code = cause.known->usualCode().str();
  }

  Finding finding =
      makeFinding(Rule::SetmaxnregDropped, missing.front().location,
                  formatv("ptxas dropped setmaxnreg from '{0}': {1}",
                          readableName(kernel.name), inPlainWords(cause)),
                  cause.known ? cause.known->cure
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
      ptx.functions.size() == 1)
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
  if (message.known->rule == Rule::PtxasFailed)
    explainRegisterFailure(finding, message, *function, op, evidence);
  if (is_contained({NoteKind::SerializedByCall, NoteKind::SerializedByExtern},
                   message.known->kind))
    if (const PtxInstruction *call = findAnyCall(*function, ptx))
      finding.notes.push_back({ptx.locationOf(*call), "the call is here"});
}

static Finding explainMessage(const PtxasMessage &message,
                              const Evidence &evidence) {
  StringRef text = message.text;
  Rule rule = message.known     ? message.known->rule
              : message.isError ? Rule::PtxasFailed
                                : Rule::PtxasNote;
  std::string lead = "ptxas: ",
              fix = message.known ? message.known->cure.str() : "";
  if (rule == Rule::SetmaxnregDropped) {
    lead = "ptxas dropped setmaxnreg: ";
  } else if (rule == Rule::WgmmaSerialized) {
    lead = "ptxas serialized the wgmma in '" + readableName(message.function) +
           "': ";
  } else if (message.isError &&
             (text.contains("not supported on .target") ||
              text.contains("requires .target") ||
              text.contains("requires PTX ISA") ||
              text.contains("cannot be compiled for architecture"))) {
    rule = text.contains("'setmaxnreg") ? Rule::SetmaxnregUnsupported
                                        : Rule::UnsupportedOnTarget;
    fix = allRules()[size_t(rule)].cure.str();
  } else if (message.isError && text.contains("too much shared data")) {
    rule = Rule::SmemCapacity;
    fix = "use less static shared memory, or allocate it with kopt.smem.alloc";
  } else if (text.contains("Unresolved extern")) {
    fix = "define it in this module, or pass its file with --link";
  }

  Finding finding = makeFinding(rule, {evidence.file, message.logLine},
                                lead + inPlainWords(message), fix);
  finding.ptxasCode = message.code;
  finding.kernel = message.function;
  if (evidence.ptx)
    locateInPtx(finding, message, evidence);
  if (message.known && (message.isError || rule == Rule::PtxasNote))
    finding.notes.push_back({finding.location, "ptxas says: " + message.text});
  return finding;
}

std::vector<Finding> kopt::explainMessages(const Evidence &evidence,
                                           bool withDrops) {
  std::vector<Finding> findings;
  for (const PtxasMessage &message : evidence.log->messages) {
    if (StringRef(message.text).starts_with("Ptx assembly aborted") ||
        (!withDrops && isAbout(message, Rule::SetmaxnregDropped)) ||
        (!message.function.empty() && !isSelected(message.function, evidence)))
      continue;
    findings.push_back(explainMessage(message, evidence));
  }
  return findings;
}
