//===- Evidence.cpp - What the checks know about one module ---------------===//

#include "Verify/Evidence.h"

#include "Ptx/PtxasOptions.h"
#include "Verify/Budgets.h"

using namespace kopt;
using namespace llvm;

bool kopt::isSelected(StringRef name, const Evidence &evidence) {
  return evidence.kernels.empty() ||
         any_of(evidence.kernels, [&](StringRef pattern) {
           return matchesKernel(pattern, name);
         });
}

LaunchBounds kopt::boundsOf(const PtxFunction &kernel,
                            const Evidence &evidence) {
  LaunchBounds bounds = kernel.bounds;
  addBoundsFromArguments(bounds, evidence.ptxasArguments);
  std::optional<Dim3> exact = evidence.launchOf(kernel.name).block;
  if (auto plan = evidence.plans.find(kernel.name);
      plan != evidence.plans.end() && plan->second.block)
    exact = plan->second.block;
  if (exact && isLaunchable(*exact) && (!bounds.block || bounds.blockAssumed)) {
    bounds.block = exact;
    bounds.blockAssumed = false;
  }
  return bounds;
}

KernelReport kopt::startReport(StringRef kernel, const Evidence &evidence) {
  KernelReport report = toReport(evidence.plans.lookup(kernel));
  report.name = kernel.str();
  report.setmaxnreg.trials = evidence.trials.autoSplits.lookup(kernel);
  return report;
}
