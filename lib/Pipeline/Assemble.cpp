//===- Assemble.cpp - Turn each lowered gpu.module into a gpu.binary ------===//

#include "Dialect/Analysis/Findings.h"
#include "Dialect/Analysis/KernelFacts.h"
#include "Dialect/Analysis/TargetOptions.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/Transforms/DependentDialects.h"
#include "Pipeline/Backend.h"
#include "Pipeline/GpuBinary.h"
#include "Pipeline/Stages.h"
#include "Ptx/PtxasOptions.h"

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

static KernelPlans readPlans(ArrayRef<Kernel> kernels,
                             const GeneratedCode &code) {
  KernelPlans plans;
  for (const Kernel &kernel : kernels) {
    KernelPlan &plan = plans[kernel.name()] = readKernelPlan(kernel.op);
    plan.parameterAlignments = code.alignments.lookup(plan.name);
  }
  return plans;
}

static std::vector<SplitRequest> readAutoSplits(ArrayRef<Kernel> kernels) {
  std::vector<SplitRequest> splits;
  for (const Kernel &kernel : kernels)
    if (auto roles = getTypedAttr<RolesAttr>(kernel.op, kRolesAttr))
      splits.push_back(
          {kernel.name(),
           {roles.getWarpgroups().begin(), roles.getWarpgroups().end()},
           {roles.getRegisters().begin(), roles.getRegisters().end()}});
  return splits;
}

namespace {

struct AssemblePass : kopt::impl::AssembleBase<AssemblePass> {
  using AssembleBase::AssembleBase;

  /// If set, it receives each build that ptxas accepts, and no gpu.binary is
  /// made.
  BuildHandler onBuilt;
  /// The launch for which those builds are checked.
  Options launch;

  void getDependentDialects(DialectRegistry &registry) const override {
    AssembleBase::getDependentDialects(registry);
    registerBuiltinDialectTranslation(registry);
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  Expected<GeneratedCode> generatePtx(gpu::GPUModuleOp module,
                                      const Kernel &first, Ptxas &tool,
                                      const Options &options) {
    auto target = first.arch(arch);
    if (!target || !*target)
      return target ? makeError(Rule::InvalidUsage,
                                toSourceLocation(module.getLoc()),
                                "the module names no target",
                                "set the pass's arch option")
                    : target.takeError();
    startPtxasEarly(tool, **target, options);
    BackendJob job{
        **target, tool.newestPtxVersion(), tool.path, link,
        findPtxasOption(options.ptxasArguments, {"c", "compile-only"})
            .has_value()};
    return generateCode(module, job);
  }

  Error assemble(gpu::GPUModuleOp module, ArrayRef<Kernel> kernels, Ptxas tool,
                 Reporter &reporter) {
    Expected<TargetOptions> target = TargetOptions::of(module);
    if (!target)
      return target.takeError();
    Options options = launchOf(launch);
    options.useCache = onBuilt && launch.useCache;
    options.ptxasArguments = std::move(target->ptxasArguments);
    llvm::append_range(options.ptxasArguments, ptxasArguments);
    Expected<GeneratedCode> code =
        generatePtx(module, kernels.front(), tool, options);
    if (!code)
      return code.takeError();
    auto ptx = PtxModule::parse(std::move(code->text), kGeneratedPtx);
    if (!ptx)
      return ptx.takeError();
    options.lineInfo = (*ptx)->hasSourceLines();
    auto owner = std::make_unique<PtxBuild>(std::move(*ptx), tool, options,
                                            readPlans(kernels, *code),
                                            readAutoSplits(kernels));
    PtxBuild &build = *owner;

    auto emit = [&](std::vector<Finding> findings) {
      moveOutOfGeneratedPtx(findings, build.plans(),
                            toSourceLocation(kernels.front().location()));
      for (Finding &finding : findings)
        reporter.emit(std::move(finding));
    };
    unsigned errors = reporter.errors();
    if (pinRegisters)
      emit(build.addLaunchBounds());
    if (reporter.errors() > errors)
      return Error::success();
    emit(std::move(code->warnings));
    if (reporter.errors() > errors)
      return Error::success();
    if (Error error = build.assemble(/*willVerify=*/bool(onBuilt)))
      return error;
    if (build.wasRejected())
      emit(build.verify().diagnostics);
    else if (onBuilt)
      onBuilt(module, std::move(owner));
    else
      replaceWithBinary(module, build);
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

std::unique_ptr<Pass> kopt::createAssembleStage(const Options &options,
                                                BuildHandler onBuilt) {
  auto pass = std::make_unique<AssemblePass>(AssembleOptions{
      "", options.ptxas,
      llvm::to_vector_of<std::string>(ptxasArgumentsOf(options)),
      options.ptxasTimeoutSeconds, options.pinRegisters,
      llvm::to_vector_of<std::string>(
          llvm::make_filter_range(options.link, isLlvmFile))});
  pass->onBuilt = std::move(onBuilt);
  pass->launch = options;
  return pass;
}
