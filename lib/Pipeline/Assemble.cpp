//===- Assemble.cpp - Turn each lowered gpu.module into a gpu.binary ------===//

#include "Build/Assemble.h"

#include "Dialect/Analysis/KernelFacts.h"
#include "Dialect/Transforms/Steps.h"
#include "Pipeline/Backend.h"
#include "Pipeline/BinaryProperties.h"
#include "Ptx/PtxasOptions.h"
#include "Report/Json.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

namespace kopt {
#define GEN_PASS_DEF_ASSEMBLE
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;
using llvm::Error, llvm::Expected;

static std::vector<SplitRequest> collectRequests(ArrayRef<Kernel> kernels) {
  std::vector<SplitRequest> requests;
  for (const Kernel &kernel : kernels) {
    auto roles = kernel.op->getAttrOfType<DictionaryAttr>(kRolesAttr);
    auto warpgroups =
        roles ? roles.getAs<DenseI32ArrayAttr>("warpgroups") : nullptr;
    auto counts = roles ? roles.getAs<DenseI32ArrayAttr>("registers") : nullptr;
    auto asVector = [](ArrayRef<int32_t> numbers) {
      return std::vector<unsigned>(numbers.begin(), numbers.end());
    };
    if (warpgroups && counts && !counts.empty() &&
        warpgroups.size() == counts.size())
      requests.push_back(
          {kernel.name(), asVector(warpgroups), asVector(counts)});
  }
  return requests;
}

/// Each role changes its count once, first of all, so the proof for the first
/// counts holds for any others that fit the pool.
static void adoptSplit(const SplitRequest &request, SetmaxnregReport &report) {
  report.trials = request.trials;
  report.warpgroups.clear();
  const SplitTrial &chosen = *llvm::find_if(
      request.trials, [](const SplitTrial &trial) { return trial.chosen; });
  for (auto [warpgroups, count] : llvm::zip(request.warpgroups, chosen.counts))
    report.warpgroups.insert(report.warpgroups.end(), warpgroups,
                             {request.entryCount, count});
}

namespace {

struct AssemblePass : kopt::impl::AssembleBase<AssemblePass> {
  using AssembleBase::AssembleBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    AssembleBase::getDependentDialects(registry);
    registerBuiltinDialectTranslation(registry);
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  Expected<std::unique_ptr<PtxModule>> generatePtx(gpu::GPUModuleOp module,
                                                   Arch target,
                                                   const Ptxas &tool,
                                                   Reporter &reporter) {
    BackendJob job{
        target, tool.newestPtxVersion(), tool.path, link,
        findPtxasOption(ptxasArguments, {"c", "compile-only"}).has_value()};
    readTargetOptions(module, job);
    Expected<std::string> text = generateCode(module, job);
    if (!text)
      return text.takeError();
    auto ptx = PtxModule::parse(std::move(*text), "<ptx>");
    if (!ptx || !pinRegisters)
      return ptx;
    Evidence evidence{"", nullptr, ptx->get(), nullptr, ptxasArguments};
    std::vector<Finding> findings;
    std::string pinned = pinPtx(evidence, findings);
    // kopt-check-registers has spoken for a kernel whose own ops change
    // registers.
    for (Finding &finding : findings)
      if (!job.link.empty())
        reporter.emit(std::move(finding));
    return pinned == (*ptx)->text
               ? std::move(ptx)
               : PtxModule::parse(std::move(pinned), "<ptx>");
  }

  void replaceWithBinary(gpu::GPUModuleOp module, Arch target,
                         const PtxModule &ptx, const Assembly &assembly,
                         const Report &planned) {
    OpBuilder b(module);
    DictionaryAttr properties = b.getDictionaryAttr(
        {{kPtxProperty, b.getStringAttr(ptx.text)},
         {kLogProperty, b.getStringAttr(withoutTimings(assembly.log))},
         {kArgumentsProperty,
          b.getStrArrayAttr(SmallVector<StringRef>(ptxasArguments.begin(),
                                                   ptxasArguments.end()))},
         {kPlannedProperty, b.getStringAttr(toJson(planned))}});
    Attribute chip = NVVM::NVVMTargetAttr::get(
        &getContext(), 3, "nvptx64-nvidia-cuda", target.name());
    Attribute object =
        gpu::ObjectAttr::get(chip, gpu::CompilationTarget::Binary,
                             b.getStringAttr(assembly.cubin), properties);
    gpu::BinaryOp::create(b, module.getLoc(), module.getName(),
                          module.getOffloadingHandlerAttr(),
                          b.getArrayAttr(object));
    module.erase();
  }

  /// The same input must give the same output.
  static std::string withoutTimings(StringRef log) {
    SmallVector<StringRef> lines(llvm::split(log, '\n'));
    llvm::erase_if(
        lines, [](StringRef line) { return line.contains("Compile time"); });
    return llvm::join(lines, "\n");
  }

  Error assemble(gpu::GPUModuleOp module, ArrayRef<Kernel> kernels,
                 const Ptxas &tool, Reporter &reporter) {
    auto target = kernels.front().arch(arch);
    if (!target || !*target)
      return target ? makeError(Rule::InvalidUsage,
                                toSourceLocation(module.getLoc()),
                                "the module names no target",
                                "set the pass's arch option")
                    : target.takeError();
    auto ptx = generatePtx(module, **target, tool, reporter);
    if (!ptx)
      return ptx.takeError();

    std::vector<SplitRequest> requests = collectRequests(kernels);
    bool needsLines =
        !requests.empty() || StringRef((*ptx)->text).contains(".loc");
    std::vector<std::string> arguments =
        ptxasArgumentsFor(**ptx, tool, ptxasArguments, needsLines);
    Expected<Assembly> assembly =
        requests.empty()
            ? tool.assemble((*ptx)->text, **target, arguments)
            : searchSplits(*ptx, requests, tool, **target, arguments);
    if (!assembly)
      return assembly.takeError();
    if (assembly->cubin.empty()) {
      PtxasRun log = parsePtxasLog(assembly->log);
      for (Finding &finding : explainRejection({"<ptx>", nullptr, ptx->get(),
                                                &log, ptxasArguments})
                                  .diagnostics) {
        if (finding.location.file == "<ptx>")
          finding.location = toSourceLocation(kernels.front().location());
        reporter.emit(std::move(finding));
      }
      return Error::success();
    }

    if (Error error = Cubin::read(assembly->cubin).takeError())
      return tool.blameBadOutput(std::move(error));

    Report planned{tool.version, tool.path};
    for (const Kernel &kernel : kernels) {
      KernelReport &entry = planned.kernels.emplace_back(readFacts(kernel.op));
      for (const SplitRequest &request : requests)
        if (request.kernel == entry.name)
          adoptSplit(request, entry.setmaxnreg);
    }
    replaceWithBinary(module, **target, **ptx, *assembly, planned);
    return Error::success();
  }

  void runOnOperation() override {
    Reporter reporter(getOperation());
    Expected<Ptxas> tool = Ptxas::open(ptxas, timeoutSeconds);
    if (!tool) {
      reporter.emit(tool.takeError(), getOperation().getLoc());
      return signalPassFailure();
    }
    getOperation().walk([&](gpu::GPUModuleOp module) {
      Location location = module.getLoc();
      std::vector<Kernel> kernels = collectKernels(module);
      if (Error error =
              kernels.empty()
                  ? makeError(Rule::NoKernel, toSourceLocation(location),
                              "this module has no kernel")
                  : assemble(module, kernels, *tool, reporter))
        reporter.emit(std::move(error), location);
    });
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
