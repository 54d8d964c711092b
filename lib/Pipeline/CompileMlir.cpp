//===- CompileMlir.cpp - Running the stages, and collecting their findings ===//

#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/Attributes.h"
#include "Dialect/Transforms/Import/InlineIntoKernels.h"
#include "Dialect/Transforms/Import/ParseModule.h"
#include "Pipeline/Backend.h"
#include "Pipeline/GpuBinary.h"
#include "Pipeline/ParameterOption.h"
#include "Pipeline/RunPasses.h"
#include "Pipeline/Stages.h"
#include "Support/Cancellation.h"
#include "Support/Guard.h"
#include "Toolchain/Toolchain.h"
#include "Verify/Gates.h"
#include "kopt/Passes.h"

#include "llvm/ADT/StringSet.h"

using namespace kopt;
using namespace mlir;

/// Removes the kernels that have errors, so that later stages can still report
/// on the others. Returns false if an error belongs to the whole module, or if
/// no kernel would be left.
static bool dropFailedKernels(ModuleOp module, ArrayRef<Finding> findings) {
  llvm::StringSet<> failed;
  for (const Finding &finding : findings)
    if (finding.severity == Severity::Error)
      failed.insert(finding.kernel);
  std::vector<Kernel> kernels = collectKernels(module);
  auto toRemove = llvm::filter_to_vector(kernels, [&](const Kernel &kernel) {
    return failed.contains(kernel.name());
  });
  if (toRemove.empty() || toRemove.size() != failed.size() ||
      toRemove.size() == kernels.size())
    return false;
  for (const Kernel &kernel : toRemove) {
    for (Operation *launch : kernel.launches) {
      launch->dropAllUses();
      launch->erase();
    }
    kernel.op->erase();
  }
  // A function that only the removed kernels called now has no memory plan.
  Reporter unused(module);
  inlineIntoKernels(module, unused);
  return true;
}

namespace {

class StageRunner {
public:
  StageRunner(MLIRContext *context, const Options &options)
      : options(options), handler(context, [this](Diagnostic &diagnostic) {
          record(diagnostic);
        }) {}

  void compile(ModuleOp module, const Parameters &parameters) {
    isParsed = true;
    bool assembles = options.emit != "nvvm" && options.emit != "llvm";
    if (!lower(module, assembles))
      return;
    // Linked files can declare parameters too, so this check has to wait until
    // now.
    if (llvm::Error error = parameters.checkAllAreDeclared())
      return result.report.append(toReport(blameParameterOption(
          std::move(error), {toSourceLocation(module.getLoc()).file})));
    if (assembles)
      assemble(module);
    if (!result.report.ok())
      return;
    if (options.emit == "llvm")
      emitLlvm(*module.getOps<gpu::GPUModuleOp>().begin());
    else if (options.emit == "nvvm" || options.emit == "mlir")
      llvm::raw_string_ostream(result.output) << *module << "\n";
  }

  /// Verifies the gpu.binary ops that were already in the input.
  void verifyBinaries(ModuleOp module) {
    module.walk([&](gpu::BinaryOp binary) {
      add(verifyBinary(binary, options), module, binary);
    });
  }

  Compilation result;

private:
  /// Call this after a pass has failed. Returns whether some kernels can go on.
  /// `known` is the number of findings from before the pass.
  bool recover(ModuleOp module, size_t known) {
    if (!isCancelled())
      return dropFailedKernels(
          module, ArrayRef(result.report.diagnostics).drop_front(known));
    result.report.append(toReport(makeCancelledError()));
    return false;
  }

  /// Returns whether any kernel has passed all stages.
  bool lower(ModuleOp module, bool assembles) {
    for (size_t next = 0;; ++next) {
      auto stages = createLoweringStages(options, assembles);
      size_t known = result.report.diagnostics.size();
      next += runPasses(MutableArrayRef(stages).drop_front(next), module,
                        options, result);
      if (next == stages.size())
        return true;
      if (!recover(module, known))
        return false;
    }
  }

  void record(Diagnostic &diagnostic) {
    Finding finding =
        toFinding(diagnostic, isParsed ? Rule::NoLowering : Rule::SyntaxError);
    // Errors from upstream's type conversions have no location.
    if (finding.location.file.empty() && !finding.cause.empty())
      finding.location = locationOfWork();
    result.report.diagnostics.push_back(std::move(finding));
  }

  /// `binary` may be null.
  void add(Report report, Operation *anchor, gpu::BinaryOp binary) {
    Reporter reporter(anchor);
    // Apply here only the ids that the input denies. `applyOptions` handles
    // --deny later.
    auto denied = llvm::filter_to_vector(reporter.denied(), [&](StringRef id) {
      return !llvm::is_contained(options.deny, id);
    });
    addOptionalFindings(report, {}, denied);
    requireEvidence(report, denied);
    for (Finding &finding : report.diagnostics)
      reporter.applyPolicyTo(finding);
    if (binary)
      attachReport(binary, report);
    result.report.append(std::move(report));
  }

  /// Does the work of kopt-verify-sass too, on the PTX that is already parsed.
  void assemble(ModuleOp module) {
    gpu::GPUModuleOp kernels;
    std::unique_ptr<PtxBuild> build;
    auto keep = [&](gpu::GPUModuleOp source, std::unique_ptr<PtxBuild> built) {
      kernels = source;
      build = std::move(built);
    };
    // ptxas rejects a module as a whole, so try again without the kernels at
    // fault.
    for (bool isDone = false; !isDone;) {
      std::unique_ptr<Pass> stage = createAssembleStage(options, keep);
      size_t known = result.report.diagnostics.size();
      isDone =
          runPasses(stage, module, options, result) || !recover(module, known);
    }
    StageTimer timer(result, "kopt-verify-sass");
    verifyBinaries(module);
    if (build)
      finish(kernels, *build);
  }

  void finish(gpu::GPUModuleOp kernels, const PtxBuild &build) {
    Report report = build.verify();
    moveOutOfGeneratedPtx(report.diagnostics, build.plans(),
                          toSourceLocation(kernels.getLoc()));
    takeOutputs(build, options, result);
    Operation *module = kernels->getParentOp();
    add(std::move(report), module,
        options.emit == "mlir" ? replaceWithBinary(kernels, build) : nullptr);
  }

  void emitLlvm(gpu::GPUModuleOp module) {
    DialectRegistry translations;
    createAssemble()->getDependentDialects(translations);
    module.getContext()->appendDialectRegistry(translations);
    BackendJob job{
        *cantFail(collectKernels(module).front().arch("")), UINT_MAX,
        llvm::expectedToOptional(findPtxas(options.ptxas)).value_or("")};
    llvm::copy_if(options.link, std::back_inserter(job.link), isLlvmFile);
    job.relocatable = options.relocatable;
    job.emitsLlvm = true;
    llvm::Expected<GeneratedCode> code = generateCode(module, job);
    if (!code)
      return result.report.append(toReport(code.takeError()));
    result.output = std::move(code->text);
    add({"", "", {}, std::move(code->warnings)}, module, nullptr);
  }

  const Options &options;
  bool isParsed = false;
  WorkScope scope;
  ScopedDiagnosticHandler handler;
};

} // namespace

Compilation kopt::compileMlir(llvm::MemoryBufferRef input,
                              const Options &options, bool verifiesBinaries) {
  Parameters parameters;
  if (llvm::Error error = readParameters(options.parameters, parameters))
    return {toReport(std::move(error))};
  DialectRegistry registry;
  parameters.attachTo(registry);
  registerDialects(registry);
  registerHostDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  noteWorkIn(context);
  StageRunner runner(&context, options);
  OwningOpRef<ModuleOp> module;
  {
    StageTimer timer(runner.result, "parse");
    module = parseModule(input, &context);
  }
  if (module && verifiesBinaries &&
      module->walk([](gpu::BinaryOp) { return WalkResult::interrupt(); })
          .wasInterrupted()) {
    (*module)->removeAttr(kAllowAttr);
    runner.verifyBinaries(*module);
  } else if (module) {
    runner.compile(*module, parameters);
  }
  return std::move(runner.result);
}

Compilation kopt::compileMlir(ModuleOp module, const Options &options) {
  // The module is parsed already, so any that is set is refused as unknown.
  Parameters parameters;
  if (llvm::Error error = readParameters(options.parameters, parameters))
    return {toReport(std::move(error))};
  DialectRegistry registry;
  registerDialects(registry);
  module.getContext()->appendDialectRegistry(registry);
  StageRunner runner(module.getContext(), options);
  OwningOpRef<ModuleOp> copy = module.clone();
  runner.compile(*copy, parameters);
  return std::move(runner.result);
}
