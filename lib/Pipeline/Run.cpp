//===- Run.cpp - `kopt run`, as a function --------------------------------===//

#include "Build/Assemble.h"
#include "Build/TritonMetadata.h"
#include "Launches/ArrayContents.h"
#include "Launches/Npy.h"
#include "Pipeline/GpuBinary.h"
#include "Pipeline/Stages.h"
#include "Report/Catalogue.h"
#include "Report/Names.h"
#include "Support/Files.h"
#include "Support/Guard.h"
#include "Support/Text.h"
#include "Verify/Budgets.h"
#include "Verify/RunKernel.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace kopt;
using namespace llvm;

/// Chooses the kernel to run: the one that the options name, or else the one
/// whose arguments they all supply.
static Expected<KernelReport> chooseKernel(const Report &compiled,
                                           const PtxModule &ptx,
                                           const Options &options) {
  auto kernels = to_vector(make_pointer_range(compiled.kernels));
  auto narrow = [&](function_ref<bool(const KernelReport *)> fits) {
    if (any_of(kernels, fits))
      erase_if(kernels, std::not_fn(fits));
  };
  auto isNamed = [&](bool (*matches)(StringRef, StringRef), const auto &names) {
    return [matches, names](const KernelReport *kernel) {
      return any_of(
          names, [&](StringRef name) { return matches(name, kernel->name); });
    };
  };
  if (!options.kernels.empty())
    erase_if(kernels, std::not_fn(isNamed(matchesKernel, options.kernels)));
  narrow(isNamed(namesKernel, options.kernels));
  narrow(
      isNamed(namesKernel, map_to_vector(options.kernelLaunches,
                                         std::mem_fn(&KernelLaunch::kernel))));
  if (kernels.size() > 1)
    narrow([&](const KernelReport *kernel) {
      const PtxFunction *function = ptx.findFunction(kernel->name);
      auto given = function
                       ? expectedToOptional(readArguments(
                             *function, *kernel,
                             launchForKernel(kernel->name, GivenLaunch(options),
                                             options.kernelLaunches)))
                       : std::nullopt;
      return given && all_of(given->parameters,
                             std::mem_fn(&exec::SyncParameter::isGiven));
    });
  if (kernels.size() == 1)
    return *kernels.front();
  constexpr size_t kMostNamed = 8;
  std::string names =
      join(map_range(ArrayRef(compiled.kernels).take_front(kMostNamed),
                     [](const KernelReport &kernel) {
                       return "'" + readableName(kernel.name) + "'";
                     }),
           ", ");
  return makeError(
      kernels.empty() ? Rule::NoKernel : Rule::InvalidUsage, {},
      kernels.empty()
          ? "no kernel matches"
          : Twine(kernels.size()) + " kernels match, but only one can be run",
      names.empty() ? "" : "choose one with --kernel; the input has " + names);
}

/// Checks --print and --save first, so that a mistake in them does not waste a
/// long run.
static Error checkOutputs(const KernelRun &run, const Options &options) {
  constexpr uint64_t kMostPrinted = 1 << 22;
  for (const std::string &which : options.printed) {
    Expected<KernelRun::NamedArray> array = run.find("--print", which);
    if (!array)
      return array.takeError();
    if (array->layout.elements() > kMostPrinted)
      return makeError(
          Rule::InvalidUsage, {},
          formatv("--print {0}: the array has more than {1} elements", which,
                  kMostPrinted),
          "use --save");
  }
  for (StringRef assignment : options.saved) {
    auto [which, path] = assignment.split('=');
    if (Error error = run.find("--save", which).takeError())
      return error;
    if (Error error = checkWritable(path))
      return error;
  }
  return Error::success();
}

/// Prints the array as text, one row per line, and adds it to the report with
/// every digit of each float.
static void printArray(StringRef which, KernelRun::NamedArray array,
                       Execution &into) {
  const exec::GivenArray &layout = array.layout;
  std::string bytes;
  exec::appendElements(layout, array.data, bytes);
  std::vector<std::string> &exact = into.report.printed[which.str()] = {};
  uint64_t rowLength = layout.shape.empty() ? 1 : layout.shape.back();
  into.text += formatv("{0} = {1}\n", which, layout.str());
  for (uint64_t index = 0; index < layout.elements(); ++index) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[index * layout.elementBytes()],
                layout.elementBytes());
    into.text += (index % rowLength ? " " : "  ") +
                 formatNumber(layout.type, word) +
                 ((index + 1) % rowLength ? "" : "\n");
    exact.push_back(
        formatOf(layout.type).isFloat()
            ? formatNumber(NumberType::F64,
                           bit_cast<uint64_t>(decodeNumber(layout.type, word)))
            : formatNumber(layout.type, word));
  }
}

static Error writeOutputs(const KernelRun &run, const Options &options,
                          Execution &into) {
  PendingFiles files;
  for (StringRef assignment : options.saved) {
    auto [which, path] = assignment.split('=');
    KernelRun::NamedArray array = cantFail(run.find("", which));
    std::string file = exec::npyHeaderOf(array.layout);
    exec::appendElements(array.layout, array.data, file);
    if (Error error = files.add(path, file))
      return error;
  }
  if (Error error = files.commit())
    return error;
  for (const std::string &which : options.printed)
    printArray(which, cantFail(run.find("", which)), into);
  return Error::success();
}

static Error execute(const Report &compiled, StringRef ptx,
                     const Options &options, Execution &into) {
  Report &report = into.report;
  Expected<std::unique_ptr<PtxModule>> module = parseCompiled(compiled, ptx);
  if (!module)
    return module.takeError();
  Expected<KernelReport> chosen = chooseKernel(compiled, **module, options);
  if (!chosen)
    return chosen.takeError();
  KernelReport &kernel = report.kernels.emplace_back(std::move(*chosen));
  kernel.sync = SyncReport{SyncVerdict::Unknown,     false, {}, {},
                           "the launch has not run", {}};
  erase_if(report.diagnostics, [&](const Finding &finding) {
    return !finding.kernel.empty() && finding.kernel != kernel.name;
  });
  Expected<Evidence> evidence = evidenceOfLaunch(kernel, **module, options);
  if (!evidence)
    return evidence.takeError();
  KernelRun run;
  if (Error error = run.prepare(kernel, *(*module)->findFunction(kernel.name),
                                *evidence, options))
    return error;
  if (Error error = checkOutputs(run, options))
    return error;
  run.execute(report);
  into.text = report.output.value_or("");
  if (!into.text.empty() && into.text.back() != '\n')
    into.text += '\n';
  applyOptions(report, options);
  Error error =
      report.ok() ? writeOutputs(run, options, into) : Error::success();
  if (error || !report.ok())
    run.undo();
  return error;
}

/// `findings` are those of the compile, which go before the run's own.
static Execution runCompiled(const Report &compiled, StringRef ptx,
                             const Options &options,
                             std::vector<Finding> findings) {
  Execution result{
      {compiled.ptxasVersion, compiled.ptxasPath, {}, std::move(findings)}};
  if (std::optional<Crash> crash = runGuarded([&] {
        if (Error error = execute(compiled, ptx, options, result))
          result.report.append(toReport(std::move(error)));
      }))
    return {toReport(makeError(*crash, ""))};
  moveOutOfGeneratedPtx(result.report.diagnostics, plansIn(compiled.kernels),
                        {});
  return result;
}

Execution kopt::runLaunch(const Report &compiled, StringRef ptx,
                          const Options &options) {
  return runCompiled(compiled, ptx, options, {});
}

Execution kopt::run(MemoryBufferRef input, const Options &options) {
  // The launch's values, --warn and --deny apply to the run and not to the
  // compile.
  Options forCompile = options;
  forCompile.inventsLaunches = false;
  forCompile.emit = "ptx";
  forCompile.grid.reset();
  forCompile.hostArrays.clear();
  forCompile.maxSteps = 0;
  forCompile.arguments = forCompile.views = forCompile.maps = forCompile.warn =
      forCompile.deny = {};
  Options own = options;
  if (std::optional<std::string> text =
          expectedToOptional(decodeText(input.getBuffer(), ""));
      text && PtxModule::looksLikePtx(*text)) {
    // PTX runs unchanged, with the launch that Triton has recorded next to it.
    forCompile = withTritonMetadata(input.getBufferIdentifier(), forCompile);
    own = withTritonMetadata(input.getBufferIdentifier(), own);
    forCompile.pinRegisters = false;
  }
  Compilation compiled = compile(input, forCompile);
  if (!compiled.report.ok())
    return {std::move(compiled.report)};
  return runCompiled(compiled.report, compiled.ptx, own,
                     compiled.report.diagnostics);
}
