//===- ChooseTarget.cpp - One target for the module -----------------------===//

#include "Dialect/Transforms/Import/ChooseTarget.h"

#include "Dialect/Analysis/TargetOptions.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace kopt;
using namespace mlir;
using llvm::Expected, NVVM::NVVMTargetAttr;

/// Empty for a bare `#nvvm.target`: upstream's default chip does not count as a
/// choice.
static Expected<std::string> chipOf(Attribute target) {
  auto nvvm = dyn_cast<NVVMTargetAttr>(target);
  if (!nvvm)
    return makeError(Rule::BadTarget, {},
                     "kopt compiles only for #nvvm.target");
  Expected<Arch> parsed = Arch::parseSupported(nvvm.getChip());
  if (parsed)
    return parsed->name();
  std::string problem = toString(parsed.takeError());
  if (nvvm.getChip() == NVVMTargetAttr::get(target.getContext()).getChip())
    return "";
  return makeError(Rule::BadTarget, {}, problem);
}

static Expected<std::string> chooseChip(ArrayRef<Attribute> targets,
                                        StringRef arch) {
  llvm::SetVector<std::string, SmallVector<std::string>, std::set<std::string>>
      named;
  for (Attribute target : targets) {
    Expected<std::string> chip = chipOf(target);
    if (!chip)
      return chip;
    if (!chip->empty())
      named.insert(*chip);
  }
  if (arch.empty() && named.empty())
    return makeError(Rule::InvalidUsage, {}, "the input names no target",
                     "pass --arch, for example --arch sm_90a");
  Expected<Arch> chosen =
      Arch::parseSupported(arch.empty() ? named.front() : arch);
  if (!chosen)
    return makeError(Rule::InvalidUsage, {}, toString(chosen.takeError()));
  if (arch.empty() ? named.size() == 1
                   : named.empty() || named.count(chosen->name()))
    return chosen->name();
  return makeError(
      Rule::BadTarget, {},
      llvm::formatv("the targets conflict: the input names {0}{1}",
                    llvm::join(named, " and "),
                    arch.empty() ? "" : ", but --arch is " + chosen->name()),
      "name one target, in the input or with --arch");
}

/// The modules that were merged may each have had a target for this chip.
static Expected<NVVMTargetAttr> mergeTargets(ArrayRef<Attribute> targets,
                                             StringRef chip, Builder b) {
  std::optional<TargetOptions> merged;
  DictionaryAttr flags;
  llvm::SetVector<Attribute> link;
  for (Attribute target : targets) {
    if (std::string own = cantFail(chipOf(target)); !own.empty() && own != chip)
      continue;
    auto nvvm = cast<NVVMTargetAttr>(target);
    Expected<TargetOptions> options = TargetOptions::read(nvvm);
    if (!options)
      return options.takeError();
    if (merged && !merged->agreesWith(*options))
      return makeError(Rule::BadTarget, {},
                       "the targets have different options, and all kernels "
                       "go into one cubin",
                       "give them the same O and flags, or compile them apart");
    if (merged)
      options->ptxVersion = std::max(options->ptxVersion, merged->ptxVersion);
    merged = std::move(*options);
    flags = nvvm.getFlags();
    if (nvvm.getLink())
      link.insert_range(nvvm.getLink());
  }
  TargetOptions options = merged.value_or(TargetOptions());
  // Upstream's own test of each op against the chip does not know every chip.
  return NVVMTargetAttr::get(
      b.getContext(), int(options.optimizationLevel), "nvptx64-nvidia-cuda",
      chip,
      options.ptxVersion ? "+ptx" + llvm::utostr(*options.ptxVersion) : "",
      flags, link.empty() ? nullptr : b.getArrayAttr(link.getArrayRef()),
      /*verifyTarget=*/false);
}

void kopt::chooseTarget(gpu::GPUModuleOp module, StringRef arch,
                        Reporter &reporter) {
  Builder b(module);
  ArrayAttr targets = module.getTargets().value_or(b.getArrayAttr({}));
  Expected<std::string> chip = chooseChip(targets.getValue(), arch);
  Expected<NVVMTargetAttr> target =
      chip ? mergeTargets(targets.getValue(), *chip, b) : chip.takeError();
  if (target)
    return module.setTargetsAttr(b.getArrayAttr(*target));
  Finding finding = toFinding(target.takeError());
  if (finding.id != idOf(Rule::InvalidUsage) || arch.empty())
    finding.location = toSourceLocation(module.getLoc());
  reporter.emit(std::move(finding));
}
