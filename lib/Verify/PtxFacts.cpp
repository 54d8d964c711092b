//===- PtxFacts.cpp - The parts of a report that the PTX gives ------------===//

#include "Verify/PtxFacts.h"

#include "Ptx/Markers.h"
#include "Ptx/ParameterWrites.h"

using namespace kopt;
using namespace llvm;

static bool usesDynamicShared(const PtxFunction &kernel, const PtxModule &ptx) {
  bool uses = false;
  for (const PtxFunction *function : ptx.callTreeOf(kernel))
    for (const PtxInstruction &instruction : function->body)
      for (const PtxOperand &operand : instruction.operands)
        operand.walk([&](const PtxOperand &part) {
          uses |= part.kind == PtxOperand::Unreadable ||
                  (part.variable && part.variable->isExtern &&
                   part.variable->space == PtxVariable::Shared);
        });
  return uses;
}

void kopt::readPtxFacts(KernelReport &report, const PtxFunction &kernel,
                        const Evidence &evidence) {
  LaunchBounds bounds = boundsOf(kernel, evidence);
  report.block = bounds.block;
  report.blockAssumed = bounds.blockAssumed;
  GivenLaunch launch = evidence.launchOf(kernel.name);
  report.cluster = kernel.cluster ? kernel.cluster : launch.cluster;
  if (report.location.file.empty())
    report.location = evidence.ptx->locationOf(kernel);
  if (launch.dynamicSmemBytes &&
      (!report.dynamicSmemBytes || report.hasRuntimeSmem))
    report.dynamicSmemBytes = launch.dynamicSmemBytes;
  if (!report.dynamicSmemBytes && !usesDynamicShared(kernel, *evidence.ptx))
    report.dynamicSmemBytes = 0;
  report.parameterTypes.emplace();
  for (const PtxOperand &parameter : kernel.parameters)
    report.parameterTypes->push_back(
        parameter.variable ? parameter.variable->type.str() : "");
  // A report from MLIR already has the alignments that its source states in
  // other ways.
  std::vector<unsigned> &alignments =
      report.parameterAlignments ? *report.parameterAlignments
                                 : report.parameterAlignments.emplace();
  alignments.resize(kernel.parameters.size(), 1);
  for (auto [parameter, alignment] : zip_equal(kernel.parameters, alignments))
    if (parameter.variable)
      alignment = std::max(alignment, parameter.variable->pointeeAlignment);
  report.parameterWrites = findParameterWrites(kernel);
  report.requirements = findRequirements(*evidence.ptx, kernel);
  report.waitsForPreviousGrid =
      any_of(evidence.ptx->callTreeOf(kernel), [](const PtxFunction *function) {
        return any_of(function->body, [](const PtxInstruction &instruction) {
          return instruction.is("griddepcontrol.wait");
        });
      });
}
