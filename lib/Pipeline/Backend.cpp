//===- Backend.cpp - From a lowered gpu.module to PTX ---------------------===//

#include "Pipeline/Backend.h"

#include "Dialect/Analysis/Findings.h"
#include "Dialect/Analysis/TargetOptions.h"
#include "Pipeline/GridWait.h"
#include "Pipeline/LegalizeForPtx.h"
#include "Pipeline/Optimize.h"
#include "Pipeline/RolledLoops.h"
#include "Pipeline/StatedAlignments.h"
#include "Support/Dependencies.h"
#include "Support/Guard.h"
#include "Support/Text.h"
#include "Toolchain/Toolchain.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/ModuleSlotTracker.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace kopt;
using namespace llvm;

static constexpr unsigned kNewestPtxInLlvm = 90;

bool kopt::isLlvmFile(StringRef path) {
  file_magic magic;
  return path.ends_with(".ll") || path.ends_with(".bc") ||
         (sys::fs::is_regular_file(path) && !identify_magic(path, magic) &&
          magic == file_magic::bitcode);
}

static SourceLocation locationOf(const DILocation *location) {
  if (!location || !location->getLine())
    return {};
  return {location->getFilename().str(), location->getLine(),
          location->getColumn()};
}

namespace {

/// LLVM's code generator asks this before each optional pass on a function.
struct PassGate : OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef pass, StringRef unit) const override {
    if (unit.consume_front("function ("))
      function = unit.drop_back().str();
    // Straight-line strength reduction takes cubic time in LLVM 22. Kernels of
    // usual sizes keep it, as attention is 2% slower without.
    constexpr unsigned kMostInstructionsToReduce = 5000;
    const Function *body =
        module && pass == "slsr" ? module->getFunction(function) : nullptr;
    return !body || body->getInstructionCount() <= kMostInstructionsToReduce;
  }

  const Module *module = nullptr;
  /// The function that is being compiled, for the message after a crash.
  mutable std::string function;
};

class Backend {
public:
  Backend(mlir::Operation *source, const BackendJob &job,
          kopt::TargetOptions target)
      : source(source), job(job), target(std::move(target)) {
    context.setOptPassGate(gate);
    context.setDiscardValueNames(!job.emitsLlvm && job.link.empty() &&
                                 this->target.link.empty());
    context.setDiagnosticHandlerCallBack(&Backend::onDiagnostic, this);
  }

  /// Sets either `output` or `problem`.
  void run() {
    if (createMachine() && translate() && link() && verify()) {
      legalizeBeforeOptimizing(*module, job.relocatable,
                               target.flushesDenormals);
      legalizeForPtxVersion(*module, ptxVersion());
      keepLoadsBehindGridWaits(*module);
      tagLoopsToUnroll(*module);
      optimize();
      describeOptimized();
      legalizeAfterOptimizing(*module);
      indexIntrinsics();
      emit();
    }
  }

  Finding explainFatalError(StringRef message) const {
    StringRef headline = message.split('\n').first;
    StringRef intrinsic = headline.split("intrinsic %").second.trim();
    Finding finding = makeFinding(
        message == kCrashMessage ? Rule::CompilerCrash : Rule::NoLowering,
        locationOfFunction(gate.function),
        "LLVM cannot compile this: " + headline.take_front(300));
    SmallVector<StringRef> parts;
    if (const auto *known = findCall(intrinsic.empty() ? message : intrinsic))
      std::tie(finding.location, finding.kernel) = *known;
    else if (Regex(", ([^,]+:[0-9]+:[0-9]+)").match(headline, &parts))
      finding.location = SourceLocation::parse(parts[1]);
    if (finding.kernel.empty())
      finding.kernel = message.split("In function: ").second.trim().str();
    if (headline.contains("Cannot select") || headline.contains("support") ||
        headline.contains("require")) {
      finding.id = idOf(Rule::UnsupportedOnTarget).str();
      finding.cause.clear();
      finding.fix = "choose a target that has it, or a newer ptxas";
    }
    if (!intrinsic.empty())
      finding.message =
          ("'" + intrinsic + "' is not available on " + job.arch.name() +
           " with PTX " + Twine(ptxVersion() / 10) + "." +
           Twine(ptxVersion() % 10))
              .str();
    return finding;
  }

  GeneratedCode output;
  std::optional<Finding> problem;

private:
  unsigned ptxVersion() const {
    return target.ptxVersion.value_or(
        std::min(job.newestPtxVersion, kNewestPtxInLlvm));
  }

  /// The location of the function, or of the module if there is no such
  /// function.
  SourceLocation locationOfFunction(StringRef name) const {
    mlir::Operation *function = mlir::SymbolTable::lookupSymbolIn(source, name);
    return toSourceLocation((function ? function : source)->getLoc());
  }

  /// The location and kernel of the first call of the intrinsic that `message`
  /// names, or of the inline assembly that it quotes.
  const std::pair<SourceLocation, std::string> *
  findCall(StringRef message) const {
    for (const auto &[key, firstCall] : firstCalls)
      if (key == message || message.contains(("'" + key + "'").str()))
        return &firstCall;
    return nullptr;
  }

  bool fail(Finding finding) {
    if (finding.location.file.empty() &&
        finding.id != idOf(Rule::ToolchainFailed))
      finding.location = locationOfFunction(gate.function);
    problem = problem ? problem : std::move(finding);
    return false;
  }

  static void onDiagnostic(const DiagnosticInfo *info, void *self) {
    if (info->getSeverity() != DS_Error)
      return;
    Finding finding =
        makeFinding(isa<DiagnosticInfoInlineAsm>(info) ? Rule::BadAssembly
                                                       : Rule::NoLowering,
                    {}, "");
    if (const auto *unsupported = dyn_cast<DiagnosticInfoUnsupported>(info)) {
      finding =
          makeFinding(Rule::UnsupportedOnTarget,
                      SourceLocation::parse(unsupported->isLocationAvailable()
                                                ? unsupported->getLocationStr()
                                                : ""),
                      unsupported->getMessage());
    } else {
      raw_string_ostream os(finding.message);
      DiagnosticPrinterRawOStream printer(os);
      info->print(printer);
    }
    auto &backend = *static_cast<Backend *>(self);
    if (const auto *assembly = dyn_cast<DiagnosticInfoInlineAsm>(info);
        assembly && assembly->getInstruction())
      finding.location = locationOf(assembly->getInstruction()->getDebugLoc());
    else if (const auto *generic = dyn_cast<DiagnosticInfoGeneric>(info);
             generic && generic->getInstruction())
      finding.location = locationOf(generic->getInstruction()->getDebugLoc());
    else if (const auto *known = backend.findCall(finding.message);
             known && finding.location.file.empty())
      finding.location = known->first;
    backend.fail(std::move(finding));
  }

  bool createMachine() {
    static std::once_flag once;
    std::call_once(once, [] {
      LLVMInitializeNVPTXTargetInfo();
      LLVMInitializeNVPTXTarget();
      LLVMInitializeNVPTXTargetMC();
      LLVMInitializeNVPTXAsmPrinter();
    });
    Triple triple("nvptx64-nvidia-cuda");
    std::string error;
    const Target *nvptx = TargetRegistry::lookupTarget(triple, error);
    std::string feature = "ptx" + utostr(ptxVersion());
    std::unique_ptr<MCSubtargetInfo> chip(
        nvptx->createMCSubtargetInfo(triple, "", ""));
    if (ptxVersion() > job.newestPtxVersion ||
        none_of(chip->getAllProcessorFeatures(),
                [&](auto &known) { return known.Key == feature; }))
      return fail(makeFinding(Rule::BadTarget, {},
                              "the target's feature '+" + feature +
                                  "' is not a version that both LLVM and this "
                                  "ptxas know",
                              "remove the feature; kopt then uses the newest "
                              "version that both know"));
    // Level 3 adds two runs of GVN, whose work ptxas does anyway.
    machine.reset(nvptx->createTargetMachine(
        triple, standInFor(job.arch).name(), "+" + feature, {}, {}, {},
        *CodeGenOpt::getLevel(std::min(int(target.optimizationLevel), 2))));
    return true;
  }

  bool translate() {
    // The translation folds addresses and chooses alignments. By default it
    // aligns i64 to 4 bytes, which misplaces the members of a struct.
    StringRef layoutKey = mlir::LLVM::LLVMDialect::getDataLayoutAttrName();
    source->setAttr(layoutKey,
                    mlir::StringAttr::get(
                        source->getContext(),
                        machine->createDataLayout().getStringRepresentation()));
    module = mlir::translateModuleToLLVMIR(source, context, "kopt",
                                           /*disableVerification=*/true);
    source->removeAttr(layoutKey);
    if (!module)
      return fail(makeFinding(Rule::NoLowering, {},
                              "the module cannot be translated to LLVM IR"));
    adopt(*module);
    module->addModuleFlag(Module::Override, "nvvm-reflect-ftz",
                          target.flushesDenormals);
    return true;
  }

  void adopt(Module &other) const {
    other.setTargetTriple(machine->getTargetTriple());
    other.setDataLayout(machine->createDataLayout());
  }

  bool linkFile(StringRef path, unsigned flags) {
    auto buffer = readDependency(path);
    if (!buffer)
      return fail(toFinding(buffer.takeError()));
    if (identify_magic((*buffer)->getBuffer()) != file_magic::bitcode) {
      Expected<std::string> text = decodeText((*buffer)->getBuffer(), path);
      if (!text)
        return fail(toFinding(text.takeError()));
      *buffer = MemoryBuffer::getMemBufferCopy(*text, path);
    }
    SMDiagnostic error;
    std::unique_ptr<Module> other =
        getLazyIRModule(std::move(*buffer), error, context);
    if (!other)
      return fail(
          makeFinding(Rule::LinkFailed,
                      {path.str(), unsigned(std::max(error.getLineNo(), 0)),
                       unsigned(error.getColumnNo() + 1)},
                      error.getMessage()));
    adopt(*other);
    // The linked file's debug information could turn on ptxas's debug mode.
    if (flags != Linker::LinkOnlyNeeded) {
      if (Error damage = other->materializeAll())
        return fail(
            toFinding(std::move(damage), {path.str()}, Rule::LinkFailed));
      StripDebugInfo(*other);
      if (NamedMDNode *moduleFlags = other->getModuleFlagsMetadata())
        other->eraseNamedMetadata(moduleFlags);
    }
    return !Linker::linkModules(*module, std::move(other), flags) ||
           fail(makeFinding(Rule::LinkFailed, {path.str()},
                            "this file cannot be linked"));
  }

  bool link() {
    if (!all_of(concat<const std::string>(job.link, target.link),
                [&](StringRef path) { return linkFile(path, Linker::None); }))
      return false;
    if (none_of(*module, [](Function &function) {
          return function.isDeclaration() &&
                 function.getName().starts_with("__nv_");
        }))
      return true;
    Expected<std::string> libdevice = findLibdevice(job.ptxasPath);
    return libdevice ? linkFile(*libdevice, Linker::LinkOnlyNeeded)
                     : fail(toFinding(libdevice.takeError()));
  }

  bool verify() {
    std::string message;
    raw_string_ostream os(message);
    if (!verifyModule(*module, &os))
      return true;
    // The message quotes the instruction at fault.
    SourceLocation location;
    ModuleSlotTracker slots(module.get());
    for (Function &function : *module) {
      for (Instruction &instruction : instructions(function)) {
        std::string text;
        raw_string_ostream quoted(text);
        instruction.print(quoted, slots);
        if (location.file.empty() && StringRef(message).contains(text))
          location = locationOf(instruction.getDebugLoc());
      }
    }
    return fail(makeFinding(Rule::InvalidOp, location,
                            "LLVM rejects the code: " +
                                StringRef(message).split('\n').first));
  }

  void optimize() {
    PassInstrumentationCallbacks callbacks;
    callbacks.registerBeforeNonSkippedPassCallback(
        [&](StringRef, const Any &unit) {
          if (const auto *const *function = any_cast<const Function *>(&unit))
            gate.function = (*function)->getName();
        });
    optimizeModule(*module, *machine, target.optimizationLevel, callbacks);
  }

  void describeOptimized() {
    output.warnings = findRolledLoops(*module);
    for (Finding &finding : output.warnings)
      if (finding.location.file.empty())
        finding.location = locationOfFunction(finding.kernel);
    for (Function &function : *module)
      if (function.getCallingConv() == CallingConv::PTX_Kernel &&
          !function.isDeclaration())
        output.alignments[function.getName()] = findStatedAlignments(function);
  }

  /// Records where each intrinsic and each piece of inline assembly is first
  /// used. An error in instruction selection names one of them, but gives no
  /// location.
  void indexIntrinsics() {
    for (Function &function : *module) {
      for (Instruction &instruction : instructions(function)) {
        auto *call = dyn_cast<CallInst>(&instruction);
        if (!call || (!call->isInlineAsm() && !call->getIntrinsicID()))
          continue;
        StringRef key =
            call->isInlineAsm()
                ? cast<InlineAsm>(call->getCalledOperand())->getAsmString()
                : Intrinsic::getBaseName(call->getIntrinsicID());
        if (!key.empty() && !firstCalls.contains(key))
          firstCalls[key] = {locationOf(call->getDebugLoc()),
                             function.getCallingConv() ==
                                     CallingConv::PTX_Kernel
                                 ? function.getName().str()
                                 : ""};
      }
    }
  }

  void emit() {
    if (job.emitsLlvm) {
      raw_string_ostream(output.text) << *module;
      return;
    }
    machine->addPassesToEmitFile(codeGenerator, assemblyStream, nullptr,
                                 CodeGenFileType::AssemblyFile);
    gate.module = module.get();
    codeGenerator.run(*module);
    output.text = rewriteTargetDirective(escapeFileNames(assembly), job.arch);
  }

  mlir::Operation *source;
  const BackendJob &job;
  kopt::TargetOptions target;
  PassGate gate;
  LLVMContext context;
  std::unique_ptr<TargetMachine> machine;
  std::unique_ptr<Module> module;
  MapVector<StringRef, std::pair<SourceLocation, std::string>> firstCalls;
  // These are members so that they can be freed after a fatal error in the code
  // generator.
  SmallString<0> assembly;
  raw_svector_ostream assemblyStream{assembly};
  legacy::PassManager codeGenerator;
};

} // namespace

Expected<GeneratedCode> kopt::generateCode(mlir::Operation *module,
                                           const BackendJob &job) {
  Expected<kopt::TargetOptions> target = kopt::TargetOptions::of(module);
  if (!target)
    return target.takeError();
  auto backend = std::make_unique<Backend>(module, job, std::move(*target));
  std::optional<Finding> failure;
  auto cleanUp = [&](StringRef message) {
    failure = backend->explainFatalError(message);
    backend.reset();
  };
  std::optional<Crash> crash = runGuarded([&] { backend->run(); }, cleanUp);
  if (crash && crash->neverStarted)
    return makeError(*crash, /*file=*/"");
  if (crash)
    return make_error<FindingError>(
        failure ? *failure
                : backend.release()->explainFatalError(crash->message));
  if (backend->problem)
    return make_error<FindingError>(*backend->problem);
  return std::move(backend->output);
}
