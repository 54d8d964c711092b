//===- VerifySass.cpp - Confirm that the machine code has what was asked --===//

#include "Build/Scan.h"
#include "Dialect/Transforms/Steps.h"
#include "Pipeline/BinaryProperties.h"
#include "Report/Json.h"

namespace kopt {
#define GEN_PASS_DEF_VERIFYSASS
#include "kopt/Passes.h.inc"
} // namespace kopt

using namespace kopt;
using namespace mlir;

/// Uses the PTX, the log and the plan if the object has them.
static Report verifyObject(gpu::ObjectAttr object,
                           const SourceLocation &location) {
  DictionaryAttr properties = object.getProperties()
                                  ? object.getProperties()
                                  : DictionaryAttr::get(object.getContext());
  auto text = [&](StringRef key) {
    auto value = properties.getAs<StringAttr>(key);
    return value ? value.getValue() : StringRef();
  };
  StringRef bytes = object.getObject().getValue();
  if (text(kPtxProperty).empty())
    return scanBytes({bytes, location.file}, ScanOptions());

  llvm::Expected<Cubin> cubin = Cubin::read(bytes);
  auto ptx = cubin ? PtxModule::parse(text(kPtxProperty).str(), "<ptx>")
                   : cubin.takeError();
  if (!ptx)
    return toReport(ptx.takeError(), location);
  PtxasRun log = parsePtxasLog(text(kLogProperty));
  Report planned = llvm::expectedToOptional(readJson(text(kPlannedProperty)))
                       .value_or(Report());
  std::vector<std::string> arguments;
  if (auto list = properties.getAs<ArrayAttr>(kArgumentsProperty))
    for (auto argument :
         llvm::make_filter_range(list, llvm::IsaPred<StringAttr>))
      arguments.push_back(cast<StringAttr>(argument).str());

  Evidence evidence{
      location.file, &*cubin,
      ptx->get(),    properties.contains(kLogProperty) ? &log : nullptr,
      arguments,     &planned};
  evidence.arch = (*ptx)->target;
  evidence.ptxasPath = planned.ptxasPath;
  Report report{planned.ptxasVersion, planned.ptxasPath};
  report.append(verifyCubin(evidence));
  for (Finding &finding : report.diagnostics) {
    const KernelReport *kernel = finding.location.file == "<ptx>"
                                     ? planned.findKernel(finding.kernel)
                                     : nullptr;
    if (finding.location.file == "<ptx>")
      finding.location = kernel ? kernel->location : location;
  }
  return report;
}

namespace {

struct VerifySassPass : kopt::impl::VerifySassBase<VerifySassPass> {
  void runOnOperation() override {
    Reporter reporter(getOperation());
    getOperation().walk([&](gpu::BinaryOp binary) {
      Report report;
      for (auto object : binary.getObjects().getAsRange<gpu::ObjectAttr>())
        if (isa<NVVM::NVVMTargetAttr>(object.getTarget()))
          report.append(
              verifyObject(object, toSourceLocation(binary.getLoc())));
      for (Finding &finding : report.diagnostics) {
        reporter.applyPolicyTo(finding);
        reporter.emit(finding);
      }
      binary->setAttr(kReportAttr,
                      StringAttr::get(&getContext(), toJson(report)));
    });
    if (reporter.failed())
      signalPassFailure();
  }
};

} // namespace
