//===- Compile.cpp - `kopt compile`, as a function ------------------------===//

#include "Binary/HostBinary.h"
#include "Pipeline/OptionTable.h"
#include "Pipeline/Stages.h"
#include "Report/Json.h"
#include "Support/Dependencies.h"
#include "Support/Files.h"
#include "Support/Guard.h"
#include "Support/Text.h"
#include "Toolchain/Cache.h"
#include "Verify/Budgets.h"
#include "Verify/Gates.h"

#include "mlir/IR/BuiltinOps.h"

using namespace kopt;
using namespace llvm;

void kopt::applyOptions(Report &report, const Options &options) {
  if (!report.kernels.empty())
    for (const std::string &pattern : options.requireSetmaxnreg)
      requireSetmaxnreg(report, pattern);
  requireNamedKernels(report, options.kernelLaunches);
  addOptionalFindings(report, options.warn, options.deny);
  requireEvidence(report, options.deny);
  requireAllCodeSeen(report, options);
  enforceLimits(report, options.maxRegisters, options.maxLocalBytes,
                options.maxSpillBytes);
  if (!options.baseline.empty()) {
    Expected<std::string> text = readTextFile(options.baseline);
    Expected<Report> baseline = text ? readJson(*text) : text.takeError();
    if (baseline)
      compareWithBaseline(report, *baseline);
    else
      report.append(toReport(baseline.takeError(), {options.baseline}));
  }
  for (Finding &finding : report.diagnostics)
    applyPolicy(finding, options.allow, options.deny);
}

static Compilation failWith(Error error, StringRef file) {
  return {toReport(std::move(error), {file.str()})};
}

void kopt::takeOutputs(const PtxBuild &build, const Options &options,
                       Compilation &into) {
  into.cubin = build.output().cubin;
  into.ptx = build.ptx().text();
  if (options.emit == "model")
    into.output = build.printModels();
}

Compilation kopt::compilePtx(std::string text, StringRef file,
                             const Options &options, bool addsBounds) {
  Expected<Ptxas> ptxas =
      Ptxas::open(options.ptxas, options.ptxasTimeoutSeconds);
  if (!ptxas)
    return failWith(ptxas.takeError(), file);
  Compilation result{{ptxas->version, ptxas->path}};
  auto run = [&]() -> Error {
    auto ptx = PtxModule::parse(std::move(text), file);
    if (!ptx)
      return ptx.takeError();
    if (addsBounds &&
        none_of((*ptx)->functions, std::mem_fn(&PtxFunction::isKernel)))
      return makeError(Rule::NoKernel, {file.str()}, "the PTX has no .entry");
    StageTimer timer(result, "assemble and verify");
    PtxBuild build(std::move(*ptx), *ptxas, options);
    if (addsBounds)
      result.report.diagnostics = build.addLaunchBounds();
    if (Error error = build.assemble())
      return error;
    result.report.append(build.verify());
    takeOutputs(build, options, result);
    return Error::success();
  };
  if (Error error = run())
    result.report.append(toReport(std::move(error), {file.str()}));
  return result;
}

static Compilation compilePtxInput(std::string text, StringRef file,
                                   Options options) {
  if (is_contained({"mlir", "nvvm", "llvm"}, StringRef(options.emit)) ||
      !options.link.empty() || !options.parameters.empty())
    return failWith(makeError(Rule::InvalidUsage, {file.str()},
                              "PTX input cannot take --link or --param, or be "
                              "emitted as MLIR or LLVM IR"),
                    file);
  // Every kernel in the output must be verified, so ignore --kernel.
  options.kernels.clear();
  return compilePtx(std::move(text), file, options, options.pinRegisters);
}

static Compilation compileUncached(MemoryBufferRef input,
                                   const Options &options) {
  StringRef file = input.getBufferIdentifier(), bytes = input.getBuffer();
  if (isBinaryContainer(bytes))
    return failWith(makeError(Rule::MalformedFile, {file.str()},
                              "this is machine code already",
                              "run `kopt check` on it"),
                    file);
  if (!isMlirBytecode(bytes)) {
    Expected<std::string> text = decodeText(bytes, file);
    if (!text)
      return failWith(text.takeError(), file);
    if (PtxModule::looksLikePtx(*text))
      return compilePtxInput(std::move(*text), file, options);
  }
  return compileMlir(input, options);
}

/// Returns null if there is no ptxas. The key leaves out the linked files,
/// which are known only after compiling; the cache entry lists them instead.
static std::optional<CacheKey> keyOf(MemoryBufferRef input,
                                     const Options &options) {
  std::optional<std::string> ptxas =
      expectedToOptional(findPtxas(options.ptxas));
  if (!ptxas)
    return std::nullopt;
  CacheKey key;
  key.addTool(*ptxas);
  key.addTool(ownPtxasPath());
  key.addTool(expectedToOptional(findLibdevice(*ptxas)).value_or(""));
  key.add(input.getBufferIdentifier());
  key.add(input.getBuffer());
  key.add(options.inventsLaunches ? "" : "for a run");
  for (const OptionInfo &option : allOptions())
    if (option.reach != OptionInfo::Run)
      key.add(option.fingerprintIn(options));
  return key;
}

static std::optional<Compilation> replay(const CacheKey &key) {
  constexpr size_t kOutputs = 4;
  std::optional<std::vector<std::string>> fields = readCache(key);
  std::optional<Report> report =
      fields && fields->size() >= kOutputs &&
              Dependencies::areUnchanged(ArrayRef(*fields).drop_front(kOutputs))
          ? expectedToOptional(readJson(fields->front()))
          : std::nullopt;
  if (!report)
    return std::nullopt;
  return Compilation{std::move(*report), std::move((*fields)[1]),
                     std::move((*fields)[2]), std::move((*fields)[3])};
}

/// Whether the result may be cached. A broken toolchain, a lack of memory or a
/// crash may not recur at the next run.
static bool isDecidedByInput(const Report &report) {
  return report.exitStatus() != 2 &&
         none_of(report.diagnostics, [](const Finding &finding) {
           return finding.cause ==
                  makeFinding(Rule::CompilerCrash, {}, "").cause;
         });
}

static Compilation compileAndRemember(MemoryBufferRef input,
                                      const Options &options,
                                      const CacheKey &key) {
  Dependencies files;
  Compilation result = compileUncached(input, options);
  if (!files.isRepeatable || !isDecidedByInput(result.report))
    return result;
  std::string report = toJson(result.report);
  SmallVector<StringRef> fields{report, result.output, result.cubin,
                                result.ptx};
  append_range(fields, files.pathsAndDigests);
  writeCache(key, fields);
  return result;
}

static Expected<std::string> render(const Compilation &compilation,
                                    const Options &options) {
  if (options.emit == "cubin" || options.emit == "ptx")
    return options.emit == "ptx" ? compilation.ptx : compilation.cubin;
  if (options.emit == "sass")
    return disassemble(compilation.cubin, compilation.report.ptxasPath,
                       options.ptxasTimeoutSeconds);
  if (options.emit == "fatbin")
    return writeFatbin(compilation.cubin, compilation.ptx,
                       *Arch::parse(compilation.report.kernels.front().arch));
  return compilation.output;
}

static Compilation finish(Compilation compilation, const Options &options) {
  if (StringRef requiredCheck = firstGateOnResourceUsage(options);
      !requiredCheck.empty() && compilation.report.ok() &&
      compilation.report.kernels.empty())
    compilation.report.diagnostics.push_back(
        makeFinding(Rule::GateUnevaluated, {},
                    requiredCheck + " cannot be evaluated: --emit " +
                        options.emit + " makes no machine code",
                    "emit a cubin or PTX"));
  applyOptions(compilation.report, options);
  if (compilation.report.ok())
    if (Error error = render(compilation, options).moveInto(compilation.output))
      compilation.report.append(toReport(std::move(error)));
  if (!compilation.report.ok())
    compilation.output = compilation.cubin = compilation.ptx = "";
  return compilation;
}

static Compilation guarded(StringRef file, function_ref<Compilation()> work) {
  Compilation result;
  if (std::optional<Crash> crash = runGuarded([&] { result = work(); }))
    return failWith(makeError(*crash, file), file);
  return result;
}

Compilation kopt::compile(MemoryBufferRef input, const Options &options) {
  Compilation lookup;
  std::optional<CacheKey> key;
  std::optional<Compilation> result;
  if (options.useCache && !options.configurePasses &&
      options.hostArrays.empty()) {
    StageTimer timer(lookup, "cache");
    key = keyOf(input, options);
    result = key ? replay(*key) : std::nullopt;
  }
  if (!result)
    result = guarded(input.getBufferIdentifier(), [&] {
      return key ? compileAndRemember(input, options, *key)
                 : compileUncached(input, options);
    });
  result->timings.insert(result->timings.begin(), lookup.timings.begin(),
                         lookup.timings.end());
  return finish(std::move(*result), options);
}

Compilation kopt::compile(mlir::ModuleOp module, const Options &options) {
  return finish(guarded("", [&] { return compileMlir(module, options); }),
                options);
}
