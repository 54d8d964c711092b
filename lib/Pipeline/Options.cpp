//===- Options.cpp - Every option, by name --------------------------------===//

#include "Pipeline/OptionTable.h"
#include "Report/Catalogue.h"
#include "Report/Names.h"
#include "Support/Spelling.h"
#include "Verify/GivenLaunch.h"
#include "Verify/LaunchLimits.h"
#include "kopt/Dialect/IR/Parameters.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

template <typename Type>
static Type &fieldOf(const OptionInfo &option, Options &options) {
  return options.*std::get<Type Options::*>(option.field);
}

static std::string setNumber(const OptionInfo &option, Options &options,
                             StringRef value, unsigned least) {
  unsigned number = 0;
  if (!to_integer(value, number, 10) || number < least)
    return ("expected a whole number of at least " + Twine(least) + ", got '" +
            value + "'")
        .str();
  if (std::holds_alternative<unsigned Options::*>(option.field))
    fieldOf<unsigned>(option, options) = number;
  else
    fieldOf<std::optional<uint64_t>>(option, options) = number;
  return "";
}

static std::string setPlainValue(const OptionInfo &option, Options &options,
                                 StringRef value) {
  if (option.isList())
    fieldOf<std::vector<std::string>>(option, options).push_back(value.str());
  else if (std::holds_alternative<std::string Options::*>(option.field))
    fieldOf<std::string>(option, options) = value.str();
  else
    return setNumber(option, options, value, 0);
  return "";
}

static std::string setPositive(const OptionInfo &option, Options &options,
                               StringRef value) {
  return setNumber(option, options, value, 1);
}

static std::string appendIds(const OptionInfo &option, Options &options,
                             StringRef ids) {
  for (StringRef id : split(ids, ',')) {
    if (!findRule(id))
      return ("unknown finding id '" + id + "'; did you mean " +
              nearestRuleId(id) + "?")
          .str();
    setPlainValue(option, options, id);
  }
  return "";
}

static constexpr StringLiteral kOutputKinds[] = {
    "cubin", "ptx", "sass", "fatbin", "mlir", "nvvm", "llvm", "model"};
static constexpr StringLiteral kLayouts[] = {"bump", "pack"};

template <const auto &Choices>
static std::string setChoice(const OptionInfo &option, Options &options,
                             StringRef value) {
  if (!is_contained(Choices, value))
    return ("expected one of " + join(ArrayRef(Choices), ", ") + ", got '" +
            value + "'")
        .str();
  return setPlainValue(option, options, value);
}

/// A check may select a chip that kopt cannot compile for.
static std::string setArch(const OptionInfo &, Options &options,
                           StringRef value) {
  std::optional<Arch> arch = Arch::parse(value);
  constexpr unsigned kOldestSm = 30, kNewestSm = 199;
  if (!arch || arch->sm < kOldestSm || arch->sm > kNewestSm)
    return toString(Arch::parseSupported(value).takeError());
  options.arch = arch->name();
  return "";
}

static std::string setExtent(const OptionInfo &option, Options &options,
                             StringRef value) {
  SmallVector<StringRef> sizes;
  SplitString(value, sizes, "x, ");
  Dim3 extent{1, 1, 1};
  bool valid = !sizes.empty() && sizes.size() <= extent.size();
  for (auto [size, slot] : zip(sizes, extent))
    valid &= to_integer(size, slot, 10);
  if (!valid)
    return ("expected X, X,Y or X,Y,Z, got '" + value + "'").str();
  fieldOf<std::optional<Dim3>>(option, options) = extent;
  return "";
}

static std::string appendPlace(const OptionInfo &option, Options &options,
                               StringRef value) {
  if (Error error = ArgumentPlace::parse(value).takeError())
    return toString(std::move(error));
  return setPlainValue(option, options, value);
}

static std::string appendAssignment(const OptionInfo &option, Options &options,
                                    StringRef value) {
  if (Error error = Assignment::parse(value).takeError())
    return toString(std::move(error));
  return setPlainValue(option, options, value);
}

static std::string appendParameter(const OptionInfo &option, Options &options,
                                   StringRef value) {
  if (Error error = Parameters().set(value))
    return toString(std::move(error));
  return setPlainValue(option, options, value);
}

/// For `WHICH=VALUE`, where `Value` reads what follows the `=`.
template <typename Value>
static std::string appendFor(const OptionInfo &option, Options &options,
                             StringRef text) {
  auto [place, value] = text.split('=');
  if (Error error = ArgumentPlace::parse(place).takeError())
    return toString(std::move(error));
  if (Error error = Value::parse(value).takeError())
    return (place + ": " + toString(std::move(error))).str();
  return setPlainValue(option, options, text);
}

namespace {
struct FileName {
  static Expected<FileName> parse(StringRef text) {
    if (text.empty() || text == "-")
      return createStringError("expected WHICH=FILE, as in 2=out.npy");
    return FileName();
  }
};

struct Label {
  static Expected<Label> parse(StringRef text) {
    if (text.empty())
      return createStringError("expected WHICH=NAME, as in 0=query");
    return Label();
  }
};
} // namespace

static constexpr OptionInfo kOptions[] = {
    {"arch", "SM", &Options::arch, OptionInfo::Pipeline, OptionInfo::Compiling,
     "The target, such as sm_90a. In a binary or a log, the only one to check",
     setArch},
    {"emit", "KIND", &Options::emit, OptionInfo::Result,
     OptionInfo::CompileOutput,
     "The output: cubin (default), ptx, sass, fatbin, mlir, nvvm, llvm or "
     "model",
     setChoice<kOutputKinds>},
    {"param", "NAME=VALUE", &Options::parameters, OptionInfo::Result,
     OptionInfo::Compiling,
     "Set a size that the .mlir file declares with #kopt.param",
     appendParameter},
    {"smem-layout", "KIND", &Options::smemLayout, OptionInfo::Pipeline,
     OptionInfo::Compiling,
     "bump (default) keeps buffers in order; pack reorders them and shares "
     "memory",
     setChoice<kLayouts>},
    {"bare-pointers", "", &Options::barePointers, OptionInfo::Pipeline,
     OptionInfo::Compiling, "Pass a statically shaped memref as one pointer"},
    {"no-pin-registers", "", &Options::pinRegisters, OptionInfo::Pipeline,
     OptionInfo::Compiling,
     "Do not add the launch bounds that make ptxas keep setmaxnreg"},
    {"relocatable", "", &Options::relocatable, OptionInfo::Pipeline,
     OptionInfo::Compiling,
     "Assemble relocatable code (ptxas -c), in which ptxas ignores setmaxnreg"},
    {"no-line-info", "", &Options::lineInfo, OptionInfo::Pipeline,
     OptionInfo::Compiling, "Leave source lines out of the cubin"},
    {"link", "FILE", &Options::link, OptionInfo::Pipeline,
     OptionInfo::Compiling,
     "Link device code (.mlir, .ll, .bc) before code generation"},
    {"wait-limit", "MILLISECONDS", &Options::waitLimitMs, OptionInfo::Pipeline,
     OptionInfo::Compiling,
     "For debugging: trap, naming the ring, if a wait on a ring takes longer"},
    {"block", "X,Y,Z", &Options::block, OptionInfo::Launch,
     OptionInfo::Launching,
     "The block size, for kernels that do not declare one", setExtent},
    {"cluster", "X,Y,Z", &Options::cluster, OptionInfo::Launch,
     OptionInfo::Launching,
     "The cluster size, for kernels that do not declare one", setExtent},
    {"dynamic-smem", "BYTES", &Options::dynamicSmemBytes, OptionInfo::Launch,
     OptionInfo::Launching,
     "The dynamic shared memory size, for kernels that do not declare one"},
    {"grid", "X,Y,Z", &Options::grid, OptionInfo::Launch, OptionInfo::Launching,
     "The grid size of the launch to check or to run", setExtent},
    {"arg", "WHICH=VALUE", &Options::arguments, OptionInfo::Launch,
     OptionInfo::Launching,
     "Set an argument, by position or name, to 64, null, f32[8,4]:iota, "
     "@x.npy...",
     appendAssignment},
    {"view", "WHICH=LAYOUT", &Options::views, OptionInfo::Launch,
     OptionInfo::Launching,
     "Pass an array argument as a view, such as offset=4,strides=80x1",
     appendFor<exec::GivenView>},
    {"map", "WHICH=MAP", &Options::maps, OptionInfo::Launch,
     OptionInfo::Launching,
     "Pass an array argument as a tensor map, such as box=64x64,swizzle=128",
     appendFor<exec::GivenMap>},
    {"label", "WHICH=NAME", &Options::labels, OptionInfo::Launch,
     OptionInfo::Launching, "The name to use for an argument in messages",
     appendFor<Label>},
    {"previous-writes", "WHICH", &Options::previousWrites, OptionInfo::Launch,
     OptionInfo::Launching,
     "Treat the launch as dependent on a previous grid that writes this array",
     appendPlace},
    {"multiprocessors", "N", &Options::multiprocessors, OptionInfo::Result,
     OptionInfo::Launching,
     "The number of SMs, for blocks that wait for each other (default: the "
     "most that the target has)",
     setPositive},
    {"print", "WHICH", &Options::printed, OptionInfo::Run,
     OptionInfo::RunOutput, "Print this array after the run"},
    {"save", "WHICH=FILE", &Options::saved, OptionInfo::Run,
     OptionInfo::RunOutput, "Write this array to a .npy file after the run",
     appendFor<FileName>},
    {"max-steps", "MILLIONS", &Options::maxSteps, OptionInfo::Result,
     OptionInfo::Launching,
     "The step limit of a check (default 25), or of each cluster in a run "
     "(default 2000)",
     setPositive},
    {"copy-bytes", "WHICH=BYTES", &Options::copyBytes, OptionInfo::Launch,
     OptionInfo::Launching,
     "The size in bytes of the box of a tensor map argument", appendAssignment},
    {"timeline", "", &Options::timeline, OptionInfo::Result, OptionInfo::Output,
     "Add the timeline of one run of each kernel to the report, as --html "
     "does"},
    {"ptxas", "PATH", &Options::ptxas, OptionInfo::Pipeline,
     OptionInfo::Toolchain, "The ptxas to run"},
    {"ptxas-arg", "ARG", &Options::ptxasArguments, OptionInfo::Pipeline,
     OptionInfo::Toolchain, "An extra argument for ptxas"},
    {"ptxas-timeout", "SECONDS", &Options::ptxasTimeoutSeconds, OptionInfo::Run,
     OptionInfo::Toolchain, "How long ptxas may take (default 600)",
     setPositive},
    {"no-cache", "", &Options::useCache, OptionInfo::Run, OptionInfo::Toolchain,
     "Neither read nor write the cache"},
    {"threads", "N", &Options::threads, OptionInfo::Run, OptionInfo::Selection,
     "The number of CPU threads (default: one per core)"},
    {"kernel", "PATTERN", &Options::kernels, OptionInfo::Run,
     OptionInfo::Selection,
     "For check, report only the kernels that match. For run, choose the "
     "kernel"},
    {"allow", "ID", &Options::allow, OptionInfo::Pipeline, OptionInfo::Findings,
     "Lower an error to a warning", appendIds},
    {"deny", "ID", &Options::deny, OptionInfo::Pipeline, OptionInfo::Findings,
     "Raise a warning or a remark to an error", appendIds},
    {"warn", "ID", &Options::warn, OptionInfo::Pipeline, OptionInfo::Findings,
     "Raise a remark to a warning, or turn on a finding that is off by default",
     appendIds},
    {"require-setmaxnreg", "PATTERN", &Options::requireSetmaxnreg,
     OptionInfo::Run, OptionInfo::Findings,
     "Fail unless the kernels that match have setmaxnreg"},
    {"max-registers", "N", &Options::maxRegisters, OptionInfo::Run,
     OptionInfo::Findings,
     "Fail if a kernel has more than N registers per thread at entry"},
    {"max-local-bytes", "N", &Options::maxLocalBytes, OptionInfo::Run,
     OptionInfo::Findings,
     "Fail if a kernel has more than N bytes of local memory"},
    {"max-spill-bytes", "N", &Options::maxSpillBytes, OptionInfo::Run,
     OptionInfo::Findings, "Fail if a kernel spills more than N bytes"},
    {"baseline", "FILE", &Options::baseline, OptionInfo::Run,
     OptionInfo::Findings,
     "Fail if a kernel is worse than in this JSON report"},
};

ArrayRef<OptionInfo> kopt::allOptions() { return kOptions; }

const OptionInfo *kopt::findOption(StringRef name) {
  bool isNegated = name.consume_front("no-");
  const OptionInfo *option = find_if(kOptions, [&](const OptionInfo &known) {
    return known.stem() == name && (known.isFlag() || !isNegated);
  });
  return option == std::end(kOptions) ? nullptr : option;
}

std::string OptionInfo::fingerprintIn(const Options &options) const {
  auto toText =
      makeVisitor([](const std::string &text) { return text; },
                  [](const std::vector<std::string> &list) {
                    return utostr(list.size()) + join(list, StringRef("\0", 1));
                  },
                  [](const std::optional<Dim3> &block) {
                    return block ? joinNumbers(*block, ",") : "";
                  },
                  [](std::optional<uint64_t> number) {
                    return number ? utostr(*number) : "";
                  });
  std::string text =
      std::visit([&](auto member) { return toText(options.*member); }, field);
  for (const auto &[kernel, launch] : reach == Launch
                                          ? ArrayRef(options.kernelLaunches)
                                          : ArrayRef<KernelLaunch>())
    text += '\0' + kernel + '\0' + fingerprintIn({launch});
  return text;
}

/// Returns the kernel name in a value such as `gemm:4` or `gemm:k=64`, or "" if
/// there is none. The name may contain `::`.
static StringRef kernelIn(StringRef value) {
  size_t colon = value.take_front(value.find('=')).rfind(':');
  return value.take_front(colon == StringRef::npos ? 0 : colon);
}

Error Options::set(StringRef name, StringRef value) {
  const OptionInfo *option = findOption(name);
  if (!option) {
    auto names =
        map_to_vector(kOptions, [](const OptionInfo &known) -> StringRef {
          return known.name;
        });
    return makeError(Rule::InvalidUsage, {},
                     "unknown option '--" + name + "'; did you mean '--" +
                         nearestSpelling(name, names) + "'?");
  }
  if (option->isFlag()) {
    fieldOf<bool>(*option, *this) = !name.starts_with("no-");
    return Error::success();
  }
  if (StringRef kernel = kernelIn(value);
      option->reach == OptionInfo::Launch && !kernel.empty()) {
    Options own;
    Error error = own.set(name, value.drop_front(kernel.size() + 1));
    kernelLaunches.push_back({kernel.str(), own});
    return error;
  }
  std::string problem =
      (option->parse ? option->parse : setPlainValue)(*option, *this, value);
  if (!problem.empty())
    return makeError(Rule::InvalidUsage, {}, "--" + name + ": " + problem);
  if (option->parse != setExtent)
    return Error::success();
  Error refusal = checkExtents(*this);
  if (refusal)
    fieldOf<std::optional<Dim3>>(*option, *this).reset();
  return refusal;
}
