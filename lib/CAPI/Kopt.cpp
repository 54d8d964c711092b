//===- Kopt.cpp - The C API for compiling and checking --------------------===//

#include "kopt-c/Kopt.h"

#include "Dialect/Analysis/Findings.h"
#include "Dialect/Transforms/Import/ParseModule.h"
#include "Driver/Driver.h"
#include "Pipeline/OptionTable.h"
#include "Report/Catalogue.h"
#include "Support/Cancellation.h"
#include "Support/Guard.h"
#include "kopt/Dialect/IR/Kopt.h"
#include "kopt/Pipeline/Pipeline.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace kopt;
using llvm::StringRef;

struct KoptOptions {
  Options options;
  Report problems;
  std::atomic<bool> isCancelled = false;
};

struct KoptResult {
  Compilation compilation;
  std::map<std::string, std::string> rendered = {};
};

static KoptBytes toBytes(const std::string &text) {
  return {text.c_str(), text.size()};
}

static llvm::MemoryBufferRef toBuffer(KoptBytes input, const char *name) {
  return {StringRef(input.data, input.size), name ? name : "<input>"};
}

static KoptResult *run(const KoptOptions *given,
                       llvm::function_ref<Compilation(const Options &)> work) {
  if (given && !given->problems.ok())
    return new KoptResult{{given->problems}};
  llvm::SaveAndRestore scope(cancellation,
                             given ? &given->isCancelled : nullptr);
  return new KoptResult{work(given ? given->options : Options())};
}

const char *koptVersion() { return KOPT_VERSION; }

void koptRegisterDialects(void *registry) {
  registerDialects(*static_cast<mlir::DialectRegistry *>(registry));
}

void koptRegisterPasses() { registerPasses(); }

KoptOptions *koptOptionsCreate() { return new KoptOptions; }

bool koptOptionsSet(KoptOptions *options, const char *name, const char *value) {
  llvm::Error error = options->options.set(name, value);
  if (!error)
    return true;
  options->problems.append(toReport(std::move(error)));
  return false;
}

bool koptOptionIsFlag(const char *name) {
  const OptionInfo *option = findOption(name);
  return option && option->isFlag();
}

void koptOptionsSetArray(KoptOptions *options, const char *which, void *data,
                         size_t bytes, bool isWritable) {
  options->options.hostArrays.push_back({which, data, bytes, isWritable});
}

void koptOptionsSetProgress(KoptOptions *options,
                            void (*report)(void *, size_t, size_t),
                            void *context) {
  options->options.onProgress = [=](StringRef, size_t done, size_t total) {
    report(context, done, total);
  };
}

void koptOptionsCancel(KoptOptions *options) { options->isCancelled = true; }

void koptOptionsDestroy(KoptOptions *options) { delete options; }

KoptResult *koptCompile(KoptBytes input, const char *name,
                        const KoptOptions *options) {
  return run(options, [&](const Options &valid) {
    return compile(toBuffer(input, name), valid);
  });
}

KoptResult *koptCheck(KoptBytes input, const char *name,
                      const KoptOptions *options) {
  return run(options, [&](const Options &valid) {
    return Compilation{check(toBuffer(input, name), valid)};
  });
}

KoptResult *koptCheckPaths(const char *const *paths, size_t count,
                           const KoptOptions *options) {
  return run(options, [&](const Options &valid) {
    return Compilation{
        check(std::vector<std::string>(paths, paths + count), valid)};
  });
}

KoptResult *koptCheckAssembled(KoptBytes cubin, KoptBytes ptx, const char *name,
                               const KoptOptions *options) {
  return run(options, [&](const Options &valid) {
    return Compilation{
        checkAssembled(toBuffer(cubin, name), {ptx.data, ptx.size}, valid)};
  });
}

KoptResult *koptCheckLaunch(KoptBytes report, KoptBytes ptx,
                            const KoptOptions *options) {
  return run(options, [&](const Options &valid) {
    llvm::Expected<Report> compiled = readJson({report.data, report.size});
    return Compilation{compiled
                           ? checkLaunch(*compiled, {ptx.data, ptx.size}, valid)
                           : toReport(compiled.takeError())};
  });
}

static Compilation toResult(Execution execution) {
  return {std::move(execution.report), std::move(execution.text)};
}

KoptResult *koptRun(KoptBytes input, const char *name,
                    const KoptOptions *options) {
  return run(options, [&](const Options &valid) {
    return toResult(kopt::run(toBuffer(input, name), valid));
  });
}

KoptResult *koptRunLaunch(KoptBytes report, KoptBytes ptx,
                          const KoptOptions *options) {
  return run(options, [&](const Options &valid) {
    llvm::Expected<Report> compiled = readJson({report.data, report.size});
    return compiled
               ? toResult(runLaunch(*compiled, {ptx.data, ptx.size}, valid))
               : Compilation{toReport(compiled.takeError())};
  });
}

static std::string describeLayout(SmemAllocOp alloc) {
  llvm::json::Array members;
  for (const PlacedMember &placed : layoutOf(alloc.getType().getElementType())
                                        .value_or(AggregateLayout())
                                        .members)
    members.push_back(llvm::json::Object{
        {"name", llvm::json::fixUTF8(placed.member.name.getValue())},
        {"offset", placed.offset},
        {"type", llvm::formatv("{0}", placed.member.type).str()}});
  Extent extent = alloc.getExtent();
  return llvm::formatv("{0}", llvm::json::Value(llvm::json::Object{
                                  {"size", extent.sizeInBytes},
                                  {"alignment", extent.alignment},
                                  {"members", std::move(members)}}));
}

KoptResult *koptLayOut(const char *type, const char *attributes) {
  auto *result = new KoptResult;
  Report &report = result->compilation.report;
  std::optional<Crash> fatal = runGuarded([&] {
    mlir::DialectRegistry registry;
    registerDeviceDialects(registry);
    mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
    mlir::ScopedDiagnosticHandler handler(
        &context, [&](mlir::Diagnostic &diagnostic) {
          report.diagnostics.push_back(toFinding(diagnostic));
        });
    std::string text = ("%0 = kopt.smem.alloc " + StringRef(attributes) +
                        " : " + StringRef(type))
                           .str();
    if (auto module = parseModule({text, "<type>"}, &context))
      result->compilation.output =
          describeLayout(*module->getOps<SmemAllocOp>().begin());
  });
  if (fatal)
    report = toReport(llvm::createStringError(fatal->message));
  return result;
}

KoptResult *koptDescribeArch(const char *arch) {
  llvm::Expected<Arch> parsed = Arch::parseSupported(arch);
  if (!parsed)
    return new KoptResult{{toReport(
        makeError(Rule::InvalidUsage, {}, toString(parsed.takeError())))}};
  const ArchLimits &limits = *parsed->limits();
  llvm::json::Value description =
      llvm::json::Object{{"sm", limits.sm},
                         {"multiprocessors", limits.multiprocessors},
                         {"threads_per_sm", limits.threadsPerSm},
                         {"registers_per_sm", kRegistersPerSm},
                         {"smem_bytes_per_sm", limits.smemBytesPerSm},
                         {"smem_bytes_per_block", limits.smemBytesPerBlock},
                         {"smem_bytes_without_opt_in", kSmemBytesWithoutOptIn}};
  return new KoptResult{{{}, llvm::formatv("{0}", description)}};
}

int koptResultStatus(const KoptResult *result) {
  return result->compilation.report.exitStatus();
}
KoptBytes koptResultOutput(const KoptResult *result) {
  return toBytes(result->compilation.output);
}
KoptBytes koptResultCubin(const KoptResult *result) {
  return toBytes(result->compilation.cubin);
}
KoptBytes koptResultPtx(const KoptResult *result) {
  return toBytes(result->compilation.ptx);
}

KoptBytes koptResultReport(KoptResult *result, const char *format) {
  auto [entry, isNew] = result->rendered.try_emplace(StringRef(format).str());
  llvm::raw_string_ostream os(entry->second);
  for (auto [name, write] : {std::pair("json", &writeJson),
                             {"table", &writeTable},
                             {"diagnostics", &writeDiagnostics},
                             {"html", &writeHtml},
                             {"sarif", &writeSarif}})
    if (isNew && entry->first == name)
      write(result->compilation.report, os);
  return toBytes(entry->second);
}

KoptResult *koptResultFromJson(KoptBytes json) {
  llvm::Expected<Report> report = readJson({json.data, json.size});
  return new KoptResult{
      {report ? std::move(*report) : toReport(report.takeError())}};
}

void koptResultDestroy(KoptResult *result) { delete result; }

int koptMain(int argc, char **argv) {
  int status = runKopt(argc, argv);
  llvm::outs().flush();
  return status;
}

int koptPtxasMain(int argc, char **argv) { return runPtxasWrapper(argc, argv); }
