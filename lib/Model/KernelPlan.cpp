//===- KernelPlan.cpp - What the MLIR passes decided for a kernel ---------===//

#include "Model/KernelPlan.h"

using namespace kopt;

KernelReport kopt::toReport(const KernelPlan &plan) {
  KernelReport report;
  report.name = plan.name;
  report.location = plan.location;
  report.file = plan.location.file;
  report.block = plan.block;
  report.tmem = plan.tmem;
  report.arguments = plan.arguments;
  report.parameterAlignments = plan.parameterAlignments;
  report.roles = plan.roles;
  if (plan.smem) {
    report.dynamicSmemBytes = plan.dynamicSmemBytes();
    report.smem = plan.smem->buffers;
    report.smemLayout = plan.smem->layout;
    report.smemOptimal = plan.smem->optimal;
    report.hasRuntimeSmem = plan.smem->hasRuntimeBuffer;
  }
  return report;
}

KernelPlans kopt::plansIn(llvm::ArrayRef<KernelReport> kernels) {
  KernelPlans plans;
  for (const KernelReport &report : kernels) {
    KernelPlan &plan = plans[report.name];
    plan = {report.name,
            report.location,
            report.blockAssumed ? std::nullopt : report.block,
            std::nullopt,
            report.tmem,
            report.arguments,
            report.parameterAlignments,
            report.roles};
    if (report.smem)
      plan.smem = {*report.smem,       report.dynamicSmemBytes.value_or(0),
                   /*alignment=*/1,    report.smemLayout,
                   report.smemOptimal, report.hasRuntimeSmem};
  }
  return plans;
}
