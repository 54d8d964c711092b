//===- Backend.cpp - From a lowered gpu.module to PTX ---------------------===//

#include "Pipeline/Backend.h"

#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/AddressSpace.h"
#include "Support/Files.h"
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
#include "llvm/IR/Verifier.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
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
         (!identify_magic(path, magic) && magic == file_magic::bitcode);
}

void kopt::readTargetOptions(mlir::Operation *module, BackendJob &job) {
  auto targets = module->getAttrOfType<mlir::ArrayAttr>("targets");
  auto target = targets ? mlir::dyn_cast<mlir::NVVM::NVVMTargetAttr>(targets[0])
                        : nullptr;
  if (!target)
    return;
  job.flushesDenormals = target.hasFtz();
  if (target.getLink())
    for (StringRef path : target.getLink().getAsValueRange<mlir::StringAttr>())
      job.link.push_back(path.str());
}

static SourceLocation locationOf(const DILocation *location) {
  if (!location || !location->getLine())
    return {};
  return {location->getFilename().str(), location->getLine(),
          location->getColumn()};
}

/// MLIR cannot say so, and LLVM could otherwise copy it into divergent paths.
static void markAlignedAssemblyConvergent(Function &function) {
  for (Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallInst>(&instruction);
        call && call->isInlineAsm() &&
        cast<InlineAsm>(call->getCalledOperand())
            ->getAsmString()
            .contains(".aligned"))
      call->setConvergent();
}

static void mendSharedGlobal(GlobalVariable &global) {
  const DataLayout &layout = global.getDataLayout();
  // LLVM assumes the preferred alignment of a global that states none, and PTX
  // would declare a smaller one.
  if (!global.getAlign())
    global.setAlignment(layout.getPreferredAlign(&global));
  // An array of no size is the dynamic one, and not a one-byte static.
  if (layout.getTypeAllocSize(global.getValueType()).isZero()) {
    global.setInitializer(nullptr);
    global.setLinkage(GlobalValue::ExternalLinkage);
  }
}

namespace {

class Backend {
public:
  Backend(mlir::Operation *source, const BackendJob &job)
      : source(source), job(job) {
    context.setDiscardValueNames(!job.emitsLlvm && job.link.empty());
    context.setDiagnosticHandlerCallBack(&Backend::onDiagnostic, this);
  }

  /// Leaves `output` or `problem`.
  void run() {
    createMachine();
    if (translate() && link() && verify()) {
      prepare();
      optimize();
      indexIntrinsics();
      emit();
    }
  }

  Finding explainFatalError(StringRef message) const {
    StringRef headline = message.split('\n').first;
    StringRef intrinsic = headline.split("intrinsic %").second.trim();
    Finding finding =
        makeFinding(Rule::NoLowering, toSourceLocation(source->getLoc()),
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

  std::string output;
  std::optional<Finding> problem;

private:
  unsigned ptxVersion() const {
    return std::min(job.ptxVersion, kNewestPtxInLlvm);
  }

  /// The place and the kernel of the intrinsic that `message` is, or of the
  /// assembly that it quotes.
  const std::pair<SourceLocation, std::string> *
  findCall(StringRef message) const {
    for (const auto &[key, place] : firstCalls)
      if (key == message || message.contains(("'" + key + "'").str()))
        return &place;
    return nullptr;
  }

  bool fail(Finding finding) {
    if (finding.location.file.empty() &&
        finding.id != idOf(Rule::ToolchainFailed))
      finding.location = toSourceLocation(source->getLoc());
    problem = problem ? problem : std::move(finding);
    return false;
  }

  static void onDiagnostic(const DiagnosticInfo *info, void *self) {
    if (info->getSeverity() != DS_Error)
      return;
    Finding finding = makeFinding(Rule::BadAssembly, {}, "");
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
    else if (const auto *known = backend.findCall(finding.message);
             known && finding.location.file.empty())
      finding.location = known->first;
    backend.fail(std::move(finding));
  }

  void createMachine() {
    static std::once_flag once;
    std::call_once(once, [] {
      LLVMInitializeNVPTXTargetInfo();
      LLVMInitializeNVPTXTarget();
      LLVMInitializeNVPTXTargetMC();
      LLVMInitializeNVPTXAsmPrinter();
    });
    Triple triple("nvptx64-nvidia-cuda");
    std::string error;
    machine.reset(TargetRegistry::lookupTarget(triple, error)
                      ->createTargetMachine(triple, job.arch.name(),
                                            "+ptx" + utostr(ptxVersion()), {},
                                            {}, {},
                                            CodeGenOptLevel::Aggressive));
  }

  bool translate() {
    // The translation folds addresses and chooses alignments. By default it
    // aligns i64 to 4 bytes, which misplaces the members of a struct.
    StringRef layoutKey = mlir::LLVM::LLVMDialect::getDataLayoutAttrName();
    source->setAttr(layoutKey,
                    mlir::StringAttr::get(
                        source->getContext(),
                        machine->createDataLayout().getStringRepresentation()));
    module = mlir::translateModuleToLLVMIR(source, context, "kopt");
    source->removeAttr(layoutKey);
    if (!module)
      return fail(makeFinding(Rule::NoLowering, {},
                              "the module cannot be translated to LLVM IR"));
    adopt(*module);
    module->addModuleFlag(Module::Override, "nvvm-reflect-ftz",
                          job.flushesDenormals);
    return true;
  }

  void adopt(Module &other) const {
    other.setTargetTriple(machine->getTargetTriple());
    other.setDataLayout(machine->createDataLayout());
  }

  bool linkFile(StringRef path, unsigned flags) {
    auto buffer = readFile(path);
    if (!buffer)
      return fail(toFinding(buffer.takeError()));
    if (identify_magic((*buffer)->getBuffer()) != file_magic::bitcode)
      *buffer = MemoryBuffer::getMemBufferCopy(
          expectedToOptional(decodeText((*buffer)->getBuffer())).value_or("?"),
          path);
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
    // Its debug information could turn on ptxas's debug mode.
    if (flags != Linker::LinkOnlyNeeded) {
      consumeError(other->materializeAll());
      StripDebugInfo(*other);
      if (NamedMDNode *moduleFlags = other->getModuleFlagsMetadata())
        other->eraseNamedMetadata(moduleFlags);
    }
    return !Linker::linkModules(*module, std::move(other), flags) ||
           fail(makeFinding(Rule::LinkFailed, {path.str()},
                            "this file cannot be linked"));
  }

  bool link() {
    if (!all_of(job.link,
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
    SourceLocation location;
    for (Function &function : *module)
      for (Instruction &instruction : instructions(function))
        if (auto *call = dyn_cast<CallBase>(&instruction);
            call && call->isInlineAsm() && location.file.empty() &&
            StringRef(message).contains(
                cast<InlineAsm>(call->getCalledOperand())->getAsmString()))
          location = locationOf(call->getDebugLoc());
    return fail(makeFinding(Rule::InvalidOp, location,
                            "LLVM rejects the code: " +
                                StringRef(message).split('\n').first));
  }

  void prepare() {
    for (Function &function : *module) {
      if (function.isDeclaration())
        continue;
      markAlignedAssemblyConvergent(function);
      function.removeFnAttr("target-cpu");
      function.removeFnAttr("target-features");
      if (job.flushesDenormals)
        function.addFnAttr("denormal-fp-math-f32",
                           "preserve-sign,preserve-sign");
      if (function.getCallingConv() != CallingConv::PTX_Kernel &&
          (!job.relocatable || function.getName().starts_with("__nv_"))) {
        function.setLinkage(GlobalValue::InternalLinkage);
        function.setComdat(nullptr);
      }
    }
    for (GlobalVariable &global : module->globals())
      if (global.getAddressSpace() == kSharedSpace)
        mendSharedGlobal(global);
    for (GlobalValue &value : module->global_values()) {
      std::string name = value.getName().str();
      std::replace_if(
          name.begin(), name.end(),
          [](char c) { return !isAlnum(c) && c != '$'; }, '_');
      if (value.hasLocalLinkage() &&
          (name != value.getName() || name.size() < 2 || isDigit(name.front())))
        value.setName("kopt_" + name);
    }
  }

  void optimize() {
    LoopAnalysisManager loops;
    FunctionAnalysisManager functions;
    CGSCCAnalysisManager components;
    ModuleAnalysisManager modules;
    PassBuilder builder(machine.get());
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);
    builder.buildPerModuleDefaultPipeline(OptimizationLevel::O3)
        .run(*module, modules);
  }

  /// A failure in instruction selection names an intrinsic or quotes assembly,
  /// and gives no place.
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
    SmallString<0> text;
    raw_svector_ostream os(text);
    if (job.emitsLlvm) {
      os << *module;
    } else {
      legacy::PassManager passes;
      machine->addPassesToEmitFile(passes, os, nullptr,
                                   CodeGenFileType::AssemblyFile);
      passes.run(*module);
    }
    output = text.str().str();
  }

  mlir::Operation *source;
  const BackendJob &job;
  LLVMContext context;
  std::unique_ptr<TargetMachine> machine;
  std::unique_ptr<Module> module;
  MapVector<StringRef, std::pair<SourceLocation, std::string>> firstCalls;
};

} // namespace

Expected<std::string> kopt::generateCode(mlir::Operation *module,
                                         const BackendJob &job) {
  auto backend = std::make_unique<Backend>(module, job);
  if (std::optional<std::string> fatal = runGuarded([&] { backend->run(); }))
    return make_error<FindingError>(
        backend.release()->explainFatalError(*fatal));
  if (backend->problem)
    return make_error<FindingError>(*backend->problem);
  return std::move(backend->output);
}
