//===- Options.cpp - Every option, by name --------------------------------===//

#include "Pipeline/OptionTable.h"
#include "Report/Catalogue.h"
#include "Support/Spelling.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace kopt;
using namespace llvm;

template <bool Options::*Field, bool Value>
static std::string setFlag(Options &options, StringRef) {
  options.*Field = Value;
  return "";
}

template <std::string Options::*Field>
static std::string setText(Options &options, StringRef value) {
  options.*Field = value.str();
  return "";
}

template <std::vector<std::string> Options::*Field>
static std::string append(Options &options, StringRef value) {
  (options.*Field).push_back(value.str());
  return "";
}

template <auto Field, unsigned Least = 0>
static std::string setNumber(Options &options, StringRef value) {
  unsigned number = 0;
  if (!to_integer(value, number, 10) || number < Least)
    return ("expected a whole number of at least " + Twine(Least) + ", got '" +
            value + "'")
        .str();
  options.*Field = number;
  return "";
}

template <std::vector<std::string> Options::*Field>
static std::string appendIds(Options &options, StringRef ids) {
  for (StringRef id : split(ids, ',')) {
    if (!findRule(id))
      return ("unknown finding id '" + id + "'; did you mean " +
              nearestRuleId(id) + "?")
          .str();
    (options.*Field).push_back(id.str());
  }
  return "";
}

static std::string setChoice(std::string &field, StringRef value,
                             ArrayRef<StringRef> choices) {
  if (!is_contained(choices, value))
    return ("expected one of " + join(choices, ", ") + ", got '" + value + "'")
        .str();
  field = value.str();
  return "";
}

/// A check may select a chip that kopt cannot compile for.
static std::string setArch(Options &options, StringRef value) {
  std::optional<Arch> arch = Arch::parse(value);
  constexpr unsigned kOldestSm = 30, kNewestSm = 199;
  if (!arch || arch->sm < kOldestSm || arch->sm > kNewestSm)
    return toString(Arch::parseSupported(value).takeError());
  options.arch = arch->name();
  return "";
}

static std::string setBlock(Options &options, StringRef value) {
  SmallVector<StringRef> sizes;
  SplitString(value, sizes, "x, ");
  Dim3 block{1, 1, 1};
  bool valid = !sizes.empty() && sizes.size() <= block.size();
  for (auto [size, slot] : zip(sizes, block))
    valid &= to_integer(size, slot, 10) && slot <= kMaxThreadsPerBlock;
  if (!valid || volume(block) == 0 || volume(block) > kMaxThreadsPerBlock)
    return ("expected X, X,Y or X,Y,Z with 1 to " + Twine(kMaxThreadsPerBlock) +
            " threads in all, got '" + value + "'")
        .str();
  options.block = block;
  return "";
}

static constexpr OptionInfo kOptions[] = {
    {"arch", "SM",
     "The target, such as sm_90a. For check, the only one to report", setArch},
    {"emit", "KIND",
     "cubin (default), ptx, sass, fatbin, mlir, nvvm, llvm or model",
     [](Options &options, StringRef value) {
       return setChoice(
           options.emit, value,
           {"cubin", "ptx", "sass", "fatbin", "mlir", "nvvm", "llvm", "model"});
     }},
    {"smem-layout", "KIND",
     "bump (default), or pack to reorder buffers and share bytes",
     [](Options &options, StringRef value) {
       return setChoice(options.smemLayout, value, {"bump", "pack"});
     }},
    {"bare-pointers", "", "Pass a static memref as one pointer",
     setFlag<&Options::barePointers, true>},
    {"no-pin-registers", "", "Add no launch or register bound",
     setFlag<&Options::pinRegisters, false>},
    {"relocatable", "", "Assemble with ptxas -c",
     setFlag<&Options::relocatable, true>},
    {"no-line-info", "", "Leave source lines out of the cubin",
     setFlag<&Options::lineInfo, false>},
    {"link", "FILE",
     "Link device code (.mlir, .ll, .bc) before code generation",
     append<&Options::link>},
    {"block", "X,Y,Z", "The block size, for kernels that do not give theirs",
     setBlock},
    {"ptxas", "PATH", "The ptxas to run", setText<&Options::ptxas>},
    {"ptxas-arg", "ARG", "An extra argument for ptxas",
     append<&Options::ptxasArguments>},
    {"ptxas-timeout", "SECONDS", "How long ptxas may take (default 600)",
     setNumber<&Options::ptxasTimeoutSeconds, 1>},
    {"no-cache", "", "Neither read nor write the cache",
     setFlag<&Options::useCache, false>},
    {"threads", "N", "Threads for a check (default: one on each core)",
     setNumber<&Options::threads>},
    {"kernel", "PATTERN", "For check, report only the kernels that match",
     append<&Options::kernels>},
    {"allow", "ID", "Lower an error to a warning", appendIds<&Options::allow>},
    {"deny", "ID", "Raise a warning to an error", appendIds<&Options::deny>},
    {"require-setmaxnreg", "PATTERN",
     "Fail unless the kernels that match have setmaxnreg",
     append<&Options::requireSetmaxnreg>},
    {"max-registers", "N", "Fail if a kernel has more registers at entry",
     setNumber<&Options::maxRegisters>},
    {"max-local-bytes", "N", "Fail if a kernel has more local memory",
     setNumber<&Options::maxLocalBytes>},
    {"max-spill-bytes", "N", "Fail if a kernel spills more",
     setNumber<&Options::maxSpillBytes>},
    {"baseline", "FILE", "Fail if a kernel is worse than in this JSON report",
     setText<&Options::baseline>},
};

ArrayRef<OptionInfo> kopt::allOptions() { return kOptions; }

Error Options::set(StringRef name, StringRef value) {
  const OptionInfo *option = find_if(
      kOptions, [&](const OptionInfo &known) { return known.name == name; });
  if (option == std::end(kOptions)) {
    auto names =
        map_to_vector(kOptions, [](const OptionInfo &known) -> StringRef {
          return known.name;
        });
    return makeError(Rule::InvalidUsage, {},
                     "unknown option '--" + name + "'; did you mean '--" +
                         nearestSpelling(name, names) + "'?");
  }
  std::string problem = option->apply(*this, value);
  return problem.empty()
             ? Error::success()
             : makeError(Rule::InvalidUsage, {}, "--" + name + ": " + problem);
}
