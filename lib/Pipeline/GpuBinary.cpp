//===- GpuBinary.cpp - A cubin in a gpu.binary ----------------------------===//

#include "Pipeline/GpuBinary.h"

#include "Build/Scan.h"
#include "Dialect/Analysis/Findings.h"
#include "Dialect/IR/Attributes.h"
#include "Report/Json.h"
#include "Verify/Verify.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace kopt;
using namespace mlir;

static constexpr StringLiteral kPtxProperty = "ptx", kLogProperty = "ptxas_log",
                               kArgumentsProperty = "ptxas_arguments",
                               kPlannedProperty = "planned";

/// Removes ptxas's timings, so that the same input gives the same output.
static std::string withoutTimings(StringRef log) {
  SmallVector<StringRef> lines(llvm::split(log, '\n'));
  llvm::erase_if(lines,
                 [](StringRef line) { return line.contains("Compile time"); });
  return llvm::join(lines, "\n");
}

/// Upstream lowers nvgpu's types before it outlines kernels, so it has no
/// pattern for a launch that takes a tensor map descriptor.
static void passTensorMapsAsPointers(gpu::GPUModuleOp module) {
  module->getParentOp()->walk([&](gpu::LaunchFuncOp launch) {
    OpBuilder b(launch);
    for (OpOperand &argument : launch.getKernelOperandsMutable())
      if (launch.getKernelModuleName() == module.getName() &&
          isa<nvgpu::TensorMapDescriptorType>(argument.get().getType()))
        argument.set(UnrealizedConversionCastOp::create(
                         b, launch.getLoc(),
                         LLVM::LLVMPointerType::get(b.getContext()),
                         argument.get())
                         .getResult(0));
  });
}

gpu::BinaryOp kopt::replaceWithBinary(gpu::GPUModuleOp module,
                                      const PtxBuild &build) {
  passTensorMapsAsPointers(module);
  OpBuilder b(module);
  DictionaryAttr properties = b.getDictionaryAttr(
      {{kPtxProperty, b.getStringAttr(build.ptx().text())},
       {kLogProperty, b.getStringAttr(withoutTimings(build.output().log))},
       {kArgumentsProperty,
        b.getStrArrayAttr(SmallVector<StringRef>(build.ptxasArguments()))},
       {kPlannedProperty, b.getStringAttr(toJson(build.describePlans()))}});
  Attribute chip = NVVM::NVVMTargetAttr::get(
      b.getContext(), 3, "nvptx64-nvidia-cuda", build.ptx().target.name());
  Attribute object =
      gpu::ObjectAttr::get(chip, gpu::CompilationTarget::Binary,
                           b.getStringAttr(build.output().cubin), properties);
  auto binary = gpu::BinaryOp::create(b, module.getLoc(), module.getName(),
                                      module.getOffloadingHandlerAttr(),
                                      b.getArrayAttr(object));
  module.erase();
  return binary;
}

void kopt::moveOutOfGeneratedPtx(MutableArrayRef<Finding> findings,
                                 const KernelPlans &plans,
                                 const SourceLocation &fallback) {
  for (Finding &finding : findings) {
    auto move = [&](SourceLocation &location) {
      if (location.file != kGeneratedPtx)
        return;
      auto plan = plans.find(finding.kernel);
      location = plan != plans.end() ? plan->second.location : fallback;
    };
    move(finding.location);
    for (Note &note : finding.notes)
      move(note.location);
  }
}

static Report verifyObject(gpu::ObjectAttr object,
                           const SourceLocation &location, Options options) {
  DictionaryAttr properties = object.getProperties()
                                  ? object.getProperties()
                                  : DictionaryAttr::get(object.getContext());
  auto text = [&](StringRef key) {
    auto value = properties.getAs<StringAttr>(key);
    return value ? value.getValue() : StringRef();
  };
  StringRef bytes = object.getObject().getValue();
  if (text(kPtxProperty).empty())
    return scanBytes({bytes, location.file}, options);

  llvm::Expected<Cubin> cubin = Cubin::read(bytes);
  auto ptx = cubin ? PtxModule::parse(text(kPtxProperty).str(), kGeneratedPtx)
                   : cubin.takeError();
  if (!ptx)
    return toReport(ptx.takeError(), location);
  PtxasRun log = parsePtxasLog(text(kLogProperty));
  llvm::Expected<Report> stored = properties.contains(kPlannedProperty)
                                      ? readJson(text(kPlannedProperty))
                                      : Report();
  if (!stored)
    return toReport(stored.takeError(), location);
  if (auto list = properties.getAs<ArrayAttr>(kArgumentsProperty))
    for (auto argument :
         llvm::make_filter_range(list, llvm::IsaPred<StringAttr>))
      options.ptxasArguments.push_back(cast<StringAttr>(argument).str());

  Evidence evidence = evidenceFor(location.file, options);
  evidence.cubin = &*cubin;
  evidence.ptx = ptx->get();
  evidence.log = properties.contains(kLogProperty) ? &log : nullptr;
  evidence.ptxasArguments = options.ptxasArguments;
  evidence.arch = (*ptx)->target;
  evidence.plans = plansIn(stored->kernels);
  for (const KernelReport &kernel : stored->kernels)
    evidence.trials.autoSplits[kernel.name] = kernel.setmaxnreg.trials;
  Report report{stored->ptxasVersion, stored->ptxasPath};
  report.append(verifyCubin(evidence));
  moveOutOfGeneratedPtx(report.diagnostics, evidence.plans, location);
  return report;
}

Report kopt::verifyBinary(gpu::BinaryOp binary, const Options &launch) {
  Report report;
  for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>())
    if (isa<NVVM::NVVMTargetAttr>(object.getTarget()))
      report.append(verifyObject(object, toSourceLocation(binary.getLoc()),
                                 launchOf(launch)));
  return report;
}

void kopt::attachReport(gpu::BinaryOp binary, const Report &report) {
  binary->setAttr(kReportAttr,
                  StringAttr::get(binary.getContext(), toJson(report)));
}
