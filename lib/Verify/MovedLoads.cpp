//===- MovedLoads.cpp - Loads moved above griddepcontrol.wait -------------===//

#include "Verify/MovedLoads.h"

#include "Binary/SassFlow.h"
#include "Ptx/ParameterWrites.h"
#include "Report/Catalogue.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace kopt;
using namespace llvm;

static bool isWait(const PtxInstruction &instruction) {
  return instruction.is("griddepcontrol.wait");
}

static bool isBarrier(const PtxInstruction &instruction) {
  return (instruction.is("bar") || instruction.is("barrier")) &&
         !instruction.has("warp");
}

static bool isReadOnlyLoad(const PtxInstruction &instruction) {
  return instruction.is("ld") && instruction.has("nc") &&
         instruction.operands.size() > 1 &&
         instruction.operands[1].kind == PtxOperand::Address;
}

namespace {

/// Where the read-only loads are in the PTX, relative to the waits.
class LoadPlaces {
public:
  explicit LoadPlaces(const PtxFunction &kernel) : kernel(kernel) {
    early.insert_range(kernel.reachableFrom(0, isWait));
    for (auto [index, instruction] : enumerate(kernel.body)) {
      if (!isWait(instruction))
        continue;
      waits.push_back(index);
      late.insert_range(kernel.reachableFrom(index));
      unbarred.insert_range(kernel.reachableFrom(index, isBarrier));
    }
  }

  /// Whether the load comes after a wait: on every path, or in some threads
  /// only and with a barrier for the other threads.
  bool followsWait(const PtxInstruction &load) const {
    unsigned index = indexOf(load);
    return late.contains(index) &&
           (!early.contains(index) ||
            none_of(kernel.reachableFrom(index),
                    [&](unsigned next) { return isWait(kernel.body[next]); }));
  }

  /// Whether some threads reach the load only through a barrier after the wait.
  bool needsBarrier(const PtxInstruction &load) const {
    unsigned index = indexOf(load);
    return !unbarred.contains(index) &&
           (early.contains(index) || any_of(waits, [&](unsigned wait) {
              return kernel.body[wait].guard.has_value();
            }));
  }

  SmallVector<unsigned> waits;

private:
  unsigned indexOf(const PtxInstruction &instruction) const {
    return &instruction - kernel.body.data();
  }

  const PtxFunction &kernel;
  DenseSet<unsigned> early, late, unbarred;
};

} // namespace

/// Null if the launch says that the previous grid does not write the array.
static std::optional<Severity>
severityFor(const AddressSources &sources,
            ArrayRef<exec::SyncParameter> parameters, bool isFromMlir) {
  if (none_of(parameters,
              std::mem_fn(&exec::SyncParameter::isWrittenByPreviousGrid)))
    return isFromMlir ? Severity::Error : Severity::Warning;
  std::optional<Severity> severity;
  for (auto [position, parameter] : enumerate(parameters)) {
    if (!parameter.isWrittenByPreviousGrid || !sources.possible[position])
      continue;
    // A struct may hold other pointers too, so it gets only a warning.
    if (sources.sure[position] && parameter.bytes == sizeof(uint64_t))
      return Severity::Error;
    severity = Severity::Warning;
  }
  return severity;
}

std::vector<Finding> kopt::findMovedLoads(KernelReport &report,
                                          const PtxFunction &kernel,
                                          const CubinKernel &code,
                                          const Evidence &evidence) {
  if (none_of(kernel.body, isWait))
    return {};
  LoadPlaces places(kernel);
  auto loads =
      filter_to_vector(make_pointer_range(kernel.body),
                       [](auto *load) { return isReadOnlyLoad(*load); });
  auto atRisk = filter_to_vector(
      loads, [&](auto *load) { return places.followsWait(*load); });
  if (atRisk.empty())
    return {};

  bool isKnown = canDecodeSass(evidence.cubin->arch);
  LineTable lines(*evidence.cubin, ".nv_debug_line_sass");
  SetVector<const PtxInstruction *> moved;
  for (ReadOnlyLoad load :
       findReadOnlyLoads(isKnown ? code.code : "", evidence.cubin->arch)) {
    const PtxInstruction *source =
        evidence.ptx->instructionAt(lines.lookup(code, load.offset).line);
    if (is_contained(loads, source)) {
      if (is_contained(atRisk, source) &&
          (load.isAheadOfWait ||
           (load.isAheadOfBarrier && places.needsBarrier(*source))))
        moved.insert(source);
    } else if (load.isAheadOfWait && atRisk.size() == loads.size()) {
      moved.insert(atRisk.front());
    } else {
      isKnown &= !load.isAheadOfWait;
    }
  }
  if (!isKnown && report.sync)
    report.sync->notChecked.emplace_back(
        "whether ptxas has moved a read-only load above griddepcontrol.wait, "
        "which needs a cubin with line information for a chip that kopt knows");
  if (moved.empty())
    return {};

  // The check of the launch reports any mistake in the arguments.
  GivenArguments given =
      expectedToOptional(
          readArguments(kernel, report, evidence.launchOf(kernel.name)))
          .value_or(GivenArguments());
  std::vector<Finding> findings;
  std::set<std::string> reported;
  for (auto [load, sources] :
       zip_equal(moved, findAddressSources(kernel, moved.getArrayRef()))) {
    std::optional<Severity> severity =
        severityFor(sources, given.parameters, report.arguments.has_value());
    SourceLocation location = evidence.ptx->locationOf(*load);
    if (!severity || !reported.insert(location.str()).second)
      continue;
    Finding &finding = findings.emplace_back(makeFinding(
        Rule::LoadMovedAboveWait, location,
        "ptxas has moved this read-only load above griddepcontrol.wait, so it "
        "can miss what the previous grid writes",
        "load it without __restrict__ or __ldg, so that the PTX has no .nc; if "
        "the previous grid does not write this "
        "array, name those that it does with --previous-writes"));
    finding.severity = *severity;
    finding.notes.push_back(
        {evidence.ptx->locationOf(kernel.body[places.waits.front()]),
         "the PTX waits here first"});
  }
  return findings;
}
