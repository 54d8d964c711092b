//===- TargetOptions.cpp - What a #nvvm.target asks for besides its chip --===//

#include "Dialect/Analysis/TargetOptions.h"

#include "Dialect/Analysis/Findings.h"
#include "Ptx/PtxasOptions.h"

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/StringSaver.h"

using namespace kopt;
using namespace mlir;
using llvm::Error;

static Error refuse(const Twine &message, const Twine &fix) {
  return makeError(Rule::BadTarget, {}, "the target's " + message, fix);
}

static Error readFeatures(StringRef features, TargetOptions &options) {
  constexpr unsigned kUnstatedVersion = 60;
  for (StringRef feature : llvm::split(features, ',')) {
    StringRef digits = feature = feature.trim();
    unsigned version = 0;
    if (feature.empty())
      continue;
    if (!digits.consume_front("+ptx") || !llvm::to_integer(digits, version, 10))
      return refuse("feature '" + feature + "' is not one that kopt knows",
                    "name the chip in `chip`, and only a PTX version, such as "
                    "+ptx80, in `features`");
    if (version != kUnstatedVersion)
      options.ptxVersion = version;
  }
  return Error::success();
}

static Error readPtxasArguments(Attribute value, TargetOptions &options) {
  auto list = dyn_cast<ArrayAttr>(value);
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  SmallVector<const char *> words;
  for (Attribute entry : list ? list.getValue() : ArrayRef(value)) {
    if (!isa<StringAttr>(entry))
      return refuse("ptxas-cmd-options must be strings", "");
    llvm::cl::TokenizeGNUCommandLine(cast<StringAttr>(entry), saver, words);
  }
  llvm::append_range(options.ptxasArguments, words);
  if (findPtxasOption(
          options.ptxasArguments,
          {"o", "output-file", "arch", "gpu-name", "optf", "options-file"}))
    return refuse("ptxas-cmd-options name a file or a chip",
                  "use kopt's own -o and --arch, and list the options here");
  return Error::success();
}

llvm::Expected<TargetOptions> TargetOptions::read(NVVM::NVVMTargetAttr target) {
  TargetOptions options;
  if (!target.getTriple().starts_with("nvptx64"))
    return refuse("triple is '" + target.getTriple() + "'",
                  "use nvptx64-nvidia-cuda");
  if (Error error = readFeatures(target.getFeatures(), options))
    return error;
  for (NamedAttribute flag : target.getFlags() ? target.getFlags().getValue()
                                               : ArrayRef<NamedAttribute>()) {
    StringRef name = flag.getName();
    // The last two need no action: `fast` only permits optimisations that kopt
    // does not make, and kopt always collects the diagnostics.
    if (!llvm::is_contained({"ptxas-cmd-options", "ftz", "fast",
                             "collect-compiler-diagnostics"},
                            name))
      return refuse("flag '" + name + "' is not one that kopt knows",
                    "use ftz, fast or ptxas-cmd-options");
    if (name == "ptxas-cmd-options")
      if (Error error = readPtxasArguments(flag.getValue(), options))
        return error;
  }
  options.flushesDenormals = target.hasFtz();
  if (target.getO() < 2) {
    options.optimizationLevel = target.getO();
    if (!findPtxasOption(options.ptxasArguments, {"O", "opt-level"}))
      options.ptxasArguments.push_back("--opt-level=" +
                                       llvm::itostr(target.getO()));
  }
  for (Attribute path :
       target.getLink() ? target.getLink().getValue() : ArrayRef<Attribute>()) {
    if (!isa<StringAttr>(path))
      return refuse("files to link must be paths", "pass them with --link");
    options.link.push_back(cast<StringAttr>(path).str());
  }
  return options;
}

llvm::Expected<TargetOptions> TargetOptions::of(Operation *op) {
  auto module = isa<gpu::GPUModuleOp>(op)
                    ? cast<gpu::GPUModuleOp>(op)
                    : op->getParentOfType<gpu::GPUModuleOp>();
  if (module && module.getTargets())
    for (Attribute target : module.getTargetsAttr())
      if (auto nvvm = dyn_cast<NVVM::NVVMTargetAttr>(target))
        return read(nvvm);
  return TargetOptions();
}
